// Intel's instructions, as OpenCL's builtins and XeVM's ops. A warp is a subgroup of 16 work-items.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::intel {

/// What a barrier makes visible to the other work-items, as OpenCL's flags.
enum class Fence : uint8_t { Shared = 1, SharedAndGlobal = 3 };

/// Builtins are declared in `module`. Without one, the vendor only describes the chip.
std::unique_ptr<simt::Vendor> createVendor(const IntelChip &chip, mlir::ModuleOp module = {},
                                           Fence fence = Fence::Shared);

} // namespace tw::intel
