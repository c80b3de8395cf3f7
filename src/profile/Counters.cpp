#include "profile/Counters.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace tw::profile {
namespace {

constexpr size_t kMatchesShown = 4;

/// The cost of the edits that turn `typed` into `name`, whatever their case. Leaving out characters
/// costs least, so that a part of a long name finds it.
int distance(std::string_view typed, std::string_view name) {
  constexpr int kWrongCharacter = 4;
  std::vector<int> row(name.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char given : typed) {
    int diagonal = std::exchange(row[0], row[0] + kWrongCharacter);
    for (size_t index = 1; index < row.size(); ++index) {
      const bool isSame = std::tolower(given) == std::tolower(name[index - 1] & 0xFF);
      const int best = std::min({diagonal + (isSame ? 0 : kWrongCharacter),
                                 row[index] + kWrongCharacter, row[index - 1] + 1});
      diagonal = std::exchange(row[index], best);
    }
  }
  return row.back();
}

} // namespace

Failure unknownCounter(std::string_view name, std::span<const CounterInfo> known) {
  std::set<std::pair<int, std::string_view>> ranked;
  for (const CounterInfo &counter : known)
    ranked.emplace(distance(name, counter.name), counter.name);
  std::vector<std::string_view> nearest;
  for (auto next = ranked.begin(); next != ranked.end() && nearest.size() < kMatchesShown; ++next)
    nearest.push_back(next->second);
  return fail(ErrorKind::Input, "there is no counter '{}'", name)
      .note("the nearest are {}", fmt::join(nearest, ", "))
      .note("`tilewright profile --list-counters` lists them all");
}

} // namespace tw::profile
