// Branches and loops on vectors. All lanes take the same path, so a lane that does not need the
// work must be left as it is by a select.
#pragma once

#include "graph/Expr.h"

#include <span>

namespace tw::vector_math {

using State = llvm::SmallVector<graph::Expr, 4>;

/// `compute()` if any lane of `condition` holds, and else `otherwise`.
State ifAny(graph::Expr condition, llvm::function_ref<State()> compute, const State &otherwise);

/// Applies `step` while any lane of `condition` holds.
State whileAny(const State &initial, llvm::function_ref<graph::Expr(const State &)> condition,
               llvm::function_ref<State(const State &)> step);

/// Applies `step` with each number of `table` in turn, as f64 in the shape of the first value.
State forEach(std::span<const double> table, const State &initial,
              llvm::function_ref<State(graph::Expr number, const State &)> step);

} // namespace tw::vector_math
