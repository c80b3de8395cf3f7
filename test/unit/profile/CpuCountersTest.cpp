#include "profile/Counters.h"
#include "runtime/Device.h"
#include "runtime/cpu/ThreadPool.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <thread>

namespace tw::profile {
namespace {

constexpr int64_t kPages = 500;

/// Each program waits for all the others, so each has a thread of its own. It then touches pages.
void touchPages(const uint64_t *operands, int64_t first, int64_t end, void *) {
  auto &missing = *reinterpret_cast<std::atomic<int64_t> *>(operands[0]);
  for (missing -= end - first; missing > 0;)
    std::this_thread::yield();
  for (int64_t page = 0; page < kPages; ++page) {
    void *const memory = mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char *>(memory) = 1;
    munmap(memory, 1);
  }
}

TEST(CpuCounters, CoverEveryThreadAndKeepKernelsApart) {
  const int threads = runtime::defaultThreadCount();
  const auto call = [&](runtime::StepObserver &observer) -> Status {
    TW_CHECK(observer.begin({}, {}, {}));
    TW_CHECK(observer.end());
    TW_CHECK(observer.begin({}, {}, {}));
    std::atomic<int64_t> missing = threads;
    const auto operand = reinterpret_cast<uint64_t>(&missing);
    runtime::ThreadPool::shared().run({touchPages, &operand, threads}, nullptr);
    return observer.end();
  };
  const std::array<std::string, 2> names{"page-faults", "task-clock"};
  const std::vector<Reading> readings = cpuCounters()->read(names, {call, 2, 3});
  for (const Reading &reading : readings)
    ASSERT_TRUE(reading) << reading.error().str();
  EXPECT_NEAR(readings[0]->front(), 0, 10);
  EXPECT_NEAR(readings[0]->back(), kPages * threads, 10);
  EXPECT_GT(readings[1]->back(), 0);
}

} // namespace
} // namespace tw::profile
