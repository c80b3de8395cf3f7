// Tensor programs for Intel's GPUs, and for any OpenCL device that takes SPIR-V.
#pragma once

#include "backend/Backend.h"

namespace tw::intel {

std::unique_ptr<Backend> createBackend(const Target &target, const BackendOptions &options);

} // namespace tw::intel
