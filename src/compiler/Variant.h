// Compiles a function's kernels for one target, and plans their launches.
#pragma once

#include "compiler/ModuleDraft.h"
#include "compiler/TileStage.h"

namespace tw {

struct VariantTuning {
  TunedChoices choices;
  /// The back end of those choices that name one. Its code becomes the module's next binary.
  const Backend *guest = nullptr;
  std::string guestTarget;
};

/// The variant is for the last function of `module`, and has its code in the given form. Its target
/// is left to the caller.
Result<format::VariantT *> addVariant(ModuleDraft &module, mlir::ModuleOp outlined,
                                      const Backend &backend, const ScheduleSet &schedules,
                                      CodeForm form, const VariantTuning &tuning = {});

/// A module of one function for one target, which `backend` is for.
Result<runtime::Module> compileAlone(mlir::ModuleOp outlined, const Signature &signature,
                                     const Target &target, const Backend &backend,
                                     const ScheduleSet &schedules = {});

} // namespace tw
