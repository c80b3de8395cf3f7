#pragma once

#include "graph/KernelDialect.h"

namespace tw::kernel {

/// Linear functions of the axes, such that `score` is -inf wherever one of them is negative.
llvm::SmallVector<Shape> masksOf(mlir::Value score);

} // namespace tw::kernel
