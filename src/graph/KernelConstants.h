// Which buffers of a kernel hold constants. The compiler packs those ahead of time, so a schedule
// pays nothing for packing them.
#pragma once

#include "graph/KernelDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::kernel {

/// On a buffer argument whose contents are known when compiling.
inline constexpr llvm::StringLiteral kConstantAttr = "kernel.constant";

/// On such an argument of a convolution, if it holds no infinity and no NaN.
inline constexpr llvm::StringLiteral kFiniteAttr = "kernel.finite";

/// False for a null `read`, such as the computed factor of a dot.
inline bool readsBufferWith(ReadOp read, llvm::StringRef attribute) {
  const auto buffer = read ? mlir::dyn_cast<mlir::BlockArgument>(read.getBuffer()) : nullptr;
  return buffer &&
         read->getParentOfType<mlir::func::FuncOp>().getArgAttr(buffer.getArgNumber(), attribute);
}
inline bool readsConstant(ReadOp read) { return readsBufferWith(read, kConstantAttr); }
inline bool readsFiniteConstant(ReadOp read) { return readsBufferWith(read, kFiniteAttr); }

} // namespace tw::kernel
