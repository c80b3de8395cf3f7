#pragma once

#include "target/Target.h"

#include "mlir/IR/Operation.h"

namespace tw::cpu {

/// Replaces vector ops that LLVM would do one lane at a time by formulas that stay in vectors:
/// division of integers of up to 32 bits, and on x86 the saturating conversion of floats.
void replaceScalarized(mlir::Operation *root, const CpuChip &chip);

} // namespace tw::cpu
