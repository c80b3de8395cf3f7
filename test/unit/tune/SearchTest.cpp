// The search and the finals, on made-up times.
#include "tune/Finals.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tw::tune {
namespace {

const IterationSpace kAxes{"reduce_0", {{"i", 1 << 10}, {"j", 1 << 10}, {"k", 1 << 20, true}}};
const Schedule kDefault{
    .nest = {{{"i", 1}, {"j", 1}, {.axis = "k", .step = 1 << 10, .buffer = true}, {"k", 8}}}};

SearchSpace plainSpace() {
  return {.moves = {[](const Schedule &from) { return doubledAndHalved(from, kAxes); }}};
}

/// The schedules that it tries, in order.
std::vector<Schedule> search(const SearchSpace &space, size_t trials,
                             const std::function<double(const Schedule &)> &secondsOf) {
  Search search(space, kAxes, kDefault, /*seed=*/1);
  std::vector<Schedule> tried;
  for (std::vector<Schedule> next{kDefault}; tried.size() < trials && !next.empty();
       next = search.propose(4))
    for (const Schedule &schedule : next) {
      search.learn({.schedule = toJson(schedule), .seconds = secondsOf(schedule)});
      tried.push_back(schedule);
    }
  return tried;
}

TEST(Search, LearnsItsWayToAFarOptimum) {
  const auto secondsOf = [](const Schedule &schedule) {
    const std::vector<Loop> &loops = schedule.nest.loops;
    return 1 +
           0.1 * (std::abs(std::log2(loops[0].step) - 6) + std::abs(std::log2(loops[1].step) - 4));
  };
  EXPECT_EQ(secondsOf(std::ranges::min(search(plainSpace(), 80, secondsOf), {}, secondsOf)), 1);
}

TEST(Search, FollowsTheEstimatesAndNeverTriesWhatTheyRuleOut) {
  SearchSpace space = plainSpace();
  space.cost = [](const Schedule &schedule) {
    return schedule.nest.loops[0].step > 1 ? kRuledOut : 1.0 / schedule.nest.loops[1].step;
  };
  const std::vector<Schedule> tried = search(space, 40, [](const Schedule &) { return 1.0; });
  EXPECT_GT(tried[1].nest.loops[1].step, 1);
  for (const Schedule &schedule : tried)
    EXPECT_EQ(schedule.nest.loops[0].step, 1);
}

TEST(Search, KeepsSumsInBlocksHoweverFastLongerOnesAre) {
  const auto runOf = [](const Schedule &it) {
    return it.nest.loops[2].step / it.nest.loops[3].step;
  };
  const auto tried = search(plainSpace(), 100, [&](const Schedule &it) { return 1.0 / runOf(it); });
  EXPECT_EQ(runOf(std::ranges::max(tried, {}, runOf)), 2048);
}

TEST(Finals, KeepOnlyWhatWinsAgainAndClearly) {
  const std::vector<Entrant> entrants{{0, "default"}, {0, "lucky"},   {1, "default"}, {1, "good"},
                                      {1, "best"},    {2, "default"}, {2, "erratic"}};
  std::map<std::string, std::vector<double>> times{{"default", {10, 10, 10}},
                                                   {"lucky", {5, 5, 5}},
                                                   {"good", {8, 8, 8}},
                                                   {"best", {7, 7, 7}},
                                                   {"erratic", {9, 9, 11}}};
  const auto winners = holdFinals(entrants, [&](std::span<const Entrant> some) {
    std::vector<Finding> findings;
    for (const Entrant &entrant : some)
      findings.push_back({Outcome::Timed, times[entrant.schedule]});
    times["lucky"] = {9.9, 9.9, 9.9};
    return findings;
  });
  ASSERT_TRUE(winners);
  EXPECT_EQ(winners->at(0).schedule, "default");
  EXPECT_FALSE(winners->at(0).beatsDefault());
  EXPECT_EQ(winners->at(1).schedule, "best");
  EXPECT_EQ(winners->at(1).seconds, 7);
  EXPECT_EQ(winners->at(2).schedule, "default");
}

} // namespace
} // namespace tw::tune
