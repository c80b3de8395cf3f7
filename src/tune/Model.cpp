#include "tune/Model.h"

#include "backend/SearchSpace.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tw::tune {
namespace {

/// How far the logarithm of a time is from its estimate, and from itself when measured again.
constexpr double kSpread = 0.2;
constexpr double kNoise = 0.04;
/// Schedules this far apart have little to do with each other. Doubling a step is a distance of 1.
constexpr double kReach = 8;
constexpr float kLongestStep = 2;

double covarianceOf(const Features &a, const Features &b) {
  float distance = 0;
  for (auto x = a.begin(), y = b.begin(); x != a.end() || y != b.end();) {
    const bool takesX = y == b.end() || (x != a.end() && x->first <= y->first);
    const bool takesY = x == a.end() || (y != b.end() && y->first <= x->first);
    const float difference = (takesX ? (x++)->second : 0) - (takesY ? (y++)->second : 0);
    distance += std::min(std::abs(difference), kLongestStep);
  }
  return kSpread * kSpread * std::exp(-distance / kReach);
}

} // namespace

Features featuresOf(const Schedule &schedule, const IterationSpace &space) {
  std::map<size_t, float> features;
  const auto add = [&](const std::string &choice, double value) {
    if (value != 0)
      features[std::hash<std::string>()(choice)] += static_cast<float>(value);
  };
  const std::vector<Loop> &loops = schedule.nest.loops;
  std::map<std::string, int> levels;
  std::string previous;
  double iterations = 0; // their logarithm, of all loops so far
  for (size_t index = 0; index < loops.size(); ++index) {
    const Loop &loop = loops[index];
    const int64_t range = rangeAt(schedule, index, space.axes[*space.find(loop.axis)]);
    const double trips = std::max(std::log2(static_cast<double>(range) / loop.step), 0.0);
    iterations += trips;
    for (const Packed operand : loop.pack) {
      add(fmt::format("packs {}", static_cast<int>(operand)), 2);
      add(fmt::format("packs {} at", static_cast<int>(operand)), iterations / 4);
    }
    add("buffers", loop.buffer ? 1 + iterations / 4 : 0);
    add("prefetches", loop.prefetch ? 1 + iterations / 4 : 0);
    if (trips == 0)
      continue;
    const std::string name = fmt::format("{}{}", loop.axis, levels[loop.axis]++);
    add(name, trips / 2);
    add(name + " unrolls", std::log2(loop.unroll) / 2);
    add(loop.axis + " is parallel", loop.parallel ? 1 + trips / 4 : 0);
    add(fmt::format("{} in {}", loop.axis, std::exchange(previous, loop.axis)), 0.5);
  }
  for (const Axis &axis : space.axes)
    add(axis.name + " tile", 1.5 * std::log2(rangeAt(schedule, loops.size(), axis)));
  add(schedule.vectorAxis + " is the vector", 2);
  for (const auto &[name, value] : schedule.knobs)
    add(name, 1.5 * std::log2(2.0 + std::abs(value)));
  return {features.begin(), features.end()};
}

Model::Model(std::vector<Example> given) : examples(std::move(given)) {
  for (const Example &example : examples)
    average += example.value / static_cast<double>(examples.size());
  for (const Example &example : examples) {
    std::vector<double> row(factor.size());
    for (size_t other = 0; other < row.size(); ++other)
      row[other] = covarianceOf(*example.features, *examples[other].features);
    solve(row);
    const double explained = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    row.push_back(std::sqrt(std::max(kSpread * kSpread - explained, 0.0) + kNoise * kNoise));
    factor.push_back(std::move(row));
    weights.push_back(example.value - average);
  }
  solve(weights);
}

void Model::solve(std::span<double> values) const {
  for (size_t row = 0; row < values.size(); ++row)
    values[row] = (values[row] - std::inner_product(values.begin(), values.begin() + row,
                                                    factor[row].begin(), 0.0)) /
                  factor[row][row];
}

Model::Guess Model::guess(const Features &features) const {
  std::vector<double> likeness;
  likeness.reserve(examples.size());
  for (const Example &example : examples)
    likeness.push_back(covarianceOf(features, *example.features));
  solve(likeness);
  const double known = std::inner_product(likeness.begin(), likeness.end(), likeness.begin(), 0.0);
  return {std::inner_product(likeness.begin(), likeness.end(), weights.begin(), average),
          std::sqrt(std::max(kSpread * kSpread - known, 0.0))};
}

} // namespace tw::tune
