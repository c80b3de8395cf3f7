// Chooses which schedules of one search space to try next.
//
// It keeps a pool: the space's starts, the neighbours of the fastest trials, and a few random walks
// from those. From the pool it takes what may well be fastest, by the back end's estimate as the
// Model has corrected it.
#pragma once

#include "backend/SearchSpace.h"
#include "schedule/Records.h"
#include "tune/Model.h"

#include <random>
#include <set>

namespace tw::tune {

class Search {
public:
  Search(SearchSpace space, IterationSpace axes, Schedule standard, uint64_t seed);

  /// From this tuner or from another. It replaces any earlier one of the same schedule.
  void learn(const Trial &trial);
  /// Legal schedules that have not been proposed or learned before. Fewer, if it finds no more.
  std::vector<Schedule> propose(size_t count);

private:
  struct Point {
    Schedule schedule;
    Features features;
    double estimate = 0; // the logarithms of the cost and of the time
    double time = 0;
    bool isExpanded = false;
  };

  std::optional<Point> pointFor(const Schedule &schedule) const;
  std::vector<Schedule> neighboursOf(const Schedule &schedule) const;
  void offer(const Schedule &schedule);
  void growPool();
  Model fitModel() const;

  SearchSpace space;
  IterationSpace axes;
  Schedule standard;
  int64_t longestAllowedRun;
  double standardCost;
  std::mt19937_64 random;
  std::vector<Point> pool;
  std::vector<Point> tried; // the fastest first
  std::set<Features> seen;  // of all that have been tried, proposed or in the pool
};

} // namespace tw::tune
