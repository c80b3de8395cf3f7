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
      for (const Packed operand : loop.fuse)
        if (!llvm::is_contained(loop.pack, operand))
          loop.pack.push_back(operand);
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
  /// Loops are kept in the order of these numbers, from the end of the nest as far as they are.
  int depthOf(size_t axis) const { return axes[axis].isInner ? 2 : axes[axis].isReduced ? 1 : 0; }

  /// A loop on an outer axis goes outside the innermost reduced ones, so sums stay in registers.
  void addLoop(Nest &leaf, size_t axis, int64_t step) const {
    auto passes = [&](const Loop &loop) {
      const int other = *kernel.space().find(loop.axis);
      const bool isValueAxis = other == kernel.space().valueAxis;
      return !loop.parallel && loop.axis != axes[axis].name &&
             (depthOf(other) > depthOf(axis) || (isValueAxis && !axes[axis].isReduced));
    };
    auto place = leaf.loops.end();
    while (place != leaf.loops.begin() && passes(*std::prev(place)))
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
    // Dots that are nested take one batch at a time.
    if (const kernel::Contraction *dot = nestedDot())
      std::fill_n(steps.begin(), dot->row, 1);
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
    auto largestMatrix = [&](const kernel::Contraction &dot) {
      const double rows = sizeOf(dot.row);
      const double columns = sizeOf(dot.column);
      return std::max(rows * columns, std::max(rows, columns) * sizeOf(dot.depth));
    };
    double product = 1;
    for (size_t axis = 0; axis < steps.size(); ++axis)
      product *= static_cast<int>(axis) == kernel.space().valueAxis ? 1 : sizeOf(axis);
    if (isDot)
      product = largestMatrix(kernel.innerDot() ? *kernel.innerDot() : *kernel.contraction());
    return kernel.space().valueAxis ? std::max(product, largestMatrix(*kernel.online()->values))
                                    : product;
  }

  const kernel::Contraction *nestedDot() const {
    if (kernel.innerDot())
      return &*kernel.innerDot();
    return kernel.space().valueAxis ? &*kernel.online()->values : nullptr;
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
  if (kernel.innerDot())
    return vectorAxis != kernel.innerDot()->depth;
  const std::optional<kernel::Contraction> &dot = kernel.contraction();
  if (!dot || dot->lhsFactor.getType().isInteger(1) ||
      (vectorAxis != dot->row && vectorAxis != dot->column))
    return false;
  for (int axis = 0; axis < dot->depth; ++axis)
    if (axis != dot->row && axis != dot->column && tileStep(leaf, kernel.axes()[axis]) != 1)
      return false;
  // A dot of single numbers would only have a GPU stage them in shared memory.
  return llvm::any_of(std::array{dot->row, dot->column, dot->depth},
                      [&](int axis) { return tileStep(leaf, kernel.axes()[axis]) != 1; });
}

Schedule completeSchedule(Schedule schedule, const kernel::Kernel &kernel,
                          const TilingPolicy &policy) {
  const std::vector<Axis> &axes = kernel.axes();
  if (schedule.vectorAxis.empty()) {
    const int last = kernel.outerCount() > 0 ? kernel.outerCount() - 1 : std::ssize(axes) - 1;
    schedule.vectorAxis = axes[kernel.innerDot() ? kernel.innerDot()->column : last].name;
  }
  const bool makesParts = kernel.function()->hasAttr(kernel::kPartStrideAttr);
  // In sequence, such a loop would stand outside loops that must not interrupt the reduction.
  if (bool isSplitting = makesParts; kernel.online())
    std::erase_if(schedule.nest.loops, [&](const Loop &loop) {
      return loop.parallel && axes[*kernel.space().find(loop.axis)].isReduced &&
             !std::exchange(isSplitting, false);
    });
  std::vector<int64_t> limits;
  limits.reserve(axes.size());
  for (const Axis &axis : axes)
    limits.push_back(axis.size.constant().value_or(0));
  Completer(kernel, policy, *kernel.space().find(schedule.vectorAxis),
            makesParts ? splittingLoop(schedule, kernel.space()) : nullptr)
      .complete(schedule.nest, limits, false, false);
  return schedule;
}

} // namespace tw::tile
