#include "compiler/Arena.h"

#include <gtest/gtest.h>

#include <random>

namespace tw {
namespace {

const SizeExpr kN = SizeExpr::symbol(0);
const SizeExpr kM = SizeExpr::symbol(1);

/// Checks that the plan is safe, and gives its size over the most that is in use at once.
double wasteOf(const std::vector<Tenant> &tenants, const Arena &arena,
               std::vector<int64_t> symbols) {
  const int64_t total = arena.bytes.evaluate(symbols);
  int64_t peak = 1;
  for (size_t a = 0; a < tenants.size(); ++a) {
    const int64_t start = arena.offsets[a].evaluate(symbols);
    const int64_t end = start + tenants[a].bytes.evaluate(symbols);
    EXPECT_TRUE(start >= 0 && start % 64 == 0 && end <= total) << a;
    int64_t used = end - start;
    for (size_t b = 0; b < tenants.size(); ++b) {
      if (a == b || tenants[b].first > tenants[a].first || tenants[b].last < tenants[a].first)
        continue;
      const int64_t other = arena.offsets[b].evaluate(symbols);
      const int64_t bytes = tenants[b].bytes.evaluate(symbols);
      EXPECT_LE(std::min(end, other + bytes), std::max(start, other)) << a << " overlaps " << b;
      used += bytes;
    }
    peak = std::max(peak, used);
  }
  return static_cast<double>(total) / static_cast<double>(peak);
}

std::vector<Tenant> chainOf(const Shape &sizes) {
  std::vector<Tenant> chain;
  for (const SizeExpr &size : sizes)
    chain.push_back({size, static_cast<int>(chain.size()), static_cast<int>(chain.size()) + 1});
  return chain;
}

/// Each step makes a buffer, which one of the next `reach` steps is the last to read.
std::vector<Tenant> randomBranches(int count, int reach, const Shape &units) {
  std::minstd_rand random(count + reach); // NOLINT(bugprone-random-generator-seed)
  std::vector<Tenant> tenants(count);
  for (int step = 0; step < count; ++step)
    tenants[step] = {units[random() % units.size()] * (1000 + random() % 16 * 1000), step,
                     step + 1 + static_cast<int>(random() % reach)};
  return tenants;
}

TEST(Arena, AChainTakesItsLargestNeighbours) {
  EXPECT_EQ(planArena({}).bytes, 0);
  EXPECT_EQ(planArena(chainOf({640, 384, 384, 640})).bytes, 1024);
  EXPECT_EQ(planArena(chainOf({kN * 640, kN * 384, kN * 384, kN * 640})).bytes, kN * 1024);
  EXPECT_EQ(planArena(chainOf({kN * 64, kM * 64, kN * 64, kM * 64})).bytes, (kN + kM) * 64);
}

TEST(Arena, BranchesOfFixedSizesOrOneSymbolWasteLittle) {
  for (const SizeExpr &unit : {SizeExpr(1), kN})
    for (const int count : {5, 20, 150})
      for (const int reach : {1, 2, 4, 10}) {
        const std::vector<Tenant> tenants = randomBranches(count, reach, {unit});
        const Arena arena = planArena(tenants);
        for (const int64_t n : {1, 7, 5000})
          EXPECT_LE(wasteOf(tenants, arena, {n}), 1.1) << count << " " << reach << " " << n;
      }
}

TEST(Arena, ACrowdSharesItsMemoryToo) {
  for (const SizeExpr &unit : {SizeExpr(1), kN}) {
    const std::vector<Tenant> tenants = randomBranches(2000, 400, {unit});
    EXPECT_LE(wasteOf(tenants, planArena(tenants), {7}), 1.7);
  }
}

TEST(Arena, IsSafeAtAnySizesOfManySymbols) {
  const std::vector<Tenant> tenants =
      randomBranches(40, 5, {1, kN, kM, kN * kM, floorDiv(kN - 3, 2) + 2, max(kN - kM, 0)});
  const Arena arena = planArena(tenants);
  for (const int64_t n : {0, 1, 2, 33, 4000})
    for (const int64_t m : {0, 1, 9, 4000})
      EXPECT_GE(wasteOf(tenants, arena, {n, m}), 1) << n << " " << m;
}

} // namespace
} // namespace tw
