// What a kernel has to do, whatever its schedule is. A profile holds its time against that.
//
//   y = maximum(x @ w + b, 0)     flops: 2*m*n*k + 2*m*n      bytes: 4 * (m*k + k*n + n + m*n)
//
// A float operation is one flop, exp as much as add, for each value of the axes that it varies
// along. Comparisons, casts and integer arithmetic are none, but for the two of an integer dot.
// Each element that is read or written counts once, however often a schedule goes back to it.
#pragma once

#include "graph/Kernel.h"
#include "runtime/ModuleFormat_generated.h"
#include "support/Signature.h"

namespace tw {

/// `call` is the host function's call of the kernel.
format::WorkT workOf(const kernel::Kernel &kernel, mlir::func::CallOp call,
                     const Signature &signature, bool allowTf32, bool isForCpu);

} // namespace tw
