#pragma once

#include "mlir/IR/Operation.h"

namespace tw::frontend {

/// Leaves the import fewer forms to know: spells affine.apply, min and max out in arith, and moves
/// dims and tensor constants out of bodies.
void prepareForImport(mlir::Operation *function);

} // namespace tw::frontend
