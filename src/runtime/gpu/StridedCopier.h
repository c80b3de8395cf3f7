#pragma once

#include "runtime/gpu/Gpu.h"
#include "support/ArrayView.h"

#include <map>
#include <mutex>

namespace tw::runtime {

/// Copies between arrays of any layouts on a GPU. The runtime has no compiler, so it writes a
/// little kernel for the driver to compile on first use:
///
///   copy(to, from, count, count0, toStride0, fromStride0, count1, ...)
///
/// Each of `count` threads copies one unit. It splits its index into one digit for each loop, the
/// last being the lowest. Strides are in bytes.
class StridedCopier {
public:
  static constexpr int kThreads = 256;

  explicit StridedCopier(const Gpu &gpu) : gpu(gpu) {}

  /// Queues the copy. The arrays have one shape and type, have elements, and do not overlap.
  Status copy(const ArrayView &to, const ArrayView &from, Gpu::Stream stream);

private:
  Result<Gpu::Kernel> kernelFor(size_t loops, int unitBytes);

  const Gpu &gpu;
  std::mutex mutex;
  std::map<std::pair<size_t, int>, std::pair<Gpu::LoadedCode, Gpu::Kernel>> kernels;
};

} // namespace tw::runtime
