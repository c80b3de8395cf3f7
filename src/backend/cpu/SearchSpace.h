// What the tuner may try on a CPU.
//
// It starts from every form that the default's planners know, and from what they would choose for
// other caches and other numbers of threads. Its moves change one loop, or the register tile.
#pragma once

#include "backend/SearchSpace.h"
#include "backend/cpu/Schedules.h"

namespace tw::cpu {

SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const Machine &machine);

/// All that matmulSchedules and nestedSchedules choose among.
std::vector<Schedule> matmulForms(const kernel::Kernel &kernel, const Machine &machine);
std::vector<Schedule> nestedForms(const kernel::Kernel &kernel, const Machine &machine);

/// The dot whose sums a tile holds in registers, if there is one.
const kernel::Contraction *registerDotOf(const kernel::Kernel &kernel);

/// For any schedule without a split, and with a vector axis. It is kRuledOut if a tile would not
/// fit in the registers, or the code would be very long.
double estimateCycles(const Schedule &schedule, const kernel::Kernel &kernel,
                      const Machine &machine);

} // namespace tw::cpu
