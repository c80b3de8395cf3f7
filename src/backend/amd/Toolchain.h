// Hand-written gpu.modules for AMD's GPUs: an hsaco.
#pragma once

#include "backend/handwritten/Toolchain.h"

namespace tw::amd {

Result<std::unique_ptr<handwritten::Toolchain>> createToolchain(handwritten::BuildOptions options);

} // namespace tw::amd
