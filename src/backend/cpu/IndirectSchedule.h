#pragma once

#include "backend/cpu/Schedules.h"

namespace tw::cpu {

/// For sorts and scatters, in which a thread takes whole rows. None for any other kernel.
std::vector<GuardedSchedule> indirectSchedules(const kernel::Kernel &kernel,
                                               const Machine &machine);

} // namespace tw::cpu
