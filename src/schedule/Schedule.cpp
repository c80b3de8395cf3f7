#include "schedule/Schedule.h"

namespace tw {

std::optional<int> IterationSpace::find(std::string_view axisName) const {
  for (size_t index = 0; index < axes.size(); ++index)
    if (axes[index].name == axisName)
      return static_cast<int>(index);
  return std::nullopt;
}

bool Nest::operator==(const Nest &) const = default;

int64_t Schedule::knob(const std::string &name, int64_t otherwise) const {
  auto found = knobs.find(name);
  return found == knobs.end() ? otherwise : found->second;
}

const Loop *splittingLoop(const Schedule &schedule, const IterationSpace &space) {
  for (const Loop &loop : schedule.nest.loops) {
    const Axis &axis = space.axes[*space.find(loop.axis)];
    if (axis.isReduced)
      return loop.parallel && !space.hasSeveralPasses && (!space.isOnline || space.valueAxis) &&
                     axis.size.constant().value_or(INT64_MAX) > loop.step
                 ? &loop
                 : nullptr;
    if (loop.buffer)
      break;
  }
  return nullptr;
}

} // namespace tw
