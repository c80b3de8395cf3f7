#include "support/SizeExpr.h"

#include <gtest/gtest.h>

namespace tw {
namespace {

const SizeExpr n = SizeExpr::symbol(0);
const SizeExpr m = SizeExpr::symbol(1);

TEST(SizeExpr, EqualSizesCompareEqual) {
  EXPECT_EQ((n + 1) * 4, n * 4 + 4);
  EXPECT_EQ(n * m, m * n);
  EXPECT_EQ(n * m - m * n, 0);
  EXPECT_EQ(min(n, m), min(m, n));
  EXPECT_EQ(max(n, n + 1), n + 1);
}

TEST(SizeExpr, DividesExactlyWhereItCan) {
  EXPECT_EQ(floorDiv(n * m * 6, m * 3), n * 2);
  EXPECT_EQ(ceilDiv(n * 8, 4), n * 2);
  EXPECT_FALSE((n * 6 + 1).divideExactly(2));
  EXPECT_FALSE(n.divideExactly(m));
}

TEST(SizeExpr, EvaluatesAndSubstitutes) {
  const SizeExpr size = ceilDiv(n, 4) * min(m, 3) - 7;
  EXPECT_EQ(size.evaluate(std::array<int64_t, 2>{9, 5}), 2);
  EXPECT_EQ(size.substitute(std::array<SizeExpr, 2>{9, 5}), 2);
  EXPECT_EQ(floorDiv(n, m).evaluate(std::array<int64_t, 2>{-7, 2}), -4);
  EXPECT_EQ(floorDiv(n, m).evaluate(std::array<int64_t, 2>{7, 0}), 0);
}

TEST(SizeExpr, SaturatesInsteadOfWrapping) {
  EXPECT_EQ((n * n).evaluate(std::array{int64_t{1} << 40}), INT64_MAX);
}

TEST(SizeExpr, TextRoundTrips) {
  for (const SizeExpr &size :
       {SizeExpr(0), SizeExpr(-3), n * -1, max(ceilDiv(n, m), 1) * n - m * 2})
    EXPECT_EQ(SizeExpr::parse(size.str()).value(), size);
  for (const char *text : {"", "s", "1 +", "min(1)", "2 2", "n"})
    EXPECT_FALSE(SizeExpr::parse(text)) << text;
}

} // namespace
} // namespace tw
