// Hand-written gpu.modules for Intel's GPUs: SPIR-V.
#pragma once

#include "backend/handwritten/Toolchain.h"

namespace tw::intel {

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options);

} // namespace tw::intel
