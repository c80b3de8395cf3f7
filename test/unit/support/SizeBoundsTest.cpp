#include "support/SizeBounds.h"

#include <gtest/gtest.h>

#include <random>

namespace tw {
namespace {

const SizeExpr kN = SizeExpr::symbol(0);
const SizeExpr kM = SizeExpr::symbol(1);

TEST(SizeBounds, ShowsWhatIsPlain) {
  EXPECT_TRUE(isAlwaysAtMost(kN * 2, kN * 3 + kN * kM + 1));
  EXPECT_TRUE(isAlwaysAtMost(min(kN, 4), kN));
  EXPECT_TRUE(isAlwaysAtMost(max(kN, kM), kN + kM));
  EXPECT_TRUE(isAlwaysAtMost(kN, ceilDiv(kN, 8) * 8));
  EXPECT_TRUE(isAlwaysAtMost(floorDiv(kN - 3, 2) * 2 + 3, kN));
  EXPECT_FALSE(isAlwaysAtMost(1, kN));
}

TEST(SizeBounds, NeverClaimsWhatIsFalse) {
  std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed)
  Shape pool{kN, kM, 1, -2, 3};
  const auto any = [&] { return pool[random() % std::min<size_t>(pool.size(), 25)]; };
  while (pool.size() < 70) {
    const SizeExpr a = any();
    const SizeExpr b = any();
    pool.push_back(Shape{a + b, a - b, a * b, min(a, b), max(a, b), floorDiv(a, b)}[random() % 6]);
  }
  int shown = 0;
  for (const SizeExpr &a : pool)
    for (const SizeExpr &b : pool)
      if (isAlwaysAtMost(a, b)) {
        ++shown;
        for (int64_t point = 0; point < 64; ++point)
          ASSERT_TRUE((Guard{Guard::Kind::AtMost, a, b}.holds({{point / 8, point % 8}})))
              << a.str() << " <= " << b.str();
      }
  EXPECT_GT(shown, 500);
}

} // namespace
} // namespace tw
