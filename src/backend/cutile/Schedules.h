// Default schedules for CUDA Tile. The SIMT planners know which tiles suit a workload, so these
// start from theirs, and leave warps, stages and shared memory to tileiras.
#pragma once

#include "backend/Backend.h"
#include "backend/cutile/Module.h"
#include "backend/simt/Vendor.h"

namespace tw::cutile {

/// `chip` is the record with all of the GPU's features, and `vendor` is for that.
std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel, const NvidiaChip &chip,
                                              const simt::Vendor &vendor, bool allowTf32);

/// The SIMT tiles and their costs, with our knobs.
SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const NvidiaChip &chip,
                          const simt::Vendor &vendor, bool allowTf32);

/// What the schedule's knobs ask of tileiras.
Result<std::vector<Hint>> hintsOf(const Schedule &schedule, std::string_view kernel);

} // namespace tw::cutile
