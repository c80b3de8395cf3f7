// Gives each kernel its schedules, and turns it into tile functions: one for each launch of each
// of its alternatives. Kernels that differ only in their names and operands, as the layers of a
// model do, share the functions of the first.
#pragma once

#include "backend/Backend.h"
#include "graph/KernelCopies.h"

namespace tw {

/// What the tuner chose for a kernel whose symbols have these values.
struct TunedChoice {
  SymbolValues symbols;
  Schedule schedule;
  const Backend *guest = nullptr; // that compiles it, in place of the variant's own
};
/// By kernel name.
using TunedChoices = std::map<std::string, std::vector<TunedChoice>>;

struct TiledAlternative {
  GuardedSchedule choice;
  /// A split reduction has two launches, which take a buffer of this size after the kernel's own.
  std::vector<TiledKernel> launches;
  std::optional<SizeExpr> partsBytes;
  const Backend *guest = nullptr;
};

struct TiledStep {
  IterationSpace space;
  std::vector<TiledAlternative> alternatives;
};

struct TileStage {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<TiledStep> steps; // one for each kernel, in order
};

/// The user's own, by name or in its source, which goes before any other.
Result<std::optional<Schedule>> givenScheduleOf(const kernel::Kernel &kernel,
                                                const ScheduleSet &given);

/// A kernel that has no schedule in `given` gets its tuned choices, then the back end's defaults.
/// Equal kernels must have equal tuned choices.
Result<TileStage> tileKernels(mlir::ModuleOp outlined, const Backend &backend,
                              const ScheduleSet &given, const TunedChoices &tuned = {});

} // namespace tw
