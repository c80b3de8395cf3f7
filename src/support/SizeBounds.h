// What can be said of sizes whatever their symbols are, given that those are never negative.
#pragma once

#include "support/SizeExpr.h"

namespace tw {

/// True only if `a <= b` always holds, as `2*n <= 3*n + 1` and `min(n, 4) <= n` do. It may miss
/// what is hard to show.
bool isAlwaysAtMost(const SizeExpr &a, const SizeExpr &b);
/// min and max, which give just one of their operands where that always wins: greater(n, 0) is n.
SizeExpr lesser(const SizeExpr &a, const SizeExpr &b);
SizeExpr greater(const SizeExpr &a, const SizeExpr &b);

} // namespace tw
