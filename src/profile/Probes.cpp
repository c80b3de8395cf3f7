#include "profile/Probes.h"

#include <cmath>

namespace tw::profile {
namespace {

using namespace runtime;

constexpr int kThreads = ProbeKernels::kThreads;
constexpr int kBytesOfThread = ProbeKernels::kBytesOfThread;
constexpr int kTrials = 5;

} // namespace

Result<std::unique_ptr<Probes>> Probes::open(Device &device, ProbeSizes sizes) {
  const NvidiaChip *chip = device.target().nvidia;
  auto probes = std::make_unique<Probes>(
      gpuOf(device), chip != nullptr ? ptxProbes(*chip) : portableProbes(), sizes);
  TW_TRY(probes->clock, openClock(device));
  TW_TRY(probes->staller, probes->load(probes->texts.stall));
  TW_TRY(probes->filler, probes->load(probes->texts.fill));
  if (!probes->texts.stallRate)
    TW_CHECK(probes->measureStallRate());
  return probes;
}

Status Probes::measureStallRate() {
  constexpr int64_t kCount = 1 << 17;
  const auto count = [&] { return launch(staller, Gpu::Grid::flat(1, 1, 0), nullptr, kCount); };
  TW_CHECK(count()); // The first launch is slow.
  TW_TRY(const double seconds, clock->time(count));
  texts.stallRate = kCount / std::max(seconds, kCount * 1e-10); // which no chain of sums beats
  return {};
}

Result<double> Probes::peak(Arithmetic arithmetic) {
  const auto loop = texts.loops.find(arithmetic);
  if (loop == texts.loops.end())
    return fail(ErrorKind::Unsupported, "the peak of this GPU's matrix units is not measured")
        .note("compare those kernels' GFLOP/s with its data sheet");
  const int64_t blocks = std::min(sizes.blocksForEachCore * gpu.cores, sizes.mostBlocks);
  TW_TRY(const double seconds,
         leastSeconds(loop->second.text, blocks, blocks * kThreads * kBytesOfThread, sizes.rounds));
  return static_cast<double>(loop->second.flops) * sizes.rounds * kThreads * blocks / seconds;
}

Result<double> Probes::bandwidth(int64_t) {
  if (!knownBandwidth) {
    const int64_t bytes = sizes.copiedBytes;
    TW_TRY(const double seconds,
           leastSeconds(texts.copy, bytes / kBytesOfThread / kThreads, 2 * bytes, bytes));
    knownBandwidth = 2.0 * bytes / seconds;
  }
  return *knownBandwidth;
}

Status Probes::stall(double seconds) const {
  return launch(staller, Gpu::Grid::flat(1, 1, 0), nullptr, seconds * *texts.stallRate);
}

Result<Probes::Kernel> Probes::load(const std::string &text) const {
  Kernel kernel;
  TW_CHECK(gpu.within([&]() -> Status {
    TW_TRY(kernel.code, gpu.compile(text));
    TW_TRY(kernel.function, gpu.findKernel(kernel.code, "probe", 0));
    return {};
  }));
  return kernel;
}

Status Probes::launch(const Kernel &kernel, const Gpu::Grid &grid, std::byte *memory,
                      int64_t count) const {
  std::array<void *, 2> parameters{static_cast<void *>(&memory), &count};
  return gpu.within([&] { return gpu.launch(kernel.function, grid, parameters, {}); });
}

Result<double> Probes::leastSeconds(const std::string &text, int64_t blocks, int64_t bytes,
                                    int64_t count) {
  constexpr double kSecondsToQueue = 30e-6;
  const auto grid = Gpu::Grid::flat(blocks, kThreads, 0);
  TW_TRY(const Kernel kernel, load(text));
  double least = INFINITY;
  TW_CHECK(gpu.within([&]() -> Status {
    TW_TRY(const Gpu::Memory memory, gpu.allocate(bytes));
    TW_CHECK(launch(filler, grid, memory.get(), 0));
    for (int trial = 0; trial < kTrials; ++trial) {
      TW_CHECK(stall(kSecondsToQueue));
      TW_TRY(const double seconds,
             clock->time([&] { return launch(kernel, grid, memory.get(), count); }));
      least = std::min(least, seconds);
    }
    return {};
  }));
  return least;
}

} // namespace tw::profile
