// A view is worked out anew for each of its uses, and for each use of a view of it. So a chain of
// n views that are all used would take n² steps to compile. This keeps chains short:
//
//   - A reshape of a reshape becomes one of the first one's source.
//   - Every 64th view in a row is stored.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::graph {

void shortenViewChains(mlir::func::FuncOp graph);

} // namespace tw::graph
