// What fusion needs to know of a graph's ops, each taken by itself.
#pragma once

#include "graph/fusion/Indices.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::graph {

inline constexpr size_t kMaxLoops = 30;
/// On an op that is to have a kernel of its own, such as one that can run when compiling.
inline constexpr llvm::StringLiteral kStoredAttr = "graph.stored";

/// A reduction of two inputs or more that reads some element again, as a matmul does.
bool isContraction(mlir::linalg::GenericOp op);
/// It computes nothing: a transpose, a broadcast, a slice, a reshape, a fill.
bool isView(mlir::Operation *op);
/// It only casts to a wider type, which a dot can do as it reads.
bool isWidening(mlir::linalg::GenericOp op);
/// It reads no tensor, as an arange or a triangle does.
bool isPattern(mlir::linalg::GenericOp op);
int64_t bodyCost(mlir::linalg::GenericOp op);

/// The size of each loop, from a dimension that is indexed by that loop alone.
Result<Shape> loopSizes(mlir::linalg::GenericOp op);
/// The sizes of the axes that a reduction needs. A contraction always keeps one.
Shape reducedSizes(mlir::linalg::GenericOp op, const Shape &loopSizes);
/// The loops' indices for one element of the result. Those of reduced loops are 0.
Indices loopsAt(mlir::linalg::GenericOp op, const Indices &result);
Indices indicesBeforeSlice(SliceOp slice, const Indices &result);

/// The operand that a reshape takes its elements from, looking through other reshapes.
mlir::Value originOf(ReshapeOp reshape);

/// The ops around a contraction that takes a softmax, as attention's second dot does.
struct SoftmaxDot {
  mlir::OpOperand *weights;
  llvm::SmallVector<mlir::Operation *> sums; // of the exponentials
  mlir::Operation *maximum;
  mlir::Operation *division = nullptr; // if it comes after the contraction
};
/// This only looks promising. Whether it is a softmax is seen once it is a kernel.
std::optional<SoftmaxDot> findSoftmaxDot(mlir::linalg::GenericOp contraction);

} // namespace tw::graph
