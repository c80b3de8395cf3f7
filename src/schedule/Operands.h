#pragma once

#include "schedule/Schedule.h"

#include <array>
#include <set>

namespace tw {

inline constexpr std::array<std::string_view, 4> kPackedNames{"lhs", "rhs", "padded", "transposed"};

inline std::string_view nameOf(Packed operand) {
  return kPackedNames[static_cast<size_t>(operand)];
}

/// Those that any loop of `nest` fuses.
inline std::set<Packed> fusedOperands(const Nest &nest) {
  std::set<Packed> operands;
  for (const Loop &loop : nest.loops)
    operands.insert(loop.fuse.begin(), loop.fuse.end());
  for (const Segment &segment : nest.segments)
    operands.merge(fusedOperands(segment.nest));
  return operands;
}

} // namespace tw
