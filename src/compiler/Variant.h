// Compiles a function's kernels for one target, and plans their launches.
#pragma once

#include "compiler/TileStage.h"
#include "runtime/ModuleFormat_generated.h"

namespace tw {

struct VariantTuning {
  TunedChoices choices;
  /// The back end of those choices that name one. Its code becomes the next binary of `module`.
  const Backend *guest = nullptr;
  std::string guestTarget;
  format::ModuleT *module = nullptr;
};

/// The variant's code is in the given form. Its target is left to the caller.
Result<std::unique_ptr<format::VariantT>>
compileVariant(mlir::ModuleOp outlined, size_t argumentCount, const Backend &backend,
               const ScheduleSet &schedules, CodeForm form, const VariantTuning &tuning = {});

} // namespace tw
