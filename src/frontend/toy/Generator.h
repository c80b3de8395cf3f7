#pragma once

#include "frontend/toy/Ast.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tw::toy {

/// From the syntax tree to the Toy dialect. Checks names, argument counts and structs, and refuses
/// recursion; shapes wait for shape inference. Functions may be defined in any order.
Result<mlir::OwningOpRef<mlir::ModuleOp>> generate(const ast::File &file,
                                                   mlir::FloatType numberType);

} // namespace tw::toy
