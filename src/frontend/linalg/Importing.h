#pragma once

#include "frontend/linalg/Values.h"

namespace tw::frontend {

/// What the import of any op works with.
struct Importing {
  /// Appends to the graph, at the location of the op.
  mlir::ImplicitLocOpBuilder &builder;
  SizeSolver &sizes;
  ValueTable &values;
  const mlir::SymbolTable &globals;
};

} // namespace tw::frontend
