// Measures a GPU's limits with small kernels, and keeps it waiting with another.
#pragma once

#include "profile/Limits.h"
#include "profile/ProbeKernels.h"
#include "runtime/gpu/GpuDevice.h"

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
  Probes(const runtime::Gpu &gpu, ProbeKernels texts, ProbeSizes sizes)
      : gpu(gpu), texts(std::move(texts)), sizes(sizes) {}

  Result<double> peak(runtime::Arithmetic arithmetic) override;
  /// Of main memory whatever the footprint, since timed calls take turns with many arrays.
  Result<double> bandwidth(int64_t footprint) override;

  /// Keeps the default stream busy. What is queued meanwhile then runs without waiting for the
  /// host.
  Status stall(double seconds) const;

private:
  struct Kernel {
    runtime::Gpu::LoadedCode code;
    runtime::Gpu::Kernel function = nullptr;
  };

  Result<Kernel> load(const std::string &text) const;
  Status launch(const Kernel &kernel, const runtime::Gpu::Grid &grid, std::byte *memory,
                int64_t count) const;
  Status measureStallRate();
  Result<double> leastSeconds(const std::string &text, int64_t blocks, int64_t bytes,
                              int64_t count);

  const runtime::Gpu &gpu;
  ProbeKernels texts;
  ProbeSizes sizes;
  std::unique_ptr<runtime::DeviceClock> clock;
  Kernel staller;
  Kernel filler;
  std::optional<double> knownBandwidth;
};

} // namespace tw::profile
