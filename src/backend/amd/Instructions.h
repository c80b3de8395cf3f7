// AMD's instructions, for the simt layer. All are LLVM's own, or its amdgcn intrinsics.
#pragma once

#include "backend/simt/Vendor.h"

#include <memory>

namespace tw::amd {

std::unique_ptr<simt::Vendor> createVendor(const AmdChip &chip);

} // namespace tw::amd
