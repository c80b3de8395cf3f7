// Hand-written gpu.modules for NVIDIA's GPUs: PTX, and a cubin from ptxas.
#pragma once

#include "backend/handwritten/Toolchain.h"

namespace tw::nvidia {

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options);

} // namespace tw::nvidia
