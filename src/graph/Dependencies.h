#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace tw {

/// The ops that compute `value`, in the order of their one block. The search stops at block
/// arguments and at values that are given. It does not recurse, since chains can be long.
inline llvm::SmallVector<mlir::Operation *>
opsBehind(mlir::Value value, llvm::function_ref<bool(mlir::Value)> isGiven) {
  llvm::SetVector<mlir::Operation *> found;
  for (llvm::SmallVector<mlir::Value> open{value}; !open.empty();) {
    const mlir::Value next = open.pop_back_val();
    if (mlir::Operation *op = next.getDefiningOp();
        op != nullptr && !isGiven(next) && found.insert(op))
      llvm::append_range(open, op->getOperands());
  }
  llvm::SmallVector<mlir::Operation *> ops(found.getArrayRef());
  llvm::sort(ops, std::mem_fn(&mlir::Operation::isBeforeInBlock));
  return ops;
}

} // namespace tw
