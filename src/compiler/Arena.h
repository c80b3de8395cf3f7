// Places buffers in one block of memory, so that those in use at the same time do not overlap.
//
//   step   0   1   2   3
//             [b   b]          No block can be smaller than the most that is ever in use at once.
//         [a   a] [c   c]      A search gets close to that, and mostly reaches it.
//
// The plan is an order, from the bottom up. Each buffer lies right above the highest of the earlier
// ones that it meets. That is safe at any sizes, so symbols only decide how tight it is.
#pragma once

#include "support/SizeExpr.h"

namespace tw {

struct Tenant {
  SizeExpr bytes;
  /// The steps that use it, both included.
  int first = 0;
  int last = 0;
};

struct Arena {
  Shape offsets; // for each tenant, a multiple of runtime::kBufferAlignment
  SizeExpr bytes;
};

Arena planArena(std::span<const Tenant> tenants);

} // namespace tw
