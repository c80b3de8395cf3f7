#include "compiler/Knobs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace tw {

Status checkKnobNames(const Schedule &schedule) {
  constexpr std::array kNames{"warps",   "stages",  "flatten",      "teams",     "cluster",
                              "group",   "overlap", "promote",      "tma",       "wgmma",
                              "tcgen05", "blocks",  "worker_warps", "occupancy", "blocks_per_tile"};
  for (const auto &[name, value] : schedule.knobs)
    if (std::ranges::count(kNames, name) == 0)
      return fail(ErrorKind::Schedule, "there is no knob '{}'", name)
          .note("the knobs are {}", fmt::join(kNames, ", "));
  return {};
}

} // namespace tw
