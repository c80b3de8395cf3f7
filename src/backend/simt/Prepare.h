// Changes to a tile function that make its code for a GPU shorter, before it gets layouts.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::simt {

void prepare(mlir::func::FuncOp function);

} // namespace tw::simt
