// What a GPU back end recognizes in a tile function.
#pragma once

#include "mlir/IR/Operation.h"

namespace tw::simt {

template <typename Op>
bool hasOp(mlir::Operation *function, llvm::function_ref<bool(Op)> wanted) {
  using mlir::WalkResult;
  return function
      ->walk([&](Op op) { return wanted(op) ? WalkResult::interrupt() : WalkResult::advance(); })
      .wasInterrupted();
}

/// Whether programs differ in where a loop with dots ends, as under a causal mask.
bool laterProgramsRunLonger(mlir::Operation *function);
/// Whether a math.exp gives attention's weights, and they are rounded to 16 bits.
bool isRoundedWeight(mlir::Operation *exp);

} // namespace tw::simt
