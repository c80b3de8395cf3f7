#pragma once

#include "runtime/TensorMap.h"
#include "runtime/cuda/Gpu.h"

namespace tw::cuda {

/// The kernel parameter for `map`, given the launch's operands and the call's symbols.
Result<EncodedTensorMap> encode(const Gpu &gpu, const runtime::TensorMap &map,
                                std::span<const uint64_t> operands,
                                std::span<const int64_t> symbols);

} // namespace tw::cuda
