// wgmma borrows the registers of its sums, and of a left factor, until the warp has waited for it:
//
//   wgmma.fence;  wgmma.mma_async {%f0, ...}, ...;  wgmma.commit_group;
//   add.f32 %f9, %f0, %f1;     a fault, which wgmma.wait_group 0 before it would mend
//   mov.f32 %f9, %f0;          no fault, but %f9 is now as little to be read as %f0
//
// Compilers put such moves at the edges of loops, and ptxas removes them. They also move
// arithmetic across a wgmma.fence, so a fence covers all that comes before the next commit_group.
#pragma once

#include "sim/exec/Warp.h"
#include "sim/ptx/FunctionBuilder.h"

namespace tw::sim {

/// Adds a check to each instruction of a finished function that names such a register.
void watchLentRegisters(FunctionBuilder &builder);

/// For the wgmma that the warp is at.
void lendRegisters(Warp &warp, std::span<const Slot> slots, bool holdSums);

} // namespace tw::sim
