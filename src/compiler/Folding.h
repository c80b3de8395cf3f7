// Runs the kernels that read only constants, once, on this machine's CPU, whatever the target is.
//
// Before:                                      After:
//   %w = kernel.constant ...                     %t = kernel.constant ...
//   %t = kernel.temporary
//   call @elementwise_0(%w, %t)
//   call @matmul_1(%x, %t, %y)                   call @matmul_1(%x, %t, %y)
//
// A check of constant indices goes too, if it passes. These are left for each call:
//   - what is far larger than the constants that it comes from, such as a mask made of indices
//   - what has a symbolic size, takes very long, has a schedule of its own, or is a result of the
//   function
//   - all of a function that has no arguments, since running it on the target is its whole point
#pragma once

#include "graph/ConstantData.h"
#include "support/Error.h"

#include "mlir/IR/BuiltinOps.h"

namespace tw {

/// Also gives the kernels' constant arguments kernel::kConstantAttr. The host function's first
/// `argumentCount` arguments are the signature's. The new constants last as long as the result.
Result<graph::TemporaryData> foldConstants(mlir::ModuleOp outlined, size_t argumentCount);

} // namespace tw
