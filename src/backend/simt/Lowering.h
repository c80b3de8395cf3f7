// From a tile function to the code of one thread of a block.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Takeover.h"

namespace tw::simt {

tile::TilingPolicy tilingPolicy(const Vendor &vendor, const BackendOptions &options);

/// Replaces the kernel's function by an llvm.func of the same name, whose body is arith, math, scf
/// and the vendor's instructions.
Result<LaunchNeeds> lowerToThreads(const TiledKernel &kernel, const Vendor &vendor,
                                   Takeover *takeover = nullptr);

} // namespace tw::simt
