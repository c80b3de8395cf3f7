// The attributes loop.dims and loop.schedule.
#pragma once

#include "schedule/Description.h"

#include "mlir/IR/BuiltinOps.h"

namespace tw::frontend {

/// Gives each op with loop.dims the attributes that fusion reads: kernel.axes, with a name for each
/// of its loops, and kernel.schedule. `module` has been verified, and `written` was cut from its
/// text.
Status attachSchedules(mlir::ModuleOp module, llvm::ArrayRef<Entry> written);

} // namespace tw::frontend
