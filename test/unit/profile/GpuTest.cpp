// What can run of the GPU's profiler without a GPU.
#include "../runtime/Fixture.h"
#include "profile/Probes.h"
#include "profile/Trial.h"
#include "profile/cuda/Cores.h"
#include "profile/cuda/GpuCounters.h"
#include "support/CudaFolders.h"
#include "support/Files.h"

#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/wait.h>

namespace tw::profile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename T>
T valueOf(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error().str());
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

const cupti::Cupti &realCupti() { return *valueOf(cupti::installed()); }

TEST(Metrics, AreConfiguredForEachChip) {
  for (const int sm : {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121}) {
    const auto metrics =
        valueOf(Metrics::open(realCupti(), coreRecordOf(*bestNvidiaChip(sm))->cuptiName));
    for (const char *name : {"gpu.cycles", "gpu.clocks", "gpu.sm__inst_executed.sum"})
      valueOf(metrics->check(name));
    std::array names{"gpu__time_duration.sum"};
    const Metrics::Configuration configuration = valueOf(metrics->configure(names));
    EXPECT_FALSE(configuration.image.empty()) << sm;
    EXPECT_EQ(configuration.passes, 1U) << sm;
  }
  EXPECT_THAT(Metrics::open(realCupti(), "XY100").error().str(),
              HasSubstr("does not know the chip"));
}

/// CUPTI's own host side, and in place of a GPU a record of what was asked of it.
class Recorder final : public cupti::Cupti {
public:
  Status invoke(const char *symbol, cupti::Header &header) const override {
    using namespace cupti;
    const std::string_view name = symbol;
    const auto as = [&]<typename Parameters>(Parameters) {
      return name == kSymbolOf<Parameters> ? reinterpret_cast<Parameters *>(&header) : nullptr;
    };
    if (auto *evaluate = as(Evaluate{})) {
      for (size_t index = 0; index < evaluate->count; ++index)
        evaluate->values[index] = 10 * evaluate->range + index;
      return {};
    }
    if (auto *config = as(SetConfig{})) {
      PassCount count{.bytes = config->imageBytes, .image = const_cast<uint8_t *>(config->image)};
      TW_CHECK(call(count));
      passesLeft = passes = count.passes;
    } else if (auto *enable = as(Enable{})) {
      enable->profiler = reinterpret_cast<Profiler>(&passes);
    } else if (auto *stop = as(Stop{})) {
      stop->isLastPass = --passesLeft == 0;
    } else if (auto *info = as(DataInfo{})) {
      info->ranges = 2;
    } else if (auto *range = as(RangeInfo{})) {
      range->name = range->range == 0 ? "2" : "0"; // out of order, and without the second kernel
    }
    if (name.starts_with("cuptiProfilerHost"))
      return realCupti().invoke(symbol, header);
    log += fmt::format("{} ", name.substr(std::strlen("cuptiRangeProfiler")));
    if (auto *push = as(PushRange{}))
      log += fmt::format("{} ", push->name);
    return {};
  }

  mutable std::string log;
  mutable size_t passes = 0;
  mutable size_t passesLeft = 0;
};

TEST(RangeProfiler, MakesTheCallAgainForEachPass) {
  const Recorder cupti;
  const auto metrics = valueOf(Metrics::open(cupti, "GH100"));
  std::array names{"dram__bytes_read.sum", "sm__throughput.avg.pct_of_peak_sustained_elapsed"};
  const auto call = [&](runtime::StepObserver &observer) -> Status {
    for (int kernel = 0; kernel < 3; ++kernel) {
      TW_CHECK(observer.begin({}, {}, {}));
      TW_CHECK(observer.end());
    }
    return {};
  };
  const auto values = valueOf(countRanges(cupti, nullptr, *metrics, names, {call, 3}));

  EXPECT_GT(cupti.passes, 1U);
  std::string expected = "Enable GetCounterDataSize CounterDataImageInitialize SetConfig ";
  for (size_t pass = 0; pass < cupti.passes; ++pass)
    expected += "Start PushRange 0 PopRange PushRange 1 PopRange PushRange 2 PopRange Stop ";
  EXPECT_EQ(cupti.log, expected + "DecodeData GetCounterDataInfo CounterDataGetRangeInfo "
                                  "CounterDataGetRangeInfo Disable ");
  EXPECT_THAT(values[0], ElementsAre(10, 11));
  EXPECT_FALSE(isKnown(values[1][0]));
  EXPECT_THAT(values[2], ElementsAre(0, 1));
}

TEST(Trial, TimesCopiesOfDeviceArraysWithEvents) {
  const auto function =
      valueOf(test::load(test::scaleModule(test::scaleSignature(), "cuda:sm_80", true), "sim"));
  const auto clock = valueOf(runtime::openClock(function->device()));
  const std::vector<float> values = test::ramp(12);
  std::byte *const onDevice = valueOf(clock->allocateLike(std::as_bytes(std::span(values))));
  valueOf(clock->upload(onDevice, std::as_bytes(std::span(values))));
  const test::Matrix upsideDown{reinterpret_cast<float *>(onDevice) + 8, {3, 4}, {-4, 1}};
  double factor = 2;
  const std::array<ArrayView, 2> arguments{upsideDown, ArrayView{&factor, ElementType::F64}};

  const auto trial = valueOf(Trial::prepare(*function, arguments, {.arraysOnDevice = true}));
  const auto probes = valueOf(Probes::open(function->device()));
  Report report{.kernels = std::vector<KernelReport>(function->variant().steps.size())};
  valueOf(trial->time(1e-6, [&] { return probes->stall(1e-7); }, report));
  for (const KernelReport &kernel : report.kernels) {
    EXPECT_EQ(kernel.times.samples, 5);
    EXPECT_GT(kernel.times.least, 0);
  }
}

bool assembles(const std::string &ptx, const std::string &chip) {
  const std::string input = fmt::format("{}probe-{}.ptx", testing::TempDir(), getpid());
  valueOf(writeFile(input, ptx));
  int status = -1;
  for (const std::filesystem::path &root : cudaFolders()) {
    const std::string ptxas = root / "bin/ptxas";
    const std::array<const char *, 7> command{ptxas.c_str(), "-arch", chip.c_str(),
                                              input.c_str(), "-o",    "/dev/null"};
    if (pid_t child = 0; posix_spawn(&child, ptxas.c_str(), nullptr, nullptr,
                                     const_cast<char **>(command.data()), environ) == 0) {
      waitpid(child, &status, 0);
      break;
    }
  }
  std::filesystem::remove(input);
  return status == 0;
}

class ProbesOn : public testing::TestWithParam<int> {};

TEST_P(ProbesOn, AreAssembled) {
  const NvidiaChip &chip = *bestNvidiaChip(GetParam());
  const ProbeKernels kernels = ptxProbes(chip);
  std::vector texts{kernels.fill, kernels.copy, kernels.stall};
  for (const auto &[arithmetic, loop] : kernels.loops)
    texts.push_back(loop.text);
  for (const std::string &ptx : texts)
    EXPECT_TRUE(assembles(ptx, std::string(chip.name))) << ptx;
}

TEST_P(ProbesOn, RunInTheSimulator) {
  using enum runtime::Arithmetic;
  const NvidiaChip &chip = *bestNvidiaChip(GetParam());
  runtime::Device &device =
      *valueOf(runtime::openDevice("sim", {.backend = BackendKind::Cuda, .nvidia = &chip}));
  const auto probes =
      valueOf(Probes::open(device, {.mostBlocks = 1, .rounds = 2, .copiedBytes = 8192}));
  const char *dot = chip.hasWgmma ? "wgmma" : chip.hasWideMma ? "mma" : "fma";
  for (const auto &[arithmetic, opcode] :
       {std::pair(F32, "fma"), {F64, "fma"}, {DotTf32, dot}, {Dot16, dot}, {Dot8, dot}}) {
    cuda::linkedSimulator->takeCounters();
    EXPECT_GT(valueOf(probes->peak(arithmetic)), 0);
    EXPECT_GT(cuda::linkedSimulator->takeCounters()[fmt::format("instructions.{}", opcode)], 0);
  }
  EXPECT_GT(valueOf(probes->bandwidth(0)), 0);
  auto counted = cuda::linkedSimulator->takeCounters();
  EXPECT_EQ(counted["global_load_bytes"] % 8192, 0);
  EXPECT_EQ(counted["global_store_bytes"], counted["global_load_bytes"] + 8192); // with the fill
}

INSTANTIATE_TEST_SUITE_P(Chips, ProbesOn, testing::Values(75, 80, 90, 120));

} // namespace
} // namespace tw::profile
