// Sorts and scatters, which are fastest as one thread's writes to places that data name. Only the
// CPU has such kernels. So the builder gives each of them in two forms,
//
//   %portable = ...                                    gathers, comparisons and reductions
//   %direct = indirect.argsort %keys
//   %order = indirect.either %portable or %direct
//
// and the compiler keeps one. The reference evaluates the portable form, and so checks the other.
#pragma once

#include "graph/GraphDialect.h"

#include "mlir/Interfaces/InferTypeOpInterface.h"

#include "graph/IndirectDialect.h.inc"
#define GET_OP_CLASSES
#include "graph/IndirectOps.h.inc"

namespace tw::indirect {

enum class Form : uint8_t { Portable, Direct };

/// Replaces each indirect.either in a graph by one form, and erases what only the other needs.
void keepForm(mlir::Operation *graph, Form form);

/// A kernel's indirect.sort or indirect.send, or null.
mlir::Operation *findIn(mlir::Operation *kernel);

} // namespace tw::indirect
