// SplitReduction: spread a long reduction with few results over many programs.
//
// A schedule asks for it with a parallel loop on a reduced axis. With a step of 1000,
//
//   y[i] = f(sum over k of x[i, k])
// becomes two kernels, which meet in a buffer of parts:
//   parts[k / 1000, i] = sum over those 1000 k of x[i, k]
//   y[i] = f(sum over p of parts[p, i])
//
// The parts are added in a fixed order, so no atomics are needed and results repeat to the bit.
// Each of a kernel's reductions has its part. The second kernel corrects attention's (Online.h).
#pragma once

#include "graph/Kernel.h"

#include "mlir/IR/OwningOpRef.h"

namespace tw::kernel {

/// On the first kernel: how far apart its parts lie. Its write says where the first one does.
inline constexpr llvm::StringLiteral kPartStrideAttr = "kernel.part_stride";

/// Both take the kernel's arguments, then the buffer of parts.
struct SplitReduction {
  mlir::OwningOpRef<mlir::func::FuncOp> parts;
  mlir::OwningOpRef<mlir::func::FuncOp> total;
  SizeExpr bufferBytes;
};

SplitReduction splitReduction(const Kernel &kernel, const Loop &loop);

/// Gives a kernel one more buffer, as its last argument.
mlir::Value addWorkspace(mlir::func::FuncOp function, mlir::Type elementType);
/// The access to a dense array with an element for each value of the outer axes.
graph::SizesAttr rowMajorResults(const Kernel &kernel);

/// The iterations of a parallel loop over all of an axis.
SizeExpr tripsOf(const Loop &loop, const SizeExpr &size);

} // namespace tw::kernel
