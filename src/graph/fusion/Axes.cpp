#include "graph/fusion/Axes.h"

#include "graph/fusion/Ops.h"

#include <bit>

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::graph {

Shape sizesOf(const Group &group, AxisSet axes) {
  Shape sizes;
  for (auto [axis, size] : llvm::enumerate(group.axisSizes))
    if ((axes & axisBit(axis)) != 0)
      sizes.push_back(size);
  return sizes;
}

AxisSet allAxes(const Group &group) {
  return (axisBit(group.axisSizes.size()) - 1) & ~group.innerAxis;
}

AxisSet addAxes(Group &group, const Shape &sizes) {
  const AxisSet first = axisBit(group.axisSizes.size());
  llvm::append_range(group.axisSizes, sizes);
  return axisBit(group.axisSizes.size()) - first;
}

std::optional<int> wholeAxis(const Group &group, const SizeExpr &index, const SizeExpr &size) {
  const int axis = std::countr_zero(axesIn({index}));
  const bool isWhole = axis < std::ssize(group.axisSizes) && index == axisIndex(axis) &&
                       group.axisSizes[axis] == size;
  return isWhole ? std::optional(axis) : std::nullopt;
}

bool usesAxisOnce(const Indices &indices, const SizeExpr &index) {
  return llvm::count_if(indices, [&](const SizeExpr &other) {
           return (axesIn({other}) & axesIn({index})) != 0;
         }) == 1;
}

std::optional<Indices> partsOf(const Group &group, SizeExpr index, const Shape &sizes) {
  const Shape coefficients = coefficientsOf(index, group.axisSizes.size());
  Indices parts;
  for (auto [size, stride] : llvm::zip(sizes, rowMajorStrides(sizes))) {
    const auto axis = llvm::find(coefficients, stride) - coefficients.begin();
    if (axis >= std::ssize(group.axisSizes) || group.axisSizes[axis] != size)
      return std::nullopt;
    index = index - parts.emplace_back(axisIndex(static_cast<int>(axis))) * stride;
  }
  return index == 0 ? std::optional(parts) : std::nullopt;
}

Shape sizesOf(const Shape &shape, ArrayRef<size_t> dims) {
  Shape sizes;
  for (const size_t dim : dims)
    sizes.push_back(shape[dim]);
  return sizes;
}

bool canSplitAxes(const Group &group, const Shape &from, const Shape &to, const Indices &indices) {
  const bool maySplit = group.scheduled == nullptr &&
                        (group.reducedAxes == 0 || group.softmaxDot != nullptr) &&
                        group.axisSizes.size() + from.size() <= kMaxLoops;
  return llvm::all_of(matchingRuns(from, to), [&](const Run &run) {
    if (run.from.size() < 2 || run.to.size() != 1)
      return run.from.size() < 2;
    const SizeExpr &index = indices[run.to[0]];
    return partsOf(group, index, sizesOf(from, run.from)) ||
           (maySplit && wholeAxis(group, index, to[run.to[0]]) && usesAxisOnce(indices, index) &&
            (axesIn({index}) & (group.reducedAxes | group.innerAxis)) == 0);
  });
}

} // namespace tw::graph
