#include "schedule/Operands.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tw {
namespace {

constexpr int64_t kMaxStep = int64_t{1} << 40;
constexpr int64_t kMaxShares = 65536;
/// Unrolling copies code, and nested loops multiply the copies.
constexpr int64_t kMaxCopies = 1024;
/// Around one tile. The tiler recurses on them.
constexpr size_t kMaxLoops = 256;
constexpr size_t kMaxSegments = 1024;

size_t depthOf(const Nest &nest) {
  size_t inside = 0;
  for (const Segment &segment : nest.segments)
    inside = std::max(inside, depthOf(segment.nest));
  return nest.loops.size() + inside;
}

size_t segmentsIn(const Nest &nest) {
  size_t count = nest.segments.size();
  for (const Segment &segment : nest.segments)
    count += segmentsIn(segment.nest);
  return count;
}

class Checker {
public:
  explicit Checker(const IterationSpace &space) : space(space) {}

  Result<const Axis *> axisNamed(const std::string &name) const {
    if (std::optional<int> index = space.find(name))
      return &space.axes[*index];
    std::vector<std::string> names;
    names.reserve(space.axes.size());
    for (const Axis &axis : space.axes)
      names.push_back(axis.name);
    return refuse("there is no axis '{}'", name).note("its axes are {}", fmt::join(names, ", "));
  }

  Status checkSize(const Nest &nest) const {
    if (depthOf(nest) > kMaxLoops)
      return refuse("loops nest more than {} deep", kMaxLoops);
    if (segmentsIn(nest) > kMaxSegments)
      return refuse("there are more than {} segments", kMaxSegments);
    return {};
  }

  Status check(const Nest &nest, int64_t copies, bool isInsideReduced) const {
    for (const Loop &loop : nest.loops) {
      TW_TRY(const Axis *axis, axisNamed(loop.axis));
      TW_CHECK(checkLoop(loop));
      copies *= std::min(loop.unroll, kMaxCopies + 1);
      if (copies > kMaxCopies)
        return refuse("unrolling the loop over '{}' makes more than {} copies", loop.axis,
                      kMaxCopies);
      if (space.hasSeveralPasses && !axis->isReduced && (isInsideReduced || loop.buffer))
        return refuseInterleaving(fmt::format("the loop over '{}'", loop.axis));
      isInsideReduced |= axis->isReduced;
    }
    if (nest.segments.empty() && nest.splitAxis.empty())
      return {};
    TW_TRY(const Axis *axis, axisNamed(nest.splitAxis));
    if (space.hasSeveralPasses && (axis->isReduced || isInsideReduced))
      return refuseInterleaving(fmt::format("the split of '{}'", nest.splitAxis));
    TW_CHECK(checkEnds(nest));
    for (const Segment &segment : nest.segments) {
      if (!fusedOperands(segment.nest).empty())
        return refuse("a producer cannot be fused inside a segment of '{}'", nest.splitAxis);
      TW_CHECK(check(segment.nest, copies, isInsideReduced));
    }
    return {};
  }

  /// The rules for a kernel with a dot inside its reduction, or with online reductions.
  Status checkNested(const Nest &nest) const {
    if (!nest.segments.empty())
      return refuse("a kernel with nested reductions takes no split");
    bool isInsideBlock = false;
    bool isInsideDot = false;
    for (const Loop &loop : nest.loops) {
      const int index = *space.find(loop.axis);
      const Axis &axis = space.axes[index];
      if (axis.isInner ? loop.parallel || !loop.pack.empty() : isInsideDot)
        return refuse("the loops over '{}' must be the last, and neither be parallel nor pack",
                      space.axes.back().name);
      if (isInsideBlock && (loop.parallel || (!axis.isReduced && index != space.valueAxis)))
        return refuse("the loop over '{}' would interrupt an online reduction", loop.axis)
            .note("put it before the first loop that walks the reduced axis in sequence");
      isInsideDot |= axis.isInner;
      isInsideBlock |= space.isOnline && axis.isReduced && !loop.parallel;
    }
    return {};
  }

private:
  template <typename... Args>
  Failure refuse(fmt::format_string<Args...> format, Args &&...args) const {
    return fail(ErrorKind::Schedule, "in the schedule of {}: {}", space.kernel,
                fmt::format(format, std::forward<Args>(args)...));
  }

  Failure refuseInterleaving(std::string_view what) const {
    return refuse("{} would interrupt a pass over the reduced axes", what)
        .note("this kernel walks them several times, so their loops must be the innermost, "
              "with no split and no buffer on an outer axis");
  }

  Status checkLoop(const Loop &loop) const {
    if (loop.step < 1 || loop.step > kMaxStep)
      return refuse("the loop over '{}' has step {}, which is not from 1 to 2^40", loop.axis,
                    loop.step);
    if (loop.unroll < 1)
      return refuse("the loop over '{}' has unroll {}, which is below 1", loop.axis, loop.unroll);
    if (loop.shares < 0 || loop.shares > kMaxShares)
      return refuse("the loop over '{}' has {} shares, which is not from 0 to {}", loop.axis,
                    loop.shares, kMaxShares);
    if (loop.unit < 1 || loop.step % loop.unit != 0)
      return refuse("the loop over '{}' has unit {}, which does not divide its step of {}",
                    loop.axis, loop.unit, loop.step);
    if (!space.isContraction &&
        std::ranges::any_of(loop.pack, [](Packed packed) { return packed <= Packed::Rhs; }))
      return refuse("the loop over '{}' packs, but only a matmul has operands to pack", loop.axis);
    if (!loop.fuse.empty() && (!space.isContraction || space.axes.back().isInner ||
                               std::ranges::max(loop.fuse) > Packed::Rhs))
      return refuse("the loop over '{}' fuses, which is for a plain matmul's lhs and rhs",
                    loop.axis);
    return {};
  }

  Status checkEnds(const Nest &nest) const {
    if (nest.segments.empty() || nest.segments.back().end)
      return refuse("the split of '{}' must end with a segment that has no end", nest.splitAxis);
    int64_t start = 0;
    for (const Segment &segment : std::span(nest.segments).first(nest.segments.size() - 1)) {
      if (!segment.end || *segment.end <= start || *segment.end > kMaxStep)
        return refuse("the segment of '{}' that starts at {} needs an end after that",
                      nest.splitAxis, start);
      start = *segment.end;
    }
    return {};
  }

  const IterationSpace &space;
};

} // namespace

Status checkSchedule(const Schedule &schedule, const IterationSpace &space) {
  const Checker checker(space);
  if (!schedule.vectorAxis.empty())
    TW_CHECK(checker.axisNamed(schedule.vectorAxis));
  TW_CHECK(checker.checkSize(schedule.nest));
  TW_CHECK(checker.check(schedule.nest, 1, false));
  const bool isNested = space.isOnline || (!space.axes.empty() && space.axes.back().isInner);
  return isNested ? checker.checkNested(schedule.nest) : Status();
}

} // namespace tw
