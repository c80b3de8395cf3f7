#pragma once

#include "graph/Indirect.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tw::graph {

/// The result of `op` in a kernel, which sorts signed integers that stand for its elements.
mlir::Value sortElements(mlir::ImplicitLocOpBuilder &builder, indirect::SortRowsOp op,
                         mlir::Value element, mlir::Value position);

} // namespace tw::graph
