// Gives a dot of 8-bit or 16-bit integers the 32-bit sums that hardware has for it.
//
//   sum(a * b) : i8    becomes    trunc(sum(ext(a) * ext(b)) : i32) : i8
//
// Both wrap to the same bits.
#pragma once

#include "graph/Kernel.h"

namespace tw::graph {

/// `kernel` no longer describes its function afterwards.
void widenNarrowSums(const kernel::Kernel &kernel);

} // namespace tw::graph
