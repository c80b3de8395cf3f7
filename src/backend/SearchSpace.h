// The schedules that the tuner may try for one kernel, whose sizes are all fixed.
//
// A space is far too large to list. So it gives a few places to start from, and a way to step from
// any schedule to its neighbours. The tuner starts from the default too, walks on from whatever ran
// fastest, and learns how far off `cost` is. A back end with one knob needs only this:
//
//   SearchSpace searchSpace(const kernel::Kernel &kernel) const override {
//     SearchSpace space = Backend::searchSpace(kernel); // doubles and halves each axis's tile
//     space.knobs["occupancy"] = {1, 2, 4};
//     return space;
//   }
//
// The functions may keep references to the kernel and the back end. The tuner drops what
// checkSchedule refuses. It also drops what the back end refuses to compile with
// ErrorKind::Schedule, but that costs a compile, so `cost` should rule out what it can.
#pragma once

#include "schedule/Schedule.h"

#include <functional>
#include <limits>

namespace tw {

/// The cost of a schedule that is not in the space.
inline constexpr double kRuledOut = std::numeric_limits<double>::infinity();

struct SearchSpace {
  /// Forms that no short walk from the default would reach.
  std::vector<Schedule> starts;
  /// Each gives the schedules that differ from one in a single choice.
  std::vector<std::function<std::vector<Schedule>(const Schedule &)>> moves;
  /// Setting one of these knobs to one of its values is a move too.
  std::map<std::string, std::vector<int64_t>> knobs;
  /// A rough time in any unit, above 0, or kRuledOut. Only ratios matter.
  std::function<double(const Schedule &)> cost = [](const Schedule &) { return 1.0; };
};

/// For each loop, the schedules in which its step is doubled or halved. The steps of the loops
/// around it on the same axis follow, so that they stay multiples of it.
std::vector<Schedule> doubledAndHalved(const Schedule &schedule, const IterationSpace &space);

/// `schedule` with another step for one loop, and the loops around it adjusted as above.
Schedule withStep(Schedule schedule, size_t loop, int64_t step);

/// How much of its axis a loop walks. With `loop` past the last one, how much of `axis` a tile has.
int64_t rangeAt(const Schedule &schedule, size_t loop, const Axis &axis);

} // namespace tw
