// Indices into tensors, as linear expressions in the axes of a group.
//
// They are size expressions in which axes are further symbols, so that `3 * axis0 + s0 * axis1`
// can be added, multiplied and compared like any size.
#pragma once

#include "graph/Kernel.h"

#include "mlir/IR/AffineMap.h"

namespace tw::graph {

/// One for each dimension of a tensor, or for each loop of an op.
using Indices = std::vector<SizeExpr>;

SizeExpr axisIndex(int axis);
kernel::AxisSet axesIn(const Indices &indices);
/// The coefficient of each axis in `index`, then its constant part.
Shape coefficientsOf(const SizeExpr &index, size_t axisCount);

/// Nothing if the map is not linear.
std::optional<Indices> applyMap(mlir::AffineMap map, const Indices &loops);

/// Dimensions of two shapes that hold the same elements. Those of size 1 are left out.
struct Run {
  llvm::SmallVector<size_t> from;
  llvm::SmallVector<size_t> to;
};
/// Cuts both shapes wherever the element counts so far agree.
llvm::SmallVector<Run> matchingRuns(const Shape &from, const Shape &to);

/// Whether an index into `to` can be written as linear indices into `from`, which holds the same
/// elements. That is so if the reshape only splits dimensions, or if those that it merges lie
/// evenly in memory, by `fromStrides`.
bool reshapesLinearly(const Shape &from, const Shape &to, const Shape *fromStrides);
/// Of merged dimensions the last takes the whole index, and runs past its size.
Indices indicesBeforeReshape(const Shape &from, const Shape &to, const Indices &indices);

} // namespace tw::graph
