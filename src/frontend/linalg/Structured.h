// Turns any structured linalg op, named or generic, into one plain linalg.generic for each output.
//
// Before:
//   %sum, %twice = linalg.generic ins(%x) outs(%s, %t)   { yield %x + %s, 2 * %x }
// After:
//   %sum   = linalg.generic ins(%x) outs(%s)      (parallel, reduction) { yield %s + %x }
//   %twice = linalg.generic ins(%x) outs(empty)   (parallel, parallel)  { yield 2 * %x }
//
// An output is reduced over the loops that its map leaves out. Sums and products of f16 and bf16
// are taken in f32 and rounded once. Extremes.h has the outputs that reduce together.
#pragma once

#include "frontend/linalg/Importing.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::frontend {

/// Each gives the new contents of its outputs.
Result<llvm::SmallVector<mlir::Value>> importStructured(mlir::linalg::LinalgOp op,
                                                        Importing importing);
Result<mlir::Value> importSoftmax(mlir::linalg::SoftmaxOp op, Importing importing);

} // namespace tw::frontend
