#include "tile/Completion.h"

#include "graph/SplitReduction.h"

#include <bit>

namespace tw::tile {
namespace {

/// The tile along the vector axis, where its size is symbolic and the schedule does not say.
constexpr int64_t kDefaultVectorStep = 16;

class Completer {
public:
  Completer(const kernel::Kernel &kernel, const TilingPolicy &policy, int vectorAxis,
            const Loop *splitting)
      : kernel(kernel), axes(kernel.axes()), policy(policy), vectorAxis(vectorAxis),
        splitting(splitting) {}

  /// `limits` bound each axis's current range, or are 0. Once sums are unfinished, all programs
  /// must agree on who owns each, which segments with loops of their own cannot promise.
  void complete(Nest &nest, std::vector<int64_t> limits, bool hasUnfinishedSums, bool isSerial) {
    for (Loop &loop : nest.loops) {
      const int axis = *kernel.space().find(loop.axis);
      limits[axis] = loop.step;
      if (&loop == splitting)
        continue;
      loop.parallel &= !axes[axis].isReduced && !isSerial;
      hasUnfinishedSums |= axes[axis].isReduced || loop.buffer;
    }
    if (nest.segments.empty())
      return completeLeaf(nest, limits);

    const int axis = *kernel.space().find(nest.splitAxis);
    hasUnfinishedSums |= axes[axis].isReduced;
    const int64_t whole = limits[axis];
    int64_t start = 0;
    for (Segment &segment : nest.segments) {
      const int64_t end = segment.end.value_or(whole);
      limits[axis] = end == 0 ? 0 : std::max<int64_t>(end - start, 1);
      start = end;
      complete(segment.nest, limits, hasUnfinishedSums, hasUnfinishedSums);
    }
  }

private:
  /// A loop on an outer axis goes outside the innermost reduced ones, so sums stay in registers.
  void addLoop(Nest &leaf, size_t axis, int64_t step) const {
    auto place = leaf.loops.end();
    while (!axes[axis].isReduced && place != leaf.loops.begin() && !std::prev(place)->parallel &&
           axes[*kernel.space().find(std::prev(place)->axis)].isReduced)
      --place;
    leaf.loops.insert(place, {.axis = axes[axis].name, .step = step});
  }

  void completeLeaf(Nest &leaf, const std::vector<int64_t> &limits) const {
    std::vector<int64_t> steps;
    for (auto [axis, limit] : llvm::enumerate(limits)) {
      const int64_t fallback = static_cast<int>(axis) == vectorAxis ? kDefaultVectorStep : 1;
      if (tileStep(leaf, axes[axis]) == 0)
        addLoop(leaf, axis, limit > 0 ? limit : fallback);
      steps.push_back(tileStep(leaf, axes[axis]));
    }
    const bool isDot = formsDot(leaf, kernel, vectorAxis);
    while (elementsIn(steps, isDot) > static_cast<double>(policy.maxTileElements)) {
      int64_t &largest = *llvm::max_element(steps);
      largest = static_cast<int64_t>(std::bit_ceil<uint64_t>(largest)) / 2;
    }
    for (auto [axis, step] : llvm::enumerate(steps))
      if (step != tileStep(leaf, axes[axis]))
        addLoop(leaf, axis, step);
  }

  double elementsIn(const std::vector<int64_t> &steps, bool isDot) const {
    auto sizeOf = [&](size_t axis) {
      const auto step = static_cast<uint64_t>(steps[axis]);
      return static_cast<double>(policy.powerOfTwoTiles ? std::bit_ceil(step) : step);
    };
    double product = 1;
    for (size_t axis = 0; axis < steps.size(); ++axis)
      product *= sizeOf(axis);
    if (!isDot)
      return product;
    const kernel::Contraction &dot = *kernel.contraction();
    return product / std::min({sizeOf(dot.row), sizeOf(dot.column), sizeOf(dot.depth)});
  }

  const kernel::Kernel &kernel;
  const std::vector<Axis> &axes;
  const TilingPolicy &policy;
  int vectorAxis;
  const Loop *splitting;
};

} // namespace

int64_t tileStep(const Nest &leaf, const Axis &axis) {
  for (const Loop &loop : llvm::reverse(leaf.loops))
    if (loop.axis == axis.name)
      return axis.isReduced && loop.parallel ? 0 : loop.step; // A part of a sum is not yet a tile.
  return 0;
}

bool formsDot(const Nest &leaf, const kernel::Kernel &kernel, int vectorAxis) {
  const std::optional<kernel::Contraction> &dot = kernel.contraction();
  if (!dot || !mlir::isa<mlir::FloatType>(dot->lhsFactor.getType()) ||
      (vectorAxis != dot->row && vectorAxis != dot->column))
    return false;
  for (int axis = 0; axis < dot->depth; ++axis)
    if (axis != dot->row && axis != dot->column && tileStep(leaf, kernel.axes()[axis]) != 1)
      return false;
  return true;
}

Schedule completeSchedule(Schedule schedule, const kernel::Kernel &kernel,
                          const TilingPolicy &policy) {
  const std::vector<Axis> &axes = kernel.axes();
  if (schedule.vectorAxis.empty())
    schedule.vectorAxis =
        kernel.outerCount() > 0 ? axes[kernel.outerCount() - 1].name : axes.back().name;
  std::vector<int64_t> limits;
  limits.reserve(axes.size());
  for (const Axis &axis : axes)
    limits.push_back(axis.size.constant().value_or(0));
  const bool makesParts = kernel.function()->hasAttr(kernel::kPartStrideAttr);
  Completer(kernel, policy, *kernel.space().find(schedule.vectorAxis),
            makesParts ? splittingLoop(schedule, kernel.space()) : nullptr)
      .complete(schedule.nest, limits, false, false);
  return schedule;
}

} // namespace tw::tile
