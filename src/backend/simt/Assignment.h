// Gives each tile of a function a layout.
//
// Tiles that meet in an elementwise op, a loop or an if form a group, and share one layout. A dot
// dictates the layout of its group. Any other group, the largest first, takes the one that suits
// its loads and stores. A group hands its layout down to the sources of its broadcasts and to the
// results of its reductions and scans.
//
// Any choice is correct, since loads, stores, broadcasts and dots convert where layouts differ.
#pragma once

#include "backend/simt/Takeover.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::simt {

llvm::DenseMap<mlir::Value, Layout> assignLayouts(mlir::func::FuncOp function, const Vendor &vendor,
                                                  ThreadBlock block, const Takeover *takeover);

/// The dimensions of `tile` but for `dropped`.
llvm::SmallVector<int64_t> dimsBesides(mlir::Value tile, llvm::ArrayRef<int64_t> dropped);

} // namespace tw::simt
