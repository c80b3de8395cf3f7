// Math for a GPU that has no library to link: the project's own formulas, as functions.
//
// A thread applies an op to each of its elements, so the formula is spelled out only once:
//
//   %a = math.sin %x : f32          %a = llvm.call @"tw$math.sin.0"(%x)
//   %b = math.sin %y : f32          %b = llvm.call @"tw$math.sin.0"(%y)
//
// Formulas without a branch are marked for LLVM's always-inline pass. The others stay calls: a copy
// of their loops for each element would be long, and could not overlap with the next.
#pragma once

#include "support/Error.h"

#include "mlir/IR/BuiltinOps.h"

namespace tw::simt {

/// Leaves what expandMath leaves.
Status defineMathFunctions(mlir::ModuleOp module);

} // namespace tw::simt
