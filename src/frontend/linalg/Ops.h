#pragma once

#include "frontend/linalg/Importing.h"

namespace tw::frontend {

/// Adds what one op of a function's body does to the graph, and defines its results.
Status importOp(mlir::Operation *op, Importing importing);

} // namespace tw::frontend
