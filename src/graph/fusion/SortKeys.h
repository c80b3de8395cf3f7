#pragma once

#include "graph/Indirect.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tw::graph {

/// A signed integer, as wide as `op`'s keys, that ascends in the order that `op` puts them in.
/// `element` is a key as a kernel holds it.
mlir::Value emitSortKey(mlir::ImplicitLocOpBuilder &builder, indirect::ArgsortOp op,
                        mlir::Value element);

} // namespace tw::graph
