#include "compiler/Arena.h"

#include "runtime/Module.h"
#include "support/SizeBounds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace tw {
namespace {

using runtime::kBufferAlignment;

/// What a symbol is taken to be when plans are compared.
constexpr int64_t kUsualSize = 128;

using Order = std::vector<int>;
/// For each tenant, those that are in use at the same time.
using Meetings = std::vector<std::vector<int>>;

template <typename Key>
Order sortedBy(size_t count, Key key) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

Order byFirstUse(std::span<const Tenant> tenants) {
  return sortedBy(tenants.size(), [&](int it) { return tenants[it].first; });
}

/// Nothing if there are too many to search among. They can be the square of the tenants.
std::optional<Meetings> meetingsOf(std::span<const Tenant> tenants) {
  int64_t allowed = 100'000 + 32 * std::ssize(tenants);
  Meetings meetings(tenants.size());
  std::vector<int> inUse;
  for (const int tenant : byFirstUse(tenants)) {
    std::erase_if(inUse, [&](int other) { return tenants[other].last < tenants[tenant].first; });
    allowed -= std::ssize(inUse);
    if (allowed < 0)
      return std::nullopt;
    meetings[tenant] = inUse;
    for (const int other : inUse)
      meetings[other].push_back(tenant);
    inUse.push_back(tenant);
  }
  return meetings;
}

int64_t usualValueOf(const SizeExpr &size) {
  const std::vector<int> symbols = size.symbols();
  return size.evaluate(std::vector(symbols.empty() ? 0 : symbols.back() + 1, kUsualSize));
}

/// An order without a search. Each tenant takes over the level of one of about its size that is no
/// longer in use, or else starts a new level.
Order orderByLevels(std::span<const Tenant> tenants) {
  // By the size's magnitude: the last step that each level is in use, and its number.
  std::map<int, std::set<std::pair<int, int>>> levels;
  std::vector<int> levelOf(tenants.size());
  int count = 0;
  for (const int index : byFirstUse(tenants)) {
    const Tenant &tenant = tenants[index];
    auto &alike = levels[std::ilogb(usualValueOf(tenant.bytes))];
    const bool isFree = !alike.empty() && alike.begin()->first < tenant.first;
    levelOf[index] = isFree ? alike.extract(alike.begin()).value().second : count++;
    alike.emplace(tenant.last, levelOf[index]);
  }
  return sortedBy(tenants.size(), [&](int it) { return levelOf[it]; });
}

/// The sizes at some values of the symbols.
struct Sample {
  std::vector<double> sizes;
  double peak = 1; // the most that is in use at once
};

Sample sampleAt(std::span<const Tenant> tenants, const Meetings &meetings,
                std::span<const int64_t> symbols) {
  Sample sample;
  for (const Tenant &tenant : tenants)
    sample.sizes.push_back(std::max<int64_t>(tenant.bytes.evaluate(symbols), 1));
  for (size_t index = 0; index < tenants.size(); ++index) {
    double used = sample.sizes[index];
    for (const int other : meetings[index])
      used += tenants[other].first <= tenants[index].first ? sample.sizes[other] : 0;
    sample.peak = std::max(sample.peak, used);
  }
  return sample;
}

/// First with all symbols alike, then with the first few in turn far larger and far smaller.
std::vector<Sample> samplesOf(std::span<const Tenant> tenants, const Meetings &meetings) {
  constexpr int64_t kMostVaried = 8;
  std::set<int> symbols;
  for (const Tenant &tenant : tenants)
    for (const int symbol : tenant.bytes.symbols())
      symbols.insert(symbol);
  const std::vector<int64_t> usual(symbols.empty() ? 0 : *symbols.rbegin() + 1, kUsualSize);
  std::vector<Sample> samples{sampleAt(tenants, meetings, usual)};
  symbols.erase(std::next(symbols.begin(), std::min(std::ssize(symbols), kMostVaried)),
                symbols.end());
  for (const int symbol : symbols)
    for (const int64_t value : {kUsualSize * 32, kUsualSize / 32}) {
      std::vector<int64_t> values = usual;
      values[symbol] = value;
      samples.push_back(sampleAt(tenants, meetings, values));
    }
  return samples;
}

/// Lets the tenants take the lowest gaps in turn, the largest first. While some stick out above the
/// peak, it tries letting one of those, or one that it meets, choose sooner.
class OrderSearch {
public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): plans must repeat
  OrderSearch(std::span<const Tenant> tenants, const Meetings &meetings)
      : meetings(meetings), samples(samplesOf(tenants, meetings)) {}

  Order run() {
    constexpr double kGoodEnough = 1.01;
    Attempt current =
        attempt(sortedBy(meetings.size(), [&](int it) { return -samples[0].sizes[it]; }));
    Attempt best = current;
    for (int64_t left = affordableAttempts(); left > 0 && best.height > kGoodEnough; --left) {
      Attempt next = attempt(changedTurns(current));
      if (next.height < best.height)
        best = next;
      constexpr int kStepsBackOneIn = 16; // which gets it out of dead ends
      if (next.excess <= current.excess || below(kStepsBackOneIn) == 0)
        current = std::move(next);
    }
    return best.order;
  }

private:
  struct Attempt {
    Order turns;
    Order order;
    /// In peaks: the highest top, and the sum of what sticks out.
    double height = 0;
    double excess = 0;
    std::vector<int> stickingOut;
  };

  int64_t affordableAttempts() const {
    constexpr int64_t kMostAttempts = 1000;
    constexpr int64_t kMostWork = 10'000'000;
    int64_t work = 1;
    for (const std::vector<int> &met : meetings)
      work += (std::ssize(met) + 1) * (std::ssize(samples) + 4);
    return std::min(kMostAttempts, kMostWork / work);
  }

  size_t below(size_t end) { return random() % end; }

  Order changedTurns(const Attempt &from) {
    int chosen = from.stickingOut[below(from.stickingOut.size())];
    while (!meetings[chosen].empty() && below(2) == 0)
      chosen = meetings[chosen][below(meetings[chosen].size())];
    Order turns = from.turns;
    const auto place = std::ranges::find(turns, chosen);
    std::rotate(turns.begin() + below(place - turns.begin() + 1), place, place + 1);
    return turns;
  }

  Order takeLowestGaps(const Order &turns) const {
    const std::vector<double> &sizes = samples[0].sizes;
    std::vector<double> offsets(turns.size(), -1);
    std::vector<std::pair<double, double>> taken;
    for (const int tenant : turns) {
      taken.clear();
      for (const int other : meetings[tenant])
        if (offsets[other] >= 0)
          taken.emplace_back(offsets[other], offsets[other] + sizes[other]);
      std::ranges::sort(taken);
      offsets[tenant] = 0;
      for (const auto &[bottom, top] : taken)
        if (bottom < offsets[tenant] + sizes[tenant])
          offsets[tenant] = std::max(offsets[tenant], top);
    }
    Order order = turns;
    std::ranges::stable_sort(order, {}, [&](int it) { return offsets[it]; });
    return order;
  }

  Attempt attempt(const Order &turns) const {
    Attempt result{turns, takeLowestGaps(turns)};
    for (const Sample &sample : samples) {
      std::vector<double> tops(turns.size());
      for (const int tenant : result.order) {
        for (const int other : meetings[tenant])
          tops[tenant] = std::max(tops[tenant], tops[other]);
        tops[tenant] += sample.sizes[tenant];
        result.height = std::max(result.height, tops[tenant] / sample.peak);
        if (tops[tenant] > sample.peak) {
          result.excess += tops[tenant] / sample.peak - 1;
          result.stickingOut.push_back(tenant);
        }
      }
    }
    return result;
  }

  const Meetings &meetings;
  const std::vector<Sample> samples;
  std::minstd_rand random;
};

Shape termsOf(const SizeExpr &sum) {
  Shape terms{sum.constantTerm()};
  for (const SizeExpr::Term &term : sum.symbolicTerms()) {
    SizeExpr &product = terms.emplace_back(term.coefficient);
    for (const SizeExpr::Factor &factor : term.factors)
      product = product * SizeExpr(factor);
  }
  return terms;
}

/// Term by term: 3*n + m and n + 2*m give 3*n + 2*m.
SizeExpr aboveBoth(const SizeExpr &a, const SizeExpr &b) {
  SizeExpr bound = a;
  for (const SizeExpr &term : termsOf(b - a))
    if (!isAlwaysAtMost(term, 0))
      bound = bound + (isAlwaysAtMost(0, term) ? term : max(term, 0));
  return bound;
}

int64_t distance(const SizeExpr &a, const SizeExpr &b) {
  return usualValueOf(aboveBoth(a, b) * 2 - a - b);
}

/// The maximum of some sums of sizes, kept flat so that it does not grow with each tenant.
class Height {
public:
  void raiseTo(const Height &other) {
    for (const SizeExpr &sum : other.sums)
      raiseTo(sum);
  }
  Height plus(const SizeExpr &size) const {
    Height higher = *this;
    for (SizeExpr &sum : higher.sums)
      sum = sum + size;
    return higher;
  }
  SizeExpr value() const { return std::accumulate(sums.begin() + 1, sums.end(), sums[0], max); }

private:
  void raiseTo(const SizeExpr &next) {
    constexpr size_t kMostSums = 6; // Each call evaluates them all.
    if (std::ranges::any_of(sums, [&](const SizeExpr &sum) { return isAlwaysAtMost(next, sum); }))
      return;
    std::erase_if(sums, [&](const SizeExpr &sum) { return isAlwaysAtMost(sum, next); });
    sums.push_back(next);
    if (sums.size() > kMostSums)
      mergeNearest();
  }

  void mergeNearest() {
    std::tuple<int64_t, size_t, size_t> nearest{INT64_MAX, 1, 0};
    for (size_t a = 0; a < sums.size(); ++a)
      for (size_t b = 0; b < a; ++b)
        nearest = std::min(nearest, {distance(sums[a], sums[b]), a, b});
    const auto [gap, a, b] = nearest;
    sums[b] = aboveBoth(sums[a], sums[b]);
    sums.erase(sums.begin() + a);
  }

  Shape sums{0};
};

/// How high the tenants that have their places reach at each step.
class Skyline {
public:
  /// Puts `tenant`, which takes `room`, on top. Gives the height that it lies at.
  Height add(const Tenant &tenant, const SizeExpr &room) {
    const auto first = splitAt(tenant.first);
    const auto end = splitAt(tenant.last + 1);
    Height bottom;
    for (auto stretch = first; stretch != end; ++stretch)
      bottom.raiseTo(stretch->second);
    stretches.erase(std::next(first), end);
    first->second = bottom.plus(room);
    highest.raiseTo(first->second);
    return bottom;
  }

  Height highest;

private:
  std::map<int, Height>::iterator splitAt(int step) {
    return stretches.try_emplace(step, std::prev(stretches.upper_bound(step))->second).first;
  }

  std::map<int, Height> stretches{{0, Height()}}; // by the step that each starts at
};

SizeExpr aligned(const SizeExpr &bytes) {
  return ceilDiv(bytes, kBufferAlignment) * kBufferAlignment;
}

/// A symbolic size gets slack in place of rounding, after which sizes could not be compared.
SizeExpr roomFor(const SizeExpr &bytes) {
  const bool roundsPlainly = (bytes - bytes.constantTerm()).divisor() % kBufferAlignment == 0;
  return roundsPlainly ? aligned(bytes) : bytes + kBufferAlignment;
}

} // namespace

Arena planArena(std::span<const Tenant> tenants) {
  const std::optional<Meetings> meetings = meetingsOf(tenants);
  Arena arena{.offsets = Shape(tenants.size())};
  Skyline skyline;
  for (const int index :
       meetings ? OrderSearch(tenants, *meetings).run() : orderByLevels(tenants)) {
    const Tenant &tenant = tenants[index];
    arena.offsets[index] = aligned(skyline.add(tenant, roomFor(tenant.bytes)).value());
  }
  arena.bytes = aligned(skyline.highest.value());
  return arena;
}

} // namespace tw
