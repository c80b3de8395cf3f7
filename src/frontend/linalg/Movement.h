// The ops that only move elements: slices, pads, concatenations and changes of tiling.
#pragma once

#include "frontend/linalg/Importing.h"

namespace tw::frontend {

/// Like importOp, or nothing if `op` is not of that kind.
std::optional<Status> importMovement(mlir::Operation *op, Importing importing);

} // namespace tw::frontend
