// Compiles a function's kernels for one target, and plans their launches.
#pragma once

#include "backend/Backend.h"
#include "runtime/ModuleFormat_generated.h"

namespace tw {

/// The variant's code is in the given form. Its target is left to the caller.
Result<std::unique_ptr<format::VariantT>>
compileVariant(mlir::ModuleOp outlined, size_t argumentCount, const Backend &backend,
               const ScheduleSet &schedules, CodeForm form);

} // namespace tw
