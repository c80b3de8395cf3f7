// Small PTX kernels that find a GPU's limits, and one that keeps it waiting.
#pragma once

#include "profile/Limits.h"
#include "runtime/cuda/CudaClock.h"

namespace tw::profile {

/// The defaults keep any GPU busy for some milliseconds.
struct ProbeSizes {
  int64_t blocksForEachCore = 8;
  int64_t mostBlocks = INT32_MAX;
  int64_t rounds = 1024;
  int64_t copiedBytes = int64_t{256} << 20;
};

class Probes final : public Limits {
public:
  static Result<std::unique_ptr<Probes>> open(runtime::Device &device, ProbeSizes sizes = {});
  Probes(cuda::Gpu gpu, const NvidiaChip &chip, ProbeSizes sizes)
      : gpu(std::move(gpu)), chip(chip), sizes(sizes) {}

  /// Dots are those of wgmma where the chip has it, and else those of mma.sync.
  Result<double> peak(runtime::Arithmetic arithmetic) override;
  /// Of main memory whatever the footprint, since timed calls take turns with many arrays.
  Result<double> bandwidth(int64_t footprint) override;

  /// Keeps the default stream busy. What is queued meanwhile then runs without waiting for the
  /// host.
  Status stall(double seconds) const;

private:
  /// It takes some memory and a count.
  struct Kernel {
    cuda::Gpu::LoadedCode code;
    cuda::FunctionHandle function = nullptr;
  };

  Result<Kernel> load(const std::string &ptx) const;
  Status launch(const Kernel &kernel, const cuda::Gpu::Grid &grid, std::byte *memory,
                int64_t count) const;
  Result<double> leastSeconds(const std::string &ptx, int64_t blocks, int64_t bytes, int64_t count);

  const cuda::Gpu gpu;
  const NvidiaChip &chip;
  ProbeSizes sizes;
  std::unique_ptr<runtime::DeviceClock> clock;
  Kernel staller;
  Kernel filler;
  std::optional<double> knownBandwidth;
};

/// The PTX of all of them.
std::vector<std::string> probeTexts(const NvidiaChip &chip);

} // namespace tw::profile
