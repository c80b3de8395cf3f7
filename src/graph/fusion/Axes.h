// What grouping asks of a group's axes, and how it adds to them.
#pragma once

#include "graph/fusion/Grouping.h"

namespace tw::graph {

Shape sizesOf(const Group &group, kernel::AxisSet axes);
Shape sizesOf(const Shape &shape, llvm::ArrayRef<size_t> dims);
/// Without the inner axis.
kernel::AxisSet allAxes(const Group &group);
kernel::AxisSet addAxes(Group &group, const Shape &sizes);

/// The axis that an index is, if that walks a whole dimension of `size`.
std::optional<int> wholeAxis(const Group &group, const SizeExpr &index, const SizeExpr &size);
bool usesAxisOnce(const Indices &indices, const SizeExpr &index);
/// The axes whose row-major combination `index` is, if they have these sizes.
std::optional<Indices> partsOf(const Group &group, SizeExpr index, const Shape &sizes);

/// Whether each dimension that a reshape has merged is walked by one axis for each of its parts, or
/// by an outer axis that can be split so. A matmul's rows are better left whole.
bool canSplitAxes(const Group &group, const Shape &from, const Shape &to, const Indices &indices);

} // namespace tw::graph
