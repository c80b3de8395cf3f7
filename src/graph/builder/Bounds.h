// What is known of sizes for all values of their symbols, given that no size is negative.
#pragma once

#include "support/SizeExpr.h"

namespace tw::graph {

/// Whether a <= b is sure. False may also mean that it is too hard to see.
bool isSurelyAtMost(const SizeExpr &a, const SizeExpr &b);
/// min and max, which give just one of their operands where that is sure: greater(n, 0) is n.
SizeExpr lesser(const SizeExpr &a, const SizeExpr &b);
SizeExpr greater(const SizeExpr &a, const SizeExpr &b);

} // namespace tw::graph
