// VectorMath: spell out each op that LLVM would turn into a call to libm or compiler-rt.
// Kernels link against nothing, and a call for each lane would undo their vectorization.
//
// Before:
//   %y = math.exp %x : vector<8xf32>
// After, in outline:
//   n = roundeven(x / ln 2);  r = x - n ln 2;  %y = polynomial(r) * 2^n
//
// It takes scalars and 1-D vectors. Math must be f32 or f64 by now. What it leaves has an
// instruction on x86-64-v3, x86-64-v4 and AArch64: arith, vector and scf ops, and math's fma, sqrt,
// absf, floor, ceil, trunc, roundeven, copysign and bit counts. Casts of bf16 and of 8-bit
// floats, and from f64 to f16, become code that rounds once, with a bitcast to or from an integer.
//
// An op that carries one of the promises of graph/KernelDialect.h gets a shorter form.
//
// docs/numerics.md gives the accuracy.
#pragma once

#include "support/Error.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace tw {

/// Rewrites `root` and the ops in it, and may add scf.if, scf.for and scf.while. A math op that has
/// neither an instruction nor an expansion is a located error of kind Unsupported.
Status expandMath(mlir::Operation *root);
/// Only the casts of 8-bit floats, which LLVM knows on no chip.
Status expandFloat8Casts(mlir::Operation *root);

} // namespace tw
