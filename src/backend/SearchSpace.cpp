#include "backend/SearchSpace.h"

#include "backend/Backend.h"

namespace tw {

int64_t rangeAt(const Schedule &schedule, size_t loop, const Axis &axis) {
  int64_t range = std::max<int64_t>(axis.size.constant().value_or(1), 1);
  for (const Loop &outer : std::span(schedule.nest.loops).first(loop))
    if (outer.axis == axis.name)
      range = std::min(range, outer.step);
  return range;
}

Schedule withStep(Schedule schedule, size_t loop, int64_t step) {
  std::vector<Loop> &loops = schedule.nest.loops;
  const int64_t before = std::exchange(loops[loop].step, step);
  int64_t unit = step;
  for (size_t outer = loop; outer-- > 0;)
    if (Loop &around = loops[outer]; around.axis == loops[loop].axis)
      unit = around.step = around.step == before ? unit : roundUp(around.step, unit);
  return schedule;
}

std::vector<Schedule> doubledAndHalved(const Schedule &schedule, const IterationSpace &space) {
  std::vector<Schedule> found;
  const std::vector<Loop> &loops = schedule.nest.loops;
  for (size_t index = 0; index < loops.size(); ++index) {
    const Loop &loop = loops[index];
    const auto inner = std::find_if(loops.begin() + index + 1, loops.end(),
                                    [&](const Loop &other) { return other.axis == loop.axis; });
    const int64_t unit = inner == loops.end() ? 1 : inner->step;
    if (loop.step < rangeAt(schedule, 0, space.axes[*space.find(loop.axis)]))
      found.push_back(withStep(schedule, index, 2 * loop.step));
    if (loop.step > unit)
      found.push_back(withStep(schedule, index, roundUp(loop.step / 2, unit)));
  }
  return found;
}

SearchSpace Backend::searchSpace(const kernel::Kernel &kernel) const {
  return {.moves = {
              [&kernel](const Schedule &from) { return doubledAndHalved(from, kernel.space()); }}};
}

} // namespace tw
