// The implementations that the reference judges here are plain C++, some right and some wrong.
#include "reference/Reference.h"
#include "../TestGraphs.h"
#include "frontend/Load.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace tw::test {
namespace {

using enum ElementType;
using graph::Builder;
using graph::Value;
using reference::CheckOptions;
using reference::Verdict;
using testing::ElementsAre;
using testing::HasSubstr;

struct Case {
  std::vector<Array> inputs;
  graph::Program program;
  Array output;

  Case(std::vector<Array> arrays, const Formula &formula)
      : inputs(std::move(arrays)), program(programFor(inputs, formula)),
        output(resultFor(program)) {}

  void fillRandom() {
    uint64_t seed = 0;
    for (Array &input : inputs)
      reference::fillRandom(input.view(), ++seed);
  }
  void evaluate() {
    must(reference::evaluate(program, viewsOf(inputs), std::array{output.view()}));
  }
  Verdict check(const CheckOptions &options = {}) {
    return must(reference::check(program, viewsOf(inputs), std::array{output.view()}, options));
  }
  template <typename T>
  bool accepts(T answer, const CheckOptions &options = {}) {
    output.as<T>()[0] = answer;
    return check(options).passed;
  }
};

Array floats(const std::vector<float> &values) { return Array::of(F32, values); }
Result<Value> matmul(Builder &builder, Values x) { return builder.matmul(x[0], x[1]); }
Result<Value> sum(Builder &builder, Values x) { return builder.reduce("sum", x[0]); }

template <typename Tag>
class Dots : public testing::Test {
protected:
  using T = Tag::type;
  using Wide = std::conditional_t<sizeof(T) == 8, double, float>;
  static constexpr ElementType kType = sizeof(T) == 2 ? F16 : (sizeof(T) == 4 ? F32 : F64);
  static constexpr int64_t kRows = 64;
  static constexpr int64_t kDepth = 4096;

  Dots() { dot.fillRandom(); }

  /// Sums in `lanes` interleaved parts. The term at 1000 counts `weight` times.
  Verdict judge(int lanes, Wide weight = 1) {
    const std::span<T> a = dot.inputs[0].as<T>();
    const std::span<T> b = dot.inputs[1].as<T>();
    b[1000] = T(0.5);
    for (int64_t row = 0; row < kRows; ++row) {
      std::vector<Wide> parts(lanes);
      for (int64_t k = 0; k < kDepth; ++k)
        parts[k % lanes] += Wide(a[row * kDepth + k]) * Wide(b[k]) * (k == 1000 ? weight : 1);
      dot.output.as<T>()[row] = T(std::accumulate(parts.begin(), parts.end(), Wide(0)));
    }
    return dot.check();
  }

  Case dot{{Array(kType, {kRows, kDepth}), Array(kType, {kDepth})}, matmul};
};
// GoogleTest asks for the name of each type, and _Float16 has none at run time.
using DotTypes = testing::Types<std::type_identity<_Float16>, std::type_identity<float>,
                                std::type_identity<double>>;
TYPED_TEST_SUITE(Dots, DotTypes);

TYPED_TEST(Dots, AnyOrderPasses) {
  for (const int lanes : {1, 16}) {
    const Verdict verdict = this->judge(lanes);
    EXPECT_TRUE(verdict.passed) << verdict.message;
  }
}

TYPED_TEST(Dots, OneDroppedOrDoubledTermFailsInMostRows) {
  for (const int weight : {0, 2})
    EXPECT_GT(this->judge(8, weight).mismatches, this->kRows * 3 / 4);
}

TYPED_TEST(Dots, EqualTermsWhoseErrorsLeanOneWayPass) {
  using T = TypeParam::type;
  for (const double value : {0.1, 0.7, 1.0 / 3}) {
    for (Array &input : this->dot.inputs)
      std::ranges::fill(input.as<T>(), T(value));
    EXPECT_TRUE(this->judge(1).passed);
    EXPECT_TRUE(this->judge(16).passed);
  }
}

TEST(Reference, Tf32PassesOnlyWhenAllowed) {
  Case dot({floats({1 + 0x1p-12F, 1}), floats({1, 1})}, matmul);
  EXPECT_FALSE(dot.accepts(2.0F));
  EXPECT_TRUE(dot.accepts(2.0F, {.allowTf32 = true}));
  EXPECT_FALSE(dot.accepts(2.01F, {.allowTf32 = true}));
}

TEST(Reference, ALongRunningSumPassesOnlyWhenAllowed) {
  Case total({floats(std::vector(1 << 20, 0.1F))}, sum);
  const std::span<float> terms = total.inputs[0].as<float>();
  const float running = std::accumulate(terms.begin(), terms.end(), 0.0F);
  EXPECT_FALSE(total.accepts(running));
  EXPECT_TRUE(total.accepts(running, {.allowRunningSums = true}));
}

TEST(Reference, AProductMayBeFusedOrNot) {
  const auto multiplyAdd = [](Builder &builder, Values x) {
    return builder.elementwise("add", {must(builder.elementwise("multiply", {x[0], x[1]})), x[2]});
  };
  Case single({floats({0.1F}), floats({10}), floats({-1})}, multiplyAdd);
  EXPECT_TRUE(single.accepts(0.0F));
  EXPECT_TRUE(single.accepts(std::fma(0.1F, 10.0F, -1.0F)));
  EXPECT_FALSE(single.accepts(1e-7F));
  const auto one = [](double x) { return Array::of<double>(F64, {x}); };
  Case wide({one(0.1), one(10), one(-1)}, multiplyAdd);
  EXPECT_TRUE(wide.accepts(0.0));
  EXPECT_TRUE(wide.accepts(std::fma(0.1, 10.0, -1.0)));
  EXPECT_FALSE(wide.accepts(1e-15));
}

TEST(Reference, OnlyANearTieMayGoEitherWay) {
  const auto countAbove = [](Builder &builder, Values x) {
    const Value total = must(builder.elementwise("add", x));
    return builder.reduce("sum", must(builder.elementwise("greater", {total, x[0]})));
  };
  Case count({floats({1, 1, 1}), floats({0x1p-30F, 0x1p-23F, 0})}, countAbove);
  EXPECT_FALSE(count.accepts<int64_t>(0));
  EXPECT_TRUE(count.accepts<int64_t>(1));
  EXPECT_TRUE(count.accepts<int64_t>(2));
  EXPECT_FALSE(count.accepts<int64_t>(3));
}

TEST(Reference, ExplicitCastsAreKept) {
  const auto roundTrip = [](Builder &builder, Values x) {
    return builder.astype(must(builder.astype(x[0], BF16)), F32);
  };
  Case cast({floats({1.001F})}, roundTrip);
  EXPECT_TRUE(cast.accepts(1.0F));
  EXPECT_FALSE(cast.accepts(1.001F));
}

TEST(Reference, AnIntermediateMayOverflowOrBeWider) {
  const auto squareAndBack = [](Builder &builder, Values x) {
    return builder.elementwise("divide", {must(builder.elementwise("square", x)), x[0]});
  };
  Case half({Array::of<_Float16>(F16, {512})}, squareAndBack);
  EXPECT_TRUE(half.accepts<_Float16>(512));
  EXPECT_TRUE(half.accepts<_Float16>(INFINITY));
  EXPECT_FALSE(half.accepts<_Float16>(511));
  EXPECT_FALSE(half.accepts<_Float16>(NAN));
}

TEST(Reference, NaNAndInfinityMustAppearWhereTheyBelong) {
  Case infinite({floats({1, INFINITY}), floats({1, 2})}, matmul);
  EXPECT_TRUE(infinite.accepts<float>(INFINITY));
  EXPECT_FALSE(infinite.accepts<float>(NAN));
  EXPECT_FALSE(infinite.accepts(3e38F));
  Case undefined({floats({NAN}), floats({0})}, function("maximum"));
  EXPECT_TRUE(undefined.accepts<float>(NAN));
  EXPECT_FALSE(undefined.accepts(0.0F));
  reference::poison(undefined.output.view());
  EXPECT_THAT(undefined.check().message, HasSubstr("never written"));
}

TEST(Reference, MathHasAFewUlps) {
  Case exp({floats({0.6F})}, function("exp"));
  EXPECT_TRUE(exp.accepts(std::exp(0.6F) + 3 * 0x1p-23F));
  EXPECT_FALSE(exp.accepts(std::exp(0.6F) + 9 * 0x1p-23F));
  EXPECT_THAT(exp.check().message, HasSubstr("1 of 1 elements differ from the reference; [0] of"));
}

TEST(Reference, CastsToIntegersSaturate) {
  Case cast({floats({300, -300, NAN, -1.9F})},
            [](Builder &builder, Values x) { return builder.astype(x[0], I8); });
  cast.evaluate();
  EXPECT_THAT(cast.output.values<int8_t>(), ElementsAre(127, -128, 0, -1));
}

class Sampled : public testing::TestWithParam<ElementType> {
protected:
  static constexpr CheckOptions kLittleWork{.workLimit = 300'000};
  static Result<Value> formula(Builder &builder, Values x) {
    const Value flat = must(builder.reshape(must(builder.matmul(x[0], x[1])), {200, 90}));
    return builder.permute(must(builder.elementwise("negative", {flat})), std::array{1L, 0L});
  }
  Sampled() {
    large.fillRandom();
    large.evaluate();
  }
  ArrayView element(int64_t row, int64_t column) {
    return {&large.output.bytes[(row * 200 + column) * bytesOf(GetParam())], GetParam()};
  }
  Case large{{Array(GetParam(), {4, 50, 16}), Array(GetParam(), {16, 90})}, formula};
};

TEST_P(Sampled, AgreesWithTheWhole) {
  const Verdict verdict = large.check(kLittleWork);
  EXPECT_TRUE(verdict.passed) << verdict.message;
  EXPECT_GT(verdict.compared, 100);
  EXPECT_LT(verdict.compared, verdict.total / 4);
}

TEST_P(Sampled, IncludesTheEdges) {
  static_cast<std::byte *>(element(89, 0).data)[bytesOf(GetParam()) - 1] ^= std::byte{0x40};
  const Verdict verdict = large.check(kLittleWork);
  EXPECT_FALSE(verdict.passed);
  EXPECT_THAT(verdict.index, ElementsAre(89, 0));
}

TEST_P(Sampled, FindsPoisonAnywhere) {
  reference::poison(element(41, 97));
  EXPECT_THAT(large.check(kLittleWork).message,
              HasSubstr("[41, 97] of result 0 was never written"));
}

INSTANTIATE_TEST_SUITE_P(Types, Sampled, testing::Values(F32, I8));

TEST(Reference, EvaluatesLinearMapsIndicesAndCapturedScalars) {
  const std::string text = R"(
    func.func @f(%x: tensor<7xi32>, %w: tensor<3xi32>) -> tensor<3xi32> {
      %hundred = arith.constant 100 : i32
      %start = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
      %y = linalg.generic {
          indexing_maps = [affine_map<(k, i) -> (2 * i + k)>, affine_map<(k, i) -> (k)>,
                           affine_map<(k, i) -> (i)>],
          iterator_types = ["reduction", "parallel"]}
          ins(%x, %w : tensor<7xi32>, tensor<3xi32>) outs(%start : tensor<3xi32>) {
        ^bb0(%a: i32, %b: i32, %sum: i32):
          %i = linalg.index 1 : index
          %row = arith.index_cast %i : index to i32
          %offset = arith.muli %row, %hundred : i32
          %product = arith.muli %a, %b : i32
          %term = arith.addi %product, %offset : i32
          %next = arith.addi %sum, %term : i32
          linalg.yield %next : i32
      } -> tensor<3xi32>
      return %y : tensor<3xi32>
    })";
  const auto programs = must(frontend::loadPrograms({"f.mlir", text}));
  std::vector inputs{Array::of<int32_t>(I32, {1, 2, 3, 4, 5, 6, 7}),
                     Array::of<int32_t>(I32, {1, 0, 10})};
  Array y(I32, {3});
  must(reference::evaluate(programs[0], viewsOf(inputs), std::array{y.view()}));
  EXPECT_THAT(y.values<int32_t>(), ElementsAre(1 + 31, 2 + 53 + 300, 3 + 75 + 600));
}

TEST(Reference, RefusesArraysThatDoNotFit) {
  Case negation({floats({1, 2})}, function("negative"));
  Array wrong(F32, {3});
  EXPECT_THAT(reference::check(negation.program, viewsOf(negation.inputs), std::array{wrong.view()})
                  .error()
                  .message,
              HasSubstr("is f32 of shape (2), not f32 of shape (3)"));
}

TEST(Reference, RandomInputsDependOnTheSeedAndNotOnTheLayout) {
  Array forwards(F16, {5000});
  Array backwards = forwards;
  reference::fillRandom(forwards.view(), 7);
  reference::fillRandom({&backwards.as<_Float16>().back(), F16, backwards.shape, std::array{-1L}},
                        7);
  std::ranges::reverse(backwards.as<_Float16>());
  EXPECT_TRUE(forwards.bytes == backwards.bytes);
  const auto [least, most] = std::ranges::minmax(forwards.as<_Float16>());
  EXPECT_TRUE(least >= -1 && least < -0.99 && most > 0.99 && most < 1);
  reference::fillRandom(backwards.view(), 8);
  EXPECT_FALSE(forwards.bytes == backwards.bytes);
}

} // namespace
} // namespace tw::test
