#include "backend/simt/SearchSpace.h"

#include "backend/simt/Schedules.h"

using namespace mlir;

namespace tw::simt {
namespace {

const KnobValues kWarpChoices{{kWarpsKnob, {1, 2, 4, 8, 16}}};
const KnobValues kStageChoices{{kStagesKnob, {1, 2, 3, 4, 5, 6, 8}}};

constexpr double kMostElementsInAThread = 256;
/// Times are in those of one product of a matrix instruction, on one core.
constexpr double kTimeForAnElement = 48;
constexpr double kTimeForAStep = 20'000;
constexpr double kTimeForALaunch = 4 << 20;

/// A kernel as the loops of one schedule see it, which may be with its axes joined.
class Walked {
public:
  Walked(const Schedule &schedule, const kernel::Kernel &given)
      : rewritten(rewriteFor(schedule, given)), kernel(rewritten ? *rewritten : given.function()) {}

private:
  OwningOpRef<func::FuncOp> rewritten;

public:
  const kernel::Kernel kernel;
};

std::vector<Schedule> withKnobs(const Schedule &from, const KnobValues &knobs) {
  std::vector<Schedule> found;
  if (llvm::any_of(knobs, [&](const auto &knob) { return from.knobs.contains(knob.first); }))
    for (const auto &[name, values] : knobs)
      for (const int64_t value : values)
        found.emplace_back(from).knobs[name] = value;
  return found;
}

/// Gives the parts of a reduction blocks of their own, or takes that back.
void toggleParts(const Schedule &from, const IterationSpace &space, std::vector<Schedule> &found) {
  const std::vector<Loop> &loops = from.nest.loops;
  const auto axisOf = [&](const Loop &loop) -> const Axis & {
    return space.axes[*space.find(loop.axis)];
  };
  const auto first = llvm::find_if(loops, [&](const Loop &loop) { return axisOf(loop).isReduced; });
  if (first == loops.end() || space.hasSeveralPasses)
    return;
  if (first->parallel) {
    std::vector<Loop> &nest = found.emplace_back(from).nest.loops;
    nest.erase(nest.begin() + (first - loops.begin()));
    return;
  }
  for (const int64_t parts : {2, 4, 16}) {
    std::vector<Loop> &nest = found.emplace_back(from).nest.loops;
    const int64_t step = roundUp(ceilDiv(rangeAt(from, 0, axisOf(*first)), parts), first->step);
    nest.insert(nest.begin() + (first - loops.begin()), {first->axis, step, true});
  }
}

/// A tile that is twice as large often needs twice the warps, so that is one move too.
std::vector<Schedule> withOtherTiles(const Schedule &from, const IterationSpace &space) {
  std::vector<Schedule> found = doubledAndHalved(from, space);
  const int64_t warps = from.knob(kWarpsKnob, 1);
  for (const Schedule &resized : std::vector(found))
    for (const int64_t other : {warps / 2, warps * 2})
      if (other > 0)
        found.emplace_back(resized).knobs[kWarpsKnob] = other;
  toggleParts(from, space, found);
  return found;
}

class Estimator {
public:
  Estimator(const Schedule &schedule, const kernel::Kernel &kernel, const GpuLimits &limits)
      : schedule(schedule), kernel(kernel), limits(limits),
        dot(kernel.innerDot() || isMatmul(kernel)
                ? kernel.innerDot() ? kernel.innerDot() : kernel.contraction()
                : std::nullopt) {}

  /// Waves of blocks, each of which takes as long as its steps compute and load.
  double time() const {
    const auto threads =
        static_cast<double>(schedule.knob(kWarpsKnob, 4) * limits.lanesPerSubgroup);
    const kernel::AxisSet all = kernel::axisBit(std::ssize(kernel.axes())) - 1;
    const kernel::AxisSet walked =
        kernel.space().valueAxis ? all & ~kernel::axisBit(*kernel.space().valueAxis) : all;
    const double held = tileOf(dot ? walked & ~kernel::axisBit(dot->depth) : walked);
    if (threads > limits.maxThreadsPerGroup || held > kMostElementsInAThread * threads ||
        stagedBytes() > static_cast<double>(limits.sharedBytesPerGroup))
      return kRuledOut;

    double blocks = 1;
    double steps = 1;
    for (auto [index, loop] : llvm::enumerate(schedule.nest.loops))
      (loop.parallel ? blocks : steps) *= static_cast<double>(ceilDiv(
          rangeAt(schedule, index, kernel.axes()[*kernel.space().find(loop.axis)]), loop.step));
    double loaded = 0;
    for (kernel::ReadOp read : kernel.reads())
      loaded += tileOf(kernel.axesOf(read));
    const double step =
        std::max(tileOf(walked), threads) + kTimeForAnElement * loaded + kTimeForAStep;
    const int launches = splittingLoop(schedule, kernel.space()) != nullptr ? 2 : 1;
    return std::ceil(blocks / limits.typicalCores) * steps * step + launches * kTimeForALaunch;
  }

private:
  double tileOf(kernel::AxisSet axes) const {
    double elements = 1;
    for (auto [index, axis] : llvm::enumerate(kernel.axes()))
      if ((axes & kernel::axisBit(index)) != 0)
        elements *= ceilPowerOfTwo(rangeAt(schedule, schedule.nest.loops.size(), axis));
    return elements;
  }

  /// In attention the knob is only a bound, and the back end fits the stages itself.
  double stagedBytes() const {
    if (!dot || kernel.innerDot())
      return 0;
    double bytes = 0;
    for (kernel::ReadOp read : {dot->lhs, dot->rhs})
      bytes += tileOf(kernel.axesOf(read)) * graph::storageBytes(read.getType());
    return bytes * static_cast<double>(schedule.knob(kStagesKnob, 1));
  }

  const Schedule &schedule;
  const kernel::Kernel &kernel;
  const GpuLimits &limits;
  std::optional<kernel::Contraction> dot;
};

} // namespace

SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const Vendor &vendor, bool allowTf32,
                          const KnobValues &vendorKnobs) {
  SearchSpace space;
  space.starts = {defaultSchedules(kernel, vendor, allowTf32).front().schedule};
  if (isMatmul(kernel))
    space.starts.push_back(matmulSchedules(kernel, vendor, allowTf32).front().schedule);
  if (!isNested(kernel))
    space.starts.push_back(streamingSchedules(kernel, vendor).front().schedule);
  space.moves = {[&](const Schedule &from) {
    return withOtherTiles(from, Walked(from, kernel).kernel.space());
  }};
  for (const KnobValues &knobs : {kWarpChoices, kStageChoices, vendorKnobs})
    space.moves.emplace_back([knobs](const Schedule &from) { return withKnobs(from, knobs); });
  space.cost = [&](const Schedule &schedule) {
    return Estimator(schedule, Walked(schedule, kernel).kernel, vendor.limits()).time();
  };
  return space;
}

} // namespace tw::simt
