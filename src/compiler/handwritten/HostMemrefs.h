// The ops of a host function that make memrefs, view them, measure them and copy them.
#pragma once

#include "compiler/handwritten/HostState.h"

namespace tw::handwritten {

/// Plans `op` if it is one of those. Views have been expanded to memref.reinterpret_cast.
std::optional<Status> planMemrefOp(mlir::Operation *op, HostState &state);

} // namespace tw::handwritten
