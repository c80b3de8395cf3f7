// Judges the joins that grouping made on trial, by the kernel that came of them.
#pragma once

#include "graph/fusion/Grouping.h"

namespace tw::graph {

/// Whether the data stays on chip from one pass to the next, with work enough for all cores.
bool passesPay(const kernel::Kernel &kernel, int64_t cores);

/// Adds to `vetoes` if the kernel cannot be tiled, or would be slower than its parts on a chip with
/// so many cores. It adds only ops that joined on trial, so planning again comes to an end.
void vetoFailedTrials(const Group &group, const kernel::Kernel &kernel, int64_t cores,
                      Vetoes &vetoes);

} // namespace tw::graph
