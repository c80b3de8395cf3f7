#include "Fixture.h"

#include "runtime/cpu/ThreadCount.h"
#include "runtime/cpu/ThreadPool.h"
#include "support/Files.h"

#include <sys/wait.h>

#include <thread>

namespace tw::test {
namespace {

using runtime::ThreadPool;
using testing::HasSubstr;

bool scalesRight(const runtime::Executable &function, float sign = 1) {
  std::vector<float> input = ramp(64 * 8);
  std::vector<float> output(input.size());
  return callScale(function, {input.data(), {64, 8}}, 3, {{output.data(), {64, 8}}}) &&
         output.back() == sign * scaled(input, 3).back();
}

TEST(CpuDevice, NeverMistakesNewCodeForOld) {
  std::vector<std::unique_ptr<runtime::Executable>> kept;
  for (int round = 0; round < 12; ++round) {
    format::ModuleT module = scaleModule(scaleSignature(), "cpu");
    const bool negated = round % 2 == 1;
    if (negated)
      module.functions[0]->variants[0]->code = readKernels(TW_NEGATED_KERNELS);
    kept.push_back(load(std::move(module), "cpu").value());
    EXPECT_TRUE(scalesRight(*kept.back(), negated ? -1 : 1)) << round;
    if (round % 3 == 0)
      kept.clear();
  }
}

TEST(CpuDevice, ReportsCodeThatCannotBeLoaded) {
  format::ModuleT module = scaleModule(scaleSignature(), "cpu");
  module.functions[0]->variants[0]->steps[0]->alternatives[0]->launches[0]->symbol = "other";
  EXPECT_THAT(outcome(load(std::move(module), "cpu")), HasSubstr("no kernel named 'other'"));
  module = scaleModule(scaleSignature(), "cpu");
  module.functions[0]->variants[0]->code.assign(100, 'x');
  EXPECT_THAT(outcome(load(std::move(module), "cpu")), HasSubstr("CPU code: invalid ELF"));
}

TEST(CpuDevice, PicksTheVariantThatSuitsIt) {
  const Signature signature = scaleSignature();
  format::ModuleT module = scaleModule(signature, "cuda:sm_80");
  for (const CpuChip &chip : cpuChips())
    module.functions[0]->variants.push_back(
        scaleVariant(signature, fmt::format("cpu:{}", chip.name)));
  EXPECT_EQ(load(std::move(module), "").value()->variant().target.cpu, hostCpuChip().value());
  EXPECT_THAT(outcome(load(scaleModule(signature, "cuda:sm_80"), "cpu")),
              HasSubstr("compiled for cuda:sm_80, which the device cpu cannot run"));
}

TEST(CpuDevice, ReportsAWorkspaceThatIsTooLarge) {
  format::ModuleT module = scaleModule(scaleSignature(), "cpu");
  module.functions[0]->variants[0]->workspace_bytes = (kRows * (int64_t{1} << 62)).str();
  std::vector<float> buffer(8);
  EXPECT_THAT(outcome(callScale(*load(std::move(module), "cpu").value(), {buffer.data(), {4, 1}}, 1,
                                {{buffer.data() + 4, {4, 1}}})),
              HasSubstr("out of memory"));
}

TEST(CpuDevice, WorksInAForkedChildWhileTheParentIsBusy) {
  const auto function = load(scaleModule(scaleSignature(), "cpu"), "cpu").value();
  const auto loadsAndCalls = [&] {
    return scalesRight(*load(scaleModule(scaleSignature(), "cpu"), "cpu").value()) &&
           scalesRight(*function);
  };
  const std::jthread busy([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      EXPECT_TRUE(loadsAndCalls());
  });
  for (int round = 0; round < 30; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(loadsAndCalls() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST(ThreadPool, RunsEachProgramOnce) {
  static ThreadPool &pool = *new ThreadPool(5);
  const auto count = [](const uint64_t *operands, int64_t first, int64_t end, void *) {
    for (; first < end; ++first)
      ++reinterpret_cast<std::atomic<int> *>(*operands)[first];
  };
  std::vector<std::jthread> callers;
  callers.reserve(2);
  for (int caller = 0; caller < 2; ++caller)
    callers.emplace_back([&] {
      for (int round = 0; round < 5000; ++round) {
        std::vector<std::atomic<int>> runs(1 + round % 67);
        const auto address = reinterpret_cast<uint64_t>(runs.data());
        pool.run({count, &address, std::ssize(runs), 0}, nullptr);
        ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), std::ssize(runs));
      }
    });
}

TEST(ThreadPool, WakesAllItsThreads) {
  static ThreadPool &pool = *new ThreadPool(3);
  static std::atomic<int> arrived;
  const auto meet = [](const uint64_t *, int64_t, int64_t, void *) {
    for (++arrived; arrived % 3 != 0;) // never ends unless three threads are here at once
      std::this_thread::yield();
  };
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    pool.run({meet, nullptr, 3, 0}, nullptr);
  }
  EXPECT_EQ(arrived, 9);
}

TEST(ThreadCount, FollowsTheVariableUpToTheCores) {
  unsetenv("TILEWRIGHT_NUM_THREADS");
  const int cores = runtime::defaultThreadCount();
  for (const auto &[text, count] : {std::pair("1", 1), {"99999", cores}, {"0", cores}}) {
    setenv("TILEWRIGHT_NUM_THREADS", text, 1);
    EXPECT_EQ(runtime::defaultThreadCount(), count) << text;
  }
  unsetenv("TILEWRIGHT_NUM_THREADS");
}

TEST(ThreadCount, ReadsBothKindsOfCgroup) {
  const std::filesystem::path mount = fmt::format("{}cgroups{}", testing::TempDir(), getpid());
  for (const auto &[name, text] : {std::pair("a/cpu.max", "250000 100000\n"),
                                   {"a/b/cpu.max", "max 100000\n"},
                                   {"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                   {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}) {
    std::filesystem::create_directories((mount / name).parent_path());
    ASSERT_TRUE(writeFile(mount / name, text));
  }
  EXPECT_EQ(runtime::cgroupCores("0::/a/b\n", mount), 3);
  EXPECT_EQ(runtime::cgroupCores("5:cpuset:/a\n4:cpu,cpuacct:/docker/1\n", mount), 1);
  EXPECT_EQ(runtime::cgroupCores("0::/\n", mount), std::nullopt);
  std::filesystem::remove_all(mount);
}

} // namespace
} // namespace tw::test
