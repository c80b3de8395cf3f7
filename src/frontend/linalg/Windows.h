// Reads and writes the part of a tensor that a slice or a subview names.
//
// Where its starts are sizes and its steps are constants, a window is a graph.slice, and the call
// checks its bounds with the other sizes. Otherwise it is a gather, which the running code checks.
#pragma once

#include "frontend/linalg/SizeSolver.h"

#include "mlir/IR/Builders.h"

#include <variant>

namespace tw::frontend {

/// An index: a size, or a value of the graph that is known only when it runs.
using Number = std::variant<SizeExpr, mlir::Value>;

/// Element [i, j] of it is element [starts[0] + steps[0] * i, starts[1] + steps[1] * j].
struct Window {
  Shape shape;
  std::vector<Number> starts;
  std::vector<Number> steps;

  /// With steps of 1.
  static Window at(const Shape &starts, const Shape &shape);
};

/// Makes sure, now or at each call, that `window` lies within the shape `whole`.
Status requireWithin(mlir::ImplicitLocOpBuilder &builder, SizeSolver &sizes, const Window &window,
                     const Shape &whole, mlir::Operation *op);

mlir::Value emitRead(mlir::ImplicitLocOpBuilder &builder, mlir::Value whole, const Window &window);
/// `whole`, with `part` in the window. What lies outside `whole` is dropped.
mlir::Value emitWrite(mlir::ImplicitLocOpBuilder &builder, mlir::Value whole, const Window &window,
                      mlir::Value part);

} // namespace tw::frontend
