// A matmul as a warpgroup kernel. Each block stays on its core and takes program after program. Its
// warps have roles, and meet only at the barriers of a ring of stages in shared memory:
//
//   producer (one thread)                 consumers (one or two warpgroups)
//   for each program, each depth tile:    for each program:
//     wait until the stage is empty         for each depth tile:
//     have the copy engine fill it            wait until the stage is full; multiply it
//                                             say that the stage before is empty
//                                           the epilogue, as simt lowers it; store
//
// So the next program's operands arrive during an epilogue. With two teams, each warpgroup has
// programs of its own and they take turns to multiply, so that storing is hidden too. The
// blocks of a cluster have the same columns: each fetches a part of the right operand for all.
//
// Frame.h has what does not depend on the work, and Roles.h the matmul. AttentionRoles.h is the
// same idea for attention.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Vendor.h"

namespace llvm {
class Module;
}

namespace tw::nvidia {

/// Given the default schedules of simt, replaces that for large, aligned sizes if there is a
/// better.
void preferWarpgroups(std::vector<GuardedSchedule> &schedules, const kernel::Kernel &given,
                      const NvidiaChip &chip, const simt::Vendor &vendor, bool allowTf32);

/// Chooses whether the kernel becomes a warpgroup kernel, before its programs are assigned.
Status prepareWarpgroups(const TiledKernel &kernel, const NvidiaChip &chip);
/// Like simt::lowerToThreads, to which it leaves all other kernels.
Result<LaunchNeeds> lowerKernel(const TiledKernel &kernel, const NvidiaChip &chip,
                                const simt::Vendor &vendor);
/// Adds what the LLVM dialect cannot say.
void annotateWarpgroupKernels(llvm::Module &module);

} // namespace tw::nvidia
