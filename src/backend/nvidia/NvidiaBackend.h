// The back end for NVIDIA GPUs: tile IR, through the simt layer and LLVM, to PTX and a cubin.
#pragma once

#include "backend/Backend.h"

namespace tw::nvidia {

/// `target` has its chip.
Result<std::unique_ptr<Backend>> createBackend(const Target &target, const BackendOptions &options);

} // namespace tw::nvidia
