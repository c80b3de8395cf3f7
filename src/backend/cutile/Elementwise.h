// The ops of arith and math, on scalars and tiles.
#pragma once

#include "backend/cutile/Emitter.h"
#include "support/Error.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::cutile {

/// Spells out each op that CUDA Tile lacks, or defines otherwise than we do, and fuses products.
///
///   math.trunc %x            becomes     copysign(floor(|x|), x), and that, operations on bits
Status expandElementwise(mlir::func::FuncOp function);

/// Whether CUDA Tile has this op.
bool hasCounterpart(mlir::Operation *op);
/// For such an op.
Id emitElementwise(Emitter &emitter, mlir::Operation *op);

} // namespace tw::cutile
