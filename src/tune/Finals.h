// Chooses a kernel's winners.
//
// The fastest of many brief timings has been lucky too. So the leaders race side by side, and the
// first of those then races the default afresh. It is kept only if it wins that clearly.
#pragma once

#include "tune/Subjects.h"

namespace tw::tune {

/// One schedule in one lane of a subject.
struct Entrant {
  size_t lane;
  std::string schedule;
  bool operator==(const Entrant &) const = default;
};

/// For each lane its default, its last winner and its fastest trials. None if there is no choice to
/// make, or if the winners were chosen from the same trials.
std::vector<Entrant> entrantsOf(const Subject &subject);

using Race = std::function<Reply(std::span<const Entrant>)>;

/// A winner for each lane that has entrants. Only their schedules and times are set.
Result<std::map<size_t, Winner>> holdFinals(std::span<const Entrant> entrants, const Race &race);

} // namespace tw::tune
