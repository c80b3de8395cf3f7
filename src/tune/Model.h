// Learns from the trials how far off a back end's cost estimates are.
//
// It is a Gaussian process: schedules that differ in few choices are taken to be off by about the
// same factor. It also says how sure it is, so the search can try what it knows little about.
#pragma once

#include "schedule/Schedule.h"

#include <span>

namespace tw::tune {

/// A number for each choice that a schedule makes, by the choice's hash, in ascending order.
/// Schedules that give the same code, as by loops of one iteration, mostly have the same features.
using Features = std::vector<std::pair<size_t, float>>;
Features featuresOf(const Schedule &schedule, const IterationSpace &space);

class Model {
public:
  struct Example {
    const Features *features; // which must outlive the model
    double value;
  };
  struct Guess {
    double mean;
    double deviation;
  };

  /// The values are logarithms of times, less those of their estimates.
  explicit Model(std::vector<Example> examples);
  Guess guess(const Features &features) const;

private:
  /// Divides by the Cholesky factor, as far as that has been found.
  void solve(std::span<double> values) const;

  std::vector<Example> examples;
  double average = 0;
  std::vector<std::vector<double>> factor; // of the examples' covariance, a lower triangle
  std::vector<double> weights;
};

} // namespace tw::tune
