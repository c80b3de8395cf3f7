// Default schedules of warpgroup kernels. Each is for large, aligned sizes, and is none where the
// ordinary path should be better.
#pragma once

#include "backend/simt/Workload.h"

namespace tw::nvidia {

std::optional<GuardedSchedule> warpgroupMatmul(const simt::Workload &workload,
                                               const NvidiaChip &chip, bool allowTf32);
std::optional<GuardedSchedule> warpgroupAttention(const simt::Workload &workload,
                                                  const NvidiaChip &chip);

/// Whether the copy engine can fetch tiles of `read` that span these two axes. It may be null.
bool canCopy(const simt::Workload &workload, kernel::ReadOp read, int first, int second);
/// With the workload's guards, and one that keeps the coordinates along two axes within 32 bits.
GuardedSchedule guarded(Schedule schedule, const simt::Workload &workload, int first, int second);

} // namespace tw::nvidia
