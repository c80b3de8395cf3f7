// Indices and masks are not moved between threads: each thread computes those that it needs.
//
// A mask that compares a position with a scalar, as a causal one does, takes one instruction for
// each element and no registers. Most tiles lie wholly on one side of it, and skip even that.
#pragma once

#include "backend/simt/Access.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::simt {

/// A recomputable tile in `layout`, which may cover only a part of it.
Pieces recompute(const Thread &thread, const Values &values, mlir::Value tile,
                 const Layout &layout);
/// The ops of recomputable tiles that need not be emitted where they stand.
llvm::DenseSet<mlir::Operation *> opsOnDemand(mlir::func::FuncOp function);

Pieces broadcast(tile::BroadcastOp op, const Layout &layout,
                 llvm::function_ref<Pieces(mlir::Value, const Layout &)> sourceIn);

/// Empty unless `op` replaces the scores that such a mask hides by a constant.
Pieces applyMask(const Thread &thread, const Values &values, mlir::arith::SelectOp op);

} // namespace tw::simt
