// From a function in linalg, on tensors or memrefs, to a graph. docs/linalg.md lists the ops.
#pragma once

#include "graph/Program.h"
#include "support/Error.h"

#include "mlir/IR/BuiltinOps.h"

namespace tw::frontend {

/// A program for the function `entry`, or for each public function if that is empty. The calls of
/// those functions are inlined in `module`.
Result<std::vector<graph::Program>> importLinalg(mlir::ModuleOp module, const std::string &entry,
                                                 const std::shared_ptr<mlir::MLIRContext> &context);

} // namespace tw::frontend
