// Emits an online kernel (graph/Online.h) for one tile of its rows. Attention becomes:
//
//   for each block of j:
//     for each tile of j:   s = the scores;  m' = max(m, s)
//     for each tile of j:   p = exp(s - m');  l' = l * exp(m - m') + sum(p)
//     for each tile of d:   o' = o * exp(m - m') + p * v
//
// The first loop over j makes the blocks. Where no further loop over j or d follows it, as on a
// GPU, these are one run of code and all stays in registers. Otherwise s, p and o wait in scratch.
#pragma once

#include "tile/Stages.h"

namespace tw::tile {

/// `rest` starts with the loop over the blocks. Faults go to the status of `stages`.
void emitOnlineTile(Stages &stages, Rest rest, const Formulas &outer);

} // namespace tw::tile
