#include "compiler/Cache.h"

#include "support/Files.h"

#include <gtest/gtest.h>

#include <thread>

namespace fs = std::filesystem;

namespace tw {
namespace {

class CacheTest : public testing::Test {
protected:
  ~CacheTest() override { fs::remove_all(folder); }

  static std::string key(int number) { return Cache::keyOf({std::to_string(number)}); }

  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(folder))
      if (entry.is_regular_file())
        found.push_back(entry);
    return found;
  }

  const fs::path folder = fmt::format("{}cache{}", testing::TempDir(), getpid());
  const Cache cache{folder, 100'000};
};

TEST_F(CacheTest, KeysDependOnWhereThePartsEnd) {
  EXPECT_EQ(Cache::keyOf({"ab", "c"}), Cache::keyOf({"ab", "c"}));
  EXPECT_NE(Cache::keyOf({"ab", "c"}), Cache::keyOf({"a", "bc"}));
}

TEST_F(CacheTest, ADamagedEntryIsNotFoundAndCanBeReplaced) {
  cache.store(key(1), "module");
  EXPECT_EQ(cache.find(key(1)), "module");
  EXPECT_EQ(cache.find(key(2)), std::nullopt);
  fs::resize_file(files().at(0), 10);
  EXPECT_EQ(cache.find(key(1)), std::nullopt);
  cache.store(key(1), "again");
  EXPECT_EQ(cache.find(key(1)), "again");
}

TEST_F(CacheTest, StaysWithinItsCapacityAndKeepsWhatIsUsed) {
  const std::string entry(5000, 'x');
  cache.store(key(0), entry);
  const fs::path foreign = files().at(0).parent_path() / "notes.txt";
  ASSERT_TRUE(writeFile(foreign, "not ours"));
  for (int number = 1; number < 100; ++number) {
    ASSERT_TRUE(cache.find(key(0))) << number;
    cache.store(key(number), entry);
    ASSERT_LE(files().size() * entry.size(), 110'000U);
  }
  EXPECT_FALSE(cache.find(key(1)));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(CacheTest, DoesNothingWhereItCannotWrite) {
  const Cache nowhere("/dev/null/cache", 1000);
  nowhere.store(key(1), "module");
  EXPECT_EQ(nowhere.find(key(1)), std::nullopt);
}

TEST_F(CacheTest, ReadersSeeWholeEntriesWhileOthersWriteAndEvict) {
  const auto entry = [](int number) { return std::string(9000, static_cast<char>(number)); };
  std::vector<std::jthread> users(4);
  for (std::jthread &user : users)
    user = std::jthread([&] {
      for (int round = 0; round < 100; ++round) {
        const int number = round % 20;
        cache.store(key(number), entry(number));
        ASSERT_EQ(cache.find(key(number)).value_or(entry(number)), entry(number));
      }
    });
}

} // namespace
} // namespace tw
