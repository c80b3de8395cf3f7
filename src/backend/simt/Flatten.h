// Flatten: make a convolution, or any contraction with more than three axes, a plain matmul.
//
// The batch axes that only the left operand walks join the rows, as far as the write allows, and
// all reduced axes join the depth. With i for (y, x) and rows of 30 pixels,
//
//   image[32 * y + x + ...]       becomes       image[i + 2 * (i / 30) + ...]
//
// What is no longer linear in the axes becomes a formula, and its read a gather. The axes that have
// joined another stay, with a size of 1, so a schedule fits the kernel in both forms.
#pragma once

#include "graph/Kernel.h"

#include "mlir/IR/OwningOpRef.h"

namespace tw::simt {

/// Null unless the kernel is a contraction with axes that can join.
mlir::OwningOpRef<mlir::func::FuncOp> flatten(const kernel::Kernel &kernel);

} // namespace tw::simt
