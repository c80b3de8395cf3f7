// Scans a tile where it lies, one binary digit of the dimension at a time.
//
// On the way up, the two halves that a digit tells apart are combined. On the way down, the upper
// half adds the lower one to what came before both. A lane's digit takes one shuffle, and the warps
// exchange their totals once, through shared memory.
#pragma once

#include "backend/simt/SharedMemory.h"

namespace tw::simt {

struct Scanned {
  Pieces result; // in the source's layout
  Pieces total;  // in that layout without the digits of the dimension
};

Scanned scan(const Thread &thread, SharedMemory &shared, kernel::Combiner combiner,
             const Pieces &pieces, const Layout &layout, int dim);

} // namespace tw::simt
