#include "tune/Finals.h"

#include <algorithm>

namespace tw::tune {
namespace {

constexpr size_t kLeaders = 5;
/// To replace the default, a schedule takes at most this much of its time, and wins so many rounds.
constexpr double kClearlyFaster = 0.98;
constexpr double kMostRounds = 0.7;

/// Infinite for what has no time.
double medianOf(const Finding &finding) {
  std::vector<double> samples = finding.samples;
  if (!hasTime(finding.outcome) || samples.empty())
    return INFINITY;
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

bool beats(const Finding &challenger, const Finding &standard) {
  if (medianOf(challenger) > kClearlyFaster * medianOf(standard))
    return false;
  double wins = 0;
  for (size_t round = 0; round < standard.samples.size(); ++round)
    wins += challenger.samples[round] < standard.samples[round] ? 1 : 0;
  return wins >= kMostRounds * static_cast<double>(standard.samples.size());
}

bool isFirstOfLane(std::span<const Entrant> entrants, size_t index) {
  return index == 0 || entrants[index - 1].lane != entrants[index].lane;
}

/// A crash or a hang takes all entrants with it. Such a race must not unseat an earlier winner.
Reply raceWithDefaults(std::span<const Entrant> entrants, const Race &race) {
  TW_TRY(std::vector<Finding> findings, race(entrants));
  for (size_t index = 0; index < entrants.size(); ++index)
    if (isFirstOfLane(entrants, index) && !hasTime(findings[index].outcome))
      return fail(ErrorKind::Internal, "a final race had the outcome '{}': {}",
                  nameOf(findings[index].outcome), findings[index].detail);
  return findings;
}

/// Each lane's default, followed by the fastest of its others.
Result<std::vector<Entrant>> holdHeat(std::span<const Entrant> entrants, const Race &race) {
  TW_TRY(const std::vector<Finding> findings, raceWithDefaults(entrants, race));
  std::vector<Entrant> finalists;
  double least = INFINITY;
  for (size_t index = 0; index < entrants.size(); ++index) {
    if (isFirstOfLane(entrants, index)) {
      finalists.push_back(entrants[index]);
      least = INFINITY;
    } else if (const double seconds = medianOf(findings[index]); seconds < least) {
      if (std::exchange(least, seconds) != INFINITY)
        finalists.pop_back();
      finalists.push_back(entrants[index]);
    }
  }
  return finalists;
}

} // namespace

std::vector<Entrant> entrantsOf(const Subject &subject) {
  std::vector<Entrant> entrants;
  bool isSettled = subject.lanes.size() == 1; // Several may have their times from separate runs.
  for (size_t index = 0; index < subject.lanes.size(); ++index) {
    const Lane &lane = subject.lanes[index];
    std::vector<Trial> ranked = lane.trials;
    std::erase_if(ranked, [](const Trial &trial) { return !hasTime(trial.outcome); });
    if (ranked.empty())
      continue;
    isSettled &= lane.winner && lane.winner->trials >= lane.trialCount();
    const auto enter = [&](const std::string &schedule) {
      if (std::ranges::count(entrants, Entrant{index, schedule}) == 0)
        entrants.push_back({index, schedule});
    };
    enter(lane.standard);
    if (lane.winner)
      enter(lane.winner->schedule);
    std::ranges::sort(ranked, {}, &Trial::seconds);
    for (const Trial &trial : std::span(ranked).first(std::min(ranked.size(), kLeaders)))
      enter(trial.schedule);
  }
  return isSettled || entrants.size() == 1 ? std::vector<Entrant>() : entrants;
}

Result<std::map<size_t, Winner>> holdFinals(std::span<const Entrant> entrants, const Race &race) {
  TW_TRY(const std::vector<Entrant> finalists, holdHeat(entrants, race));
  TW_TRY(const std::vector<Finding> findings, raceWithDefaults(finalists, race));
  std::map<size_t, Winner> winners;
  for (size_t index = 0; index < finalists.size(); ++index) {
    const Finding &finding = findings[index];
    const bool isDefault = isFirstOfLane(finalists, index);
    Winner &winner = winners[finalists[index].lane];
    if (isDefault)
      winner.defaultSeconds = medianOf(finding);
    if (isDefault || beats(finding, findings[index - 1])) {
      winner.schedule = finalists[index].schedule;
      winner.seconds = medianOf(finding);
    }
  }
  return winners;
}

} // namespace tw::tune
