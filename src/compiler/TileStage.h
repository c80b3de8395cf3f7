// Gives each kernel its schedules, and turns it into tile functions: one for each launch of each
// of its alternatives.
#pragma once

#include "backend/Backend.h"

namespace tw {

struct TiledAlternative {
  GuardedSchedule choice;
  /// A split reduction has two launches, which take a buffer of this size after the kernel's own.
  std::vector<TiledKernel> launches;
  std::optional<SizeExpr> partsBytes;
};

struct TiledStep {
  IterationSpace space;
  std::vector<TiledAlternative> alternatives;
};

struct TileStage {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<TiledStep> steps; // one for each kernel, in order
};

/// A kernel that has no schedule in `given` gets the back end's defaults.
Result<TileStage> tileKernels(mlir::ModuleOp outlined, const Backend &backend,
                              const ScheduleSet &given);

} // namespace tw
