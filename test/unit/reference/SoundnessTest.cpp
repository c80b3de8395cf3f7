// The intervals must hold compiled code's answers even at ties, poles, overflow and underflow, and
// when the operands are themselves inexact.
#include "../TestGraphs.h"
#include "reference/Reference.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace tw::test {
namespace {

using enum ElementType;
using graph::Builder;
using graph::Value;

/// Numbers whose products and sums often land on or next to something special.
Array awkwardNumbers(ElementType type, uint64_t seed) {
  static constexpr std::array kSizes{
      0.0,  0.1,    0.5,  1.0 / 3, 1.0,   2.0,  3.0,   10.0,  5.0,    1.5,      255.0,
      1e-4, M_PI_2, 1e19, 1e-20,   1e-41, 1e38, 1e155, 1e308, 1e-310, HUGE_VAL, double{NAN}};
  std::mt19937_64 engine(seed);
  std::vector numbers{Array(F64, {8000})};
  std::ranges::generate(numbers[0].as<double>(), [&] {
    const size_t choices = engine() % 4 == 0 ? kSizes.size() : 10;
    return std::copysign(kSizes[engine() % choices], engine() % 2 == 0 ? 1 : -1);
  });
  const graph::Program cast =
      programFor(numbers, [&](Builder &builder, Values x) { return builder.astype(x[0], type); });
  Array result = resultFor(cast);
  must(reference::evaluate(cast, viewsOf(numbers), std::array{result.view()}));
  return result;
}

class Soundness : public testing::TestWithParam<ElementType> {
protected:
  /// `formula` gets x0 * x1 + x2, x3 / x0 and x1.
  void expectAgreement(std::string_view what, const Formula &formula) {
    const graph::Program program = programFor(inputs, [&](Builder &builder, Values x) {
      const Value product = must(builder.elementwise("multiply", {x[0], x[1]}));
      return formula(builder, {must(builder.elementwise("add", {product, x[2]})),
                               must(builder.elementwise("divide", {x[3], x[0]})), x[1]});
    });
    Array output = resultFor(program);
    reference::poison(output.view());
    must(loadOn("cpu", program)->call(viewsOf(inputs), std::array{output.view()}));
    const auto verdict =
        must(reference::check(program, viewsOf(inputs), std::array{output.view()}));
    EXPECT_TRUE(verdict.passed) << what << ": " << verdict.message;
  }

  std::vector<Array> inputs{awkwardNumbers(GetParam(), 0), awkwardNumbers(GetParam(), 1),
                            awkwardNumbers(GetParam(), 2), awkwardNumbers(GetParam(), 3)};
};

TEST_P(Soundness, Functions) {
  for (const graph::ElementwiseFunction &function : graph::elementwiseFunctions())
    expectAgreement(function.name, [&](Builder &builder, std::vector<Value> x) {
      if (function.name.starts_with("bitwise"))
        x = {must(builder.astype(x[0], U8)), must(builder.astype(x[1], I8))};
      return builder.elementwise(function.name, std::span(x).first(function.arity));
    });
}

TEST_P(Soundness, Casts) {
  for (const ElementType type : {I8, I64, U16, U64, F16, BF16})
    expectAgreement(nameOf(type), [&](Builder &builder, Values x) {
      return builder.astype(must(builder.astype(x[0], type)), BF16);
    });
}

TEST_P(Soundness, Reductions) {
  for (const std::string_view name : graph::reductionNames())
    expectAgreement(name, [&](Builder &builder, Values x) {
      return builder.reduce(name, must(builder.reshape(x[0], {-1, 5})), {std::vector<int64_t>{1}});
    });
  expectAgreement("matmul", [](Builder &builder, Values x) {
    return builder.matmul(must(builder.reshape(x[0], {-1, 2, 4})),
                          must(builder.reshape(x[1], {-1, 4, 2})));
  });
}

INSTANTIATE_TEST_SUITE_P(Types, Soundness, testing::Values(F16, F32, F64),
                         [](const auto &info) { return std::string(nameOf(info.param)); });

} // namespace
} // namespace tw::test
