#include "reference/Sampling.h"

#include <random>

namespace tw::reference {
namespace {

/// About `count` indices, and at least both ends.
IndexSet sample(int64_t extent, int64_t count, std::mt19937_64 &engine) {
  if (extent <= count)
    return IndexSet(extent);
  std::vector<int64_t> indices;
  for (int64_t index = 0; index < std::max<int64_t>(count / 4, 1); ++index)
    indices.insert(indices.end(), {index, extent - 1 - index});
  while (std::ssize(indices) < count)
    indices.push_back(static_cast<int64_t>(engine() % extent));
  return {extent, std::move(indices)};
}

std::vector<Grid> samples(std::span<const ArrayView> results, int64_t count) {
  std::mt19937_64 engine(count);
  std::vector<Grid> parts;
  for (const ArrayView &result : results) {
    Grid &part = parts.emplace_back();
    for (const int64_t extent : result.shape)
      part.push_back(sample(extent, count, engine));
  }
  return parts;
}

} // namespace

std::vector<Grid> chooseSamples(const Evaluator &evaluator, std::span<const ArrayView> results,
                                double workLimit) {
  std::vector<Grid> whole = samples(results, std::numeric_limits<int64_t>::max());
  if (evaluator.work(whole, workLimit) <= workLimit)
    return whole;
  // Where even the corners take more, as after a long reduction, a share of that again is fair.
  std::vector<Grid> best = samples(results, 2);
  workLimit = std::max(workLimit, 1.25 * evaluator.work(best));
  if (evaluator.work(whole, workLimit) <= workLimit)
    return whole;
  for (int64_t count = 3;; count += count / 2) {
    std::vector<Grid> larger = samples(results, count);
    if (evaluator.work(larger, workLimit) > workLimit)
      return best;
    best = std::move(larger);
  }
}

} // namespace tw::reference
