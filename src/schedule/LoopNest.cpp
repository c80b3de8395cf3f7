#include "schedule/Description.h"
#include "schedule/Operands.h"

#include <fmt/ranges.h>

namespace tw {
namespace {

/// The step of each axis's last loop.
using Steps = std::map<std::string, int64_t>;

std::string describe(const Loop &loop) {
  std::vector<std::string> notes;
  if (loop.unroll > 1)
    notes.push_back(fmt::format("unroll {}", loop.unroll));
  if (loop.buffer)
    notes.emplace_back("buffer");
  for (const Packed operand : loop.pack)
    notes.push_back(fmt::format("pack {}", nameOf(operand)));
  for (const Packed operand : loop.fuse)
    notes.push_back(fmt::format("fuse {}", nameOf(operand)));
  return fmt::format("{}for {} step {}:{}{}", loop.parallel ? "parallel " : "", loop.axis,
                     loop.step, notes.empty() ? "" : "  # ", fmt::join(notes, ", "));
}

void print(std::string &text, const Nest &nest, int depth, Steps steps) {
  auto line = [&](const std::string &content) {
    text += fmt::format("{:{}}{}\n", "", 2 * depth, content);
  };
  for (const Loop &loop : nest.loops) {
    line(describe(loop));
    steps[loop.axis] = loop.step;
    ++depth;
  }
  if (nest.segments.empty()) {
    std::vector<std::string> sides;
    for (const auto &[axis, step] : steps)
      sides.push_back(fmt::format("{}={}", axis, step == 0 ? "all" : std::to_string(step)));
    line(fmt::format("tile {}", fmt::join(sides, " ")));
  }
  int64_t begin = 0;
  for (const Segment &segment : nest.segments) {
    line(fmt::format("{}[{}:{}]:", nest.splitAxis, begin,
                     segment.end ? std::to_string(*segment.end) : ""));
    begin = segment.end.value_or(0);
    steps[nest.splitAxis] = 0;
    print(text, segment.nest, depth + 1, steps);
  }
}

} // namespace

std::string toLoopNest(const Schedule &schedule, const IterationSpace &space) {
  std::string text;
  for (const auto &[name, value] : schedule.knobs)
    text += fmt::format("{} = {}\n", name, value);
  Steps steps;
  for (const Axis &axis : space.axes)
    steps[axis.name] = 0;
  print(text, schedule.nest, 0, steps);
  return text;
}

} // namespace tw
