#pragma once

#include "frontend/linalg/Values.h"

namespace tw::frontend {

/// Adds what one op of a function's body does to the graph, and defines its results in `values`.
Status importOp(mlir::Operation *op, mlir::ImplicitLocOpBuilder &builder, SizeSolver &sizes,
                ValueTable &values);

} // namespace tw::frontend
