#include "tune/Search.h"

#include <algorithm>
#include <cmath>

namespace tw::tune {
namespace {

constexpr size_t kParents = 3;
constexpr int kWalks = 12;
constexpr size_t kLargestPool = 400;
constexpr size_t kMostExamples = 96;
/// The estimates are rough, so only a part of what they say is believed.
constexpr double kTrustInCosts = 0.6;
/// How much slower than the best a schedule is does not matter beyond this, as a logarithm.
constexpr double kSlowest = 1;
/// How much doubt counts in a candidate's favour, for each in turn.
constexpr std::array<double, 4> kCuriosity{0.5, 1.5, 0.5, 3};
/// A sum of so many tiles in a row is as accurate as the numerics promise.
constexpr int64_t kHarmlessRun = 2048;

/// The most tiles that any sum adds up one after another. Its rounding error grows with that.
int64_t longestRunOf(const Schedule &schedule, const IterationSpace &space) {
  const std::vector<Loop> &loops = schedule.nest.loops;
  const Loop *splitting = splittingLoop(schedule, space);
  int64_t longest = 1;
  int64_t run = 1;
  bool isInRegisters = true;
  for (size_t index = loops.size(); index-- > 0;) {
    const Loop &loop = loops[index];
    const Axis &axis = space.axes[*space.find(loop.axis)];
    if (axis.isReduced ? loop.buffer || &loop == splitting : std::exchange(isInRegisters, false))
      run = 1;
    if (axis.isReduced)
      longest = std::max(longest, run *= ceilDiv(rangeAt(schedule, index, axis), loop.step));
    if (axis.isInner && (index == 0 || loops[index - 1].axis != loop.axis))
      run = 1;
  }
  return longest;
}

} // namespace

Search::Search(SearchSpace given, IterationSpace iterationSpace, Schedule schedule, uint64_t seed)
    : space(std::move(given)), axes(std::move(iterationSpace)), standard(std::move(schedule)),
      longestAllowedRun(std::max(2 * longestRunOf(standard, axes), kHarmlessRun)),
      standardCost(space.cost(standard)), random(seed), seen{featuresOf(standard, axes)} {
  for (const Schedule &start : space.starts)
    offer(start);
  for (const Schedule &neighbour : neighboursOf(standard))
    offer(neighbour);
}

std::optional<Search::Point> Search::pointFor(const Schedule &schedule) const {
  if (!checkSchedule(schedule, axes) || longestRunOf(schedule, axes) > longestAllowedRun)
    return std::nullopt;
  const double cost = space.cost(schedule);
  if (cost == kRuledOut && schedule != standard)
    return std::nullopt;
  return Point{schedule, featuresOf(schedule, axes),
               standardCost == kRuledOut ? 0 : kTrustInCosts * std::log(cost / standardCost)};
}

std::vector<Schedule> Search::neighboursOf(const Schedule &schedule) const {
  std::vector<Schedule> found;
  for (const auto &move : space.moves)
    std::ranges::move(move(schedule), std::back_inserter(found));
  for (const auto &[name, values] : space.knobs)
    for (const int64_t value : values)
      found.emplace_back(schedule).knobs[name] = value;
  return found;
}

void Search::offer(const Schedule &schedule) {
  if (std::optional<Point> point = pointFor(schedule); point && seen.insert(point->features).second)
    pool.push_back(std::move(*point));
}

void Search::learn(const Trial &trial) {
  Result<ScheduleSet> parsed = parseSchedules(trial.schedule, "");
  std::optional<Point> point = parsed ? pointFor((*parsed)[""]) : std::nullopt;
  if (!point)
    return;
  seen.insert(point->features);
  std::erase_if(pool, [&](const Point &other) { return other.features == point->features; });
  std::erase_if(tried, [&](const Point &other) { return other.schedule == point->schedule; });
  // The simulator gives no times, so there the estimates lead the search.
  point->time = hasTime(trial.outcome)                ? std::log(trial.seconds)
                : trial.outcome == Outcome::Simulated ? point->estimate
                                                      : INFINITY;
  const auto place = std::ranges::upper_bound(tried, point->time, {}, &Point::time);
  tried.insert(place, std::move(*point));
}

void Search::growPool() {
  for (size_t rank = 0; rank < tried.size() && (rank < kParents || pool.size() < kWalks); ++rank)
    if (!std::exchange(tried[rank].isExpanded, true))
      for (const Schedule &neighbour : neighboursOf(tried[rank].schedule))
        offer(neighbour);
  // Two changes may pay together, where each alone does not.
  std::geometric_distribution<size_t> rank(0.25);
  for (int walk = 0; walk < kWalks && !tried.empty(); ++walk) {
    Schedule schedule = tried[rank(random) % tried.size()].schedule;
    for (int step = 0; step < 2 + walk % 2; ++step)
      if (std::vector<Schedule> next = neighboursOf(schedule); !next.empty())
        if (Schedule &chosen = next[random() % next.size()]; checkSchedule(chosen, axes))
          schedule = std::move(chosen);
    offer(schedule);
  }
}

/// Of many trials it takes the fastest, and an even spread of the others.
Model Search::fitModel() const {
  std::vector<Model::Example> examples;
  if (tried.empty() || tried.front().time == INFINITY)
    return Model(examples);
  const size_t stride = ceilDiv(std::ssize(tried), kMostExamples / 2);
  for (size_t rank = 0; rank < tried.size(); rank += rank < kMostExamples / 2 ? 1 : stride) {
    const Point &point = tried[rank];
    examples.push_back(
        {&point.features, std::min(point.time - tried.front().time, kSlowest) - point.estimate});
  }
  return Model(examples);
}

std::vector<Schedule> Search::propose(size_t count) {
  growPool();
  const Model model = fitModel();
  std::vector<std::pair<Model::Guess, Point>> ranked;
  std::normal_distribution<double> tieBreak(0, 0.01);
  for (Point &point : std::exchange(pool, {})) {
    Model::Guess guess = model.guess(point.features);
    guess.mean += point.estimate + tieBreak(random);
    ranked.emplace_back(guess, std::move(point));
  }
  const auto hopeAt = [](double curiosity) {
    return [=](const auto &it) { return it.first.mean - curiosity * it.first.deviation; };
  };

  std::vector<Schedule> chosen;
  while (chosen.size() < count && !ranked.empty()) {
    const double curiosity = kCuriosity[(tried.size() + chosen.size()) % kCuriosity.size()];
    std::swap(*std::ranges::min_element(ranked, {}, hopeAt(curiosity)), ranked.back());
    chosen.push_back(std::move(ranked.back().second.schedule));
    ranked.pop_back();
  }
  std::ranges::sort(ranked, {}, hopeAt(kCuriosity.back()));
  for (auto &[guess, point] : ranked)
    if (pool.size() < kLargestPool)
      pool.push_back(std::move(point));
    else
      seen.erase(point.features); // It may come up again.
  return chosen;
}

} // namespace tw::tune
