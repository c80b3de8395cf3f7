#include "target/Target.h"

#include "support/Files.h"

#include <gmock/gmock.h>

#include <map>
#include <sstream>

namespace tw {
namespace {

using testing::HasSubstr;

std::string parsed(std::string_view text) {
  const auto target = Target::parse(text);
  return target ? target->str() : target.error().str();
}

TEST(Target, ReadsWhatItWrites) {
  for (const char *text : {"cpu", "cuda", "cuda+ptx80", "cuda:sm_100f+ptx88", "cpu:x86-64-v3",
                           "cutile:sm_100", "rocm:gfx942", "xe", "xe:pvc"})
    EXPECT_EQ(parsed(text), text);
}

TEST(Target, SaysWhatToWriteInstead) {
  EXPECT_THAT(parsed(""), HasSubstr("write cpu or cuda"));
  EXPECT_THAT(parsed("sim"), HasSubstr("is a device"));
  EXPECT_THAT(parsed("cuda:sm_35"), HasSubstr("its chips are sm_50, sm_52"));
  EXPECT_THAT(parsed("cpu:"), HasSubstr("unknown chip ''"));
  EXPECT_THAT(parsed("cpu+ptx80"), HasSubstr("the cpu backend has none"));
  EXPECT_THAT(parsed("cuda:sm_90a+ptx78"), HasSubstr("sm_90a needs +ptx80 or later"));
  for (const char *text : {"cuda+", "cuda+ptx", "cuda+ptx8.8", "cuda+ptx-1", "cuda+ptx99999999999"})
    EXPECT_THAT(parsed(text), HasSubstr("such as +ptx88")) << text;
}

TEST(NvidiaChips, KnowWhereTheirCodeRuns) {
  const auto chip = [](std::string_view name) {
    return Target::parse(fmt::format("cuda:{}", name))->nvidia;
  };
  EXPECT_TRUE(chip("sm_80")->cubinRunsOn(89));
  EXPECT_FALSE(chip("sm_80")->cubinRunsOn(90));
  EXPECT_TRUE(chip("sm_80")->runsOn(120));
  EXPECT_FALSE(chip("sm_86")->runsOn(80));
  EXPECT_FALSE(chip("sm_100a")->runsOn(103));
  EXPECT_TRUE(chip("sm_100f")->runsOn(103));
  EXPECT_FALSE(chip("sm_100f")->runsOn(120));
  EXPECT_FALSE(chip("sm_100f")->runsOn(101));
  EXPECT_TRUE(chip("sm_101a")->runsOn(110));

  EXPECT_EQ(bestNvidiaChip(101), chip("sm_101a"));
  EXPECT_EQ(bestNvidiaChip(110), chip("sm_110a"));
  EXPECT_EQ(bestNvidiaChip(37), nullptr);
  EXPECT_EQ(bestNvidiaChip(90), chip("sm_90a"));
  EXPECT_EQ(bestNvidiaChip(122), chip("sm_121f"));
  EXPECT_EQ(bestNvidiaChip(130), chip("sm_121"));
}

TEST(HostCpu, RunsExactlyTheChipsWhoseFeaturesLinuxLists) {
  const std::map<std::string, std::string> linuxNames{
      {"bmi", "bmi1"},         {"lzcnt", "abm"},
      {"avxvnni", "avx_vnni"}, {"avx512vnni", "avx512_vnni"},
      {"neon", "asimd"},       {"avx512bf16", "avx512_bf16"},
      {"fullfp16", "asimdhp"}, {"dotprod", "asimddp"}};
  std::string listed = readFile("/proc/cpuinfo").value();
  std::ranges::replace(listed, '\n', ' ');
  for (const CpuChip &chip : cpuChips()) {
    bool hasAll = true;
    std::istringstream features{std::string(chip.features)};
    for (std::string name; features.ignore() && std::getline(features, name, ',');)
      hasAll &= listed.find(fmt::format(" {} ", linuxNames.contains(name) ? linuxNames.at(name)
                                                                          : name)) != listed.npos;
    EXPECT_EQ(hostSuitability(chip) > 0, hasAll) << chip.name;
  }
  EXPECT_GT(hostSuitability(*hostCpuChip().value()), 0);
}

} // namespace
} // namespace tw
