// Default schedules for GPUs, computed from the chip's limits and its vendor's instructions.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Workload.h"

namespace tw::simt {

/// The warps in a block, and the tiles of a dot's operands that shared memory holds at a time.
inline constexpr const char *kWarpsKnob = "warps";
inline constexpr const char *kStagesKnob = "stages";
/// Unless it is 0, a contraction's axes are joined before the loops walk them. See Flatten.h.
inline constexpr const char *kFlattenKnob = "flatten";

std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                              bool allowTf32);
/// As Backend::rewriteFor.
mlir::OwningOpRef<mlir::func::FuncOp> rewriteFor(const Schedule &schedule,
                                                 const kernel::Kernel &kernel);

/// Whether the kernel has a dot within a reduction, or one that follows a softmax.
bool isNested(const kernel::Kernel &kernel);
/// Such a kernel whose symbolic sizes are large and aligned, with the guards that say so.
Workload usualNested(const kernel::Kernel &kernel, const Vendor &vendor);
std::vector<GuardedSchedule> nestedSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                             bool allowTf32);
/// Whether the kernel is a contraction that reuses both operands enough to be worth tiles of them.
bool isMatmul(const kernel::Kernel &kernel);
/// A matmul whose symbolic sizes are large and aligned, with the guards that say so.
Workload usualMatmul(const kernel::Kernel &kernel, const Vendor &vendor);
std::vector<GuardedSchedule> matmulSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                             bool allowTf32);
/// Empty unless each result takes a few terms that its neighbours take too, as in a pool.
std::vector<GuardedSchedule> windowSchedules(const kernel::Kernel &kernel, const Vendor &vendor);
/// For all other kernels, whose speed is that of memory.
std::vector<GuardedSchedule> streamingSchedules(const kernel::Kernel &kernel, const Vendor &vendor);

} // namespace tw::simt
