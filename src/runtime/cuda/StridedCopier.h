#pragma once

#include "runtime/cuda/Gpu.h"
#include "support/ArrayView.h"

#include <map>
#include <mutex>

namespace tw::cuda {

/// Copies between arrays of any layouts on a GPU. The runtime has no compiler, so it writes the
/// little PTX that this takes by itself, and the driver assembles it on first use.
class StridedCopier {
public:
  explicit StridedCopier(const Gpu &gpu) : gpu(gpu) {}

  /// Queues the copy. The arrays have one shape and type, have elements, and do not overlap.
  Status copy(const ArrayView &to, const ArrayView &from, Stream stream);

private:
  Result<FunctionHandle> kernelFor(size_t loops, int unitBytes);

  const Gpu &gpu;
  std::mutex mutex;
  std::map<std::pair<size_t, int>, std::pair<Gpu::LoadedCode, FunctionHandle>> kernels;
};

} // namespace tw::cuda
