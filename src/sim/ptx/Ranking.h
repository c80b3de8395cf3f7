// Lanes that have diverged meet again if those that are behind always run first. "Behind" cannot
// mean earlier in the text, because compilers move cold blocks to the end:
//
//         @p bra cold      rank 0
//   join: ...              rank 2
//   cold: bra join         rank 1
//
// Ranks follow a reverse postorder of the control flow, in which a join comes after all that lead
// to it. Results never depend on this, since lanes that must meet wait for each other. Speed,
// `activemask` and the counters do.
#pragma once

#include "sim/ptx/Program.h"

namespace tw::sim {

void rankSteps(Function &function);

} // namespace tw::sim
