#pragma once

#include <fmt/format.h>

namespace tw {

/// With three digits and a unit, as "1.25 ms".
inline std::string formatSeconds(double seconds) {
  for (const auto &[unit, name] : {std::pair(1e-9, "ns"), {1e-6, "us"}, {1e-3, "ms"}})
    if (seconds < 999.5 * unit)
      return fmt::format("{:.3g} {}", seconds / unit, name);
  return fmt::format("{:.1f} s", seconds);
}

} // namespace tw
