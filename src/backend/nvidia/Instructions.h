// NVIDIA's instructions, for the simt layer.
//
// Memory and matrix instructions are inline PTX: LLVM has no predicated accesses, and a branch
// around each would cost both compile time and the overlap of loads.
#pragma once

#include "backend/simt/Vendor.h"

#include <memory>

namespace tw::nvidia {

/// PTX's name for a float of 8 or 16 bits.
std::string_view nameOfFactor(mlir::Type type);

std::unique_ptr<simt::Vendor> createVendor(const NvidiaChip &chip);

} // namespace tw::nvidia
