// What a kernel gains from knowing that `exp(x - max(x))` is a softmax's weight.
#pragma once

#include "graph/Kernel.h"

namespace tw::graph {

/// Marks each weight as not positive. Where every use of the weights goes through their sum, which
/// a NaN reaches anyway, the maximum is relieved of passing NaN on.
void markSoftmaxes(mlir::func::FuncOp kernel);

/// Whether `value` is the sum of a marked softmax's weights.
bool isSoftmaxSum(mlir::Value value);

/// Rewrites the kernel's reductions into the forms of Online.h, where they allow that:
///
///   sum(exp(x - m) / l * v)     becomes     sum(exp(x - max(m, lowest)) * v) / l
///
/// A row that is all -inf keeps the NaN that it had. Otherwise the kernel is of no further use.
void formOnline(mlir::func::FuncOp kernel);

} // namespace tw::graph
