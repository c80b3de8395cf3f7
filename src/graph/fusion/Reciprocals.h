// Turns `x[i, k] / d[i]` into `x[i, k] * (1 / d[i])`, which divides once for each row.
//
// The reciprocal of a subnormal is infinite, so this is done only where d cannot be one: for a
// square root, and for a softmax's sum, which is at least 1.
#pragma once

#include "graph/Kernel.h"

namespace tw::graph {

/// `kernel` no longer describes its function afterwards.
void divideThroughReciprocals(const kernel::Kernel &kernel);

} // namespace tw::graph
