// Online reductions: those that depend on a row's maximum, and are still done in one pass.
//
// A softmax's sum takes its terms against the maximum so far. When a block of the row raises that
// from m to m', the sum so far is corrected, and the block's own terms are added:
//
//   l' = l * exp(m - m') + sum over the block of exp(x - m')
//
// Attention's second dot is corrected by the same factor. An argmax drops the index that it has.
// The parts of a split reduction are joined by the same corrections.
//
// The followers that are known have these terms, where g depends on no reduction:
//
//   sum of exp(x - shift), or of that times g      shift is max(m, the lowest finite number), so
//                                                  that a masked start of a row gives no NaN
//   min of select(x == m or x != x, g, highest)    m may also be the minimum of x
#pragma once

#include "graph/Kernel.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tw::kernel {

/// Whether `value` needs no reduction along the reduced axes.
bool isIndependent(mlir::Value value);

/// Nothing unless each reduce of `function` after the first is a follower of that one. The axes of
/// `values` are left unset, and it is any follower that sums products.
std::optional<Online> matchOnline(mlir::func::FuncOp function);

/// max(x, the lowest finite number), for a scalar or a tile.
mlir::Value shiftFor(mlir::ImplicitLocOpBuilder &builder, mlir::Value maximum);

/// What `correct` needs to know of a change of the leader: a factor, or whether results still hold.
mlir::Value correctionFor(mlir::ImplicitLocOpBuilder &builder, const Online &online,
                          mlir::Value before, mlir::Value after);

/// A follower's result so far, as if it had been taken against the leader's new value.
mlir::Value correct(mlir::ImplicitLocOpBuilder &builder, ReduceOp follower, mlir::Value sofar,
                    mlir::Value correction);

} // namespace tw::kernel
