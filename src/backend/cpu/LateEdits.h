// Edits of the optimized LLVM IR, which steer the code generator away from slow habits.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace tw::cpu {

/// Moves the masked loads and stores that a chip cannot do into functions of their own.
///
/// AVX2 and NEON have none for 8-bit and 16-bit elements. LLVM then emits a branch for each lane of
/// each access, and the edge tiles of one kernel come to thousands of blocks, which compile slowly.
void outlineMaskedAccesses(llvm::Module &module, const llvm::TargetMachine &machine);

/// Hides how the bounds of loops were computed.
///
/// An edge starts at `end - (end - start) % 6`. Strength reduction looks through that, and then
/// computes it again, division and all, for each row in the innermost loop.
void freezeBounds(llvm::Module &module);

/// On x86 a maximum that passes NaN on takes three instructions. Against a constant, as in a relu,
/// a select takes one.
void clampBySelects(llvm::Module &module);

} // namespace tw::cpu
