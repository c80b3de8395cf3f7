// Turns any structured linalg op, named or generic, into one plain linalg.generic for each output.
//
// Before:
//   %sum, %twice = linalg.generic ins(%x) outs(%s, %t)   { yield %x + %s, 2 * %x }
// After:
//   %sum   = linalg.generic ins(%x) outs(%s)      (parallel, reduction) { yield %s + %x }
//   %twice = linalg.generic ins(%x) outs(empty)   (parallel, parallel)  { yield 2 * %x }
//
// An output is reduced over the loops that its map leaves out. Sums and products of f16 and bf16
// are taken in f32 and rounded once. Outputs that reduce together, as in an argmax, are refused.
#pragma once

#include "frontend/linalg/SizeSolver.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::frontend {

/// `graphValue` gives what a value from outside the op now holds. Gives each output's new contents.
Result<llvm::SmallVector<mlir::Value>>
importStructured(mlir::linalg::LinalgOp op, mlir::ImplicitLocOpBuilder &builder, SizeSolver &sizes,
                 llvm::function_ref<mlir::Value(mlir::Value)> graphValue);

} // namespace tw::frontend
