// Gives a graph's scalar ops the one meaning that they have on every target, so that no back end
// needs to know of it:
//
//   - f16 and bf16 values are held as f32, and round only at a store or an explicit cast.
//   - index is i64, and a bool is stored as an i8.
//   - Integers wrap. Division by zero gives 0. A shift by the width or more shifts everything out.
//   - No fast-math flag survives.
#pragma once

#include "graph/KernelDialect.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"

namespace tw::graph {

mlir::Type computeTypeOf(mlir::Type type);
mlir::Type storageTypeOf(mlir::Type type);
/// Between the storage type and the compute type of the graph's element type `type`.
mlir::Value afterLoad(mlir::ImplicitLocOpBuilder &builder, mlir::Value stored, mlir::Type type);
mlir::Value beforeStore(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type type);

/// Emits an arith or math op on `operands`, which have their compute types.
Result<mlir::Value> emitScalarOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                                 mlir::ValueRange operands);

/// Bools are reduced as bytes, since unfinished results may have to wait in memory.
mlir::Value emitReduce(mlir::ImplicitLocOpBuilder &builder, kernel::Combiner combiner,
                       mlir::Value term, bool isInner);

} // namespace tw::graph
