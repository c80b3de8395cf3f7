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

} // namespace tw
