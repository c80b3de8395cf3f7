// Compiles a function's kernels for one target, and plans their launches.
#pragma once

#include "backend/Backend.h"
#include "compiler/Compiler.h"
#include "runtime/ModuleFormat_generated.h"

namespace tw {

/// A kernel, with a schedule for each range of sizes.
struct ScheduledKernel {
  kernel::Kernel kernel;
  std::vector<GuardedSchedule> alternatives;
};

/// Pairs a kernel with the user's schedule or the defaults.
ScheduledKernel scheduleKernel(mlir::func::FuncOp function, const Backend &backend, const ScheduleSet &given);
/// The same for each kernel of an outlined module, in the order in which they run.
std::vector<ScheduledKernel> scheduleKernels(mlir::ModuleOp outlined, const Backend &backend,
                                             const ScheduleSet &given);

/// A module with a tile function for each alternative of each kernel, in order.
Result<mlir::OwningOpRef<mlir::ModuleOp>>
tileKernels(mlir::ModuleOp outlined, std::span<const ScheduledKernel> kernels, const Backend &backend);

/// The variant's code is in the given form. Its target is left to the caller.
Result<std::unique_ptr<format::VariantT>>
compileVariant(mlir::ModuleOp outlined, size_t argumentCount, std::span<const ScheduledKernel> kernels,
               const Backend &backend, CodeForm form);

} // namespace tw
