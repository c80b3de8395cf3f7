#pragma once

#include "backend/Backend.h"

namespace tw {

/// For a reader of the kernels: gives each call in the host function the `grid` of its launch, and
/// that of a split reduction the `total_grid` of its second. With symbolic sizes, they are those of
/// the alternative that always applies.
Status showGrids(mlir::ModuleOp outlined, const Backend &backend, const ScheduleSet &schedules);

} // namespace tw
