// The two ways in which a kernel may round otherwise than its formulas say, each only where it is
// safe.
//
// `x[i, k] / d[i]` becomes `x[i, k] * (1 / d[i])`, which divides once for each row. The reciprocal
// of a subnormal is infinite, so d must be a square root, or a softmax's sum, which is at least 1.
//
// A multiply may fuse with the add that is its only user. With `z = x * s` in `exp(z - max(z))`,
// fusing would subtract the rounded z from the exact one, and exp would blow up the difference.
#pragma once

#include "graph/Kernel.h"

namespace tw::graph {

/// `kernel` no longer describes its function afterwards.
void relaxRounding(const kernel::Kernel &kernel);

} // namespace tw::graph
