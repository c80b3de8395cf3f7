// From the Toy dialect to a graph. The graph's builder knows the rules of shapes, so one walk both
// infers them and builds the graph.
#pragma once

#include "frontend/toy/ToyDialect.h"
#include "graph/Program.h"
#include "support/Error.h"

namespace tw::toy {

/// Gives each tensor of a function without calls or parameters its shape. Every op is checked,
/// whether or not its value is printed.
Status inferShapes(FuncOp function);

/// Each print of such a function becomes a result. `numberType` overrides the function's own.
Result<graph::Program> lowerToGraph(FuncOp function, std::optional<ElementType> numberType,
                                    std::shared_ptr<mlir::MLIRContext> context);

} // namespace tw::toy
