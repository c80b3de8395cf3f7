// A view, like arithmetic on a scalar argument, is worked out anew wherever it or anything made of
// it is used. So a chain of n that are all used would take n² steps to compile. This keeps chains
// short:
//
//   - A reshape of a reshape becomes one of the first one's source.
//   - Every 64th view in a row is stored.
//   - So is every 64th float, as in a long loop's `t += dt`. A tensor.extract reads it back.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::graph {

void shortenChains(mlir::func::FuncOp graph);

} // namespace tw::graph
