// The back end for AMD GPUs: tile IR, through the simt layer, LLVM and lld, to a code object.
#pragma once

#include "backend/Backend.h"

namespace tw::amd {

/// `target` has its chip.
std::unique_ptr<Backend> createBackend(const Target &target, const BackendOptions &options);

} // namespace tw::amd
