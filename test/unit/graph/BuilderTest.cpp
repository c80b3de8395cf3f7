// Expected types and values are NumPy's, except where docs/numerics.md says otherwise.
#include "../TestGraphs.h"
#include "reference/Reference.h"

#include <gmock/gmock.h>

#include <cmath>

namespace tw::test {
namespace {

using enum ElementType;
using graph::Builder;
using graph::Value;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using Axes = std::vector<int64_t>;

template <typename T>
std::vector<T> evaluated(std::vector<Array> inputs, const Formula &formula) {
  const graph::Program program = programFor(inputs, formula);
  Array result = resultFor(program);
  must(reference::evaluate(program, viewsOf(inputs), std::array{result.view()}));
  return result.values<T>();
}

Formula reduction(std::string_view name, const graph::ReduceOptions &options = {}) {
  return [=](Builder &builder, Values x) { return builder.reduce(name, x[0], options); };
}

class BuilderTest : public testing::Test {
protected:
  Value array(Shape shape, ElementType type = F32) {
    return must(builder.argument({.type = type, .shape = std::move(shape)}));
  }
  Value scalar(ElementType type) { return array({}, type); }
  ElementType typeOf(std::string_view name, std::initializer_list<Value> operands) {
    return must(builder.elementwise(name, operands)).type();
  }
  std::string shapeOf(Result<Value> value) {
    return formatShape(must(std::move(value)).shape(), builder.symbolNames());
  }
  static std::string errorOf(const Result<Value> &value) {
    return value ? "no error" : value.error().str();
  }
  std::vector<std::string> constraints() {
    const graph::Program program = must(std::move(builder).finish());
    std::vector<std::string> texts;
    texts.reserve(program.signature.constraints.size());
    for (const Guard &guard : program.signature.constraints)
      texts.push_back(guard.str(program.signature.symbols));
    return texts;
  }

  Builder builder{"test"};
};

TEST_F(BuilderTest, PromotesArrays) {
  for (const auto [a, b, common] : {std::array{I8, I32, I32},
                                    {U8, I8, I16},
                                    {U32, I16, I64},
                                    {U8, I64, I64},
                                    {U8, U64, U64},
                                    {Bool, U8, U8},
                                    {F16, BF16, F32},
                                    {F16, F64, F64},
                                    {I64, F16, F16}}) {
    EXPECT_EQ(typeOf("add", {scalar(a), scalar(b)}), common);
    EXPECT_EQ(typeOf("add", {scalar(b), scalar(a)}), common);
  }
  EXPECT_THAT(errorOf(builder.elementwise("add", {scalar(U64), scalar(I8)})),
              HasSubstr("no integer type holds both u64 and i8"));
}

TEST_F(BuilderTest, ScalarsAreWeak) {
  const Value runTime = must(builder.argument({.isScalar = true}));
  const Value doubled = must(builder.elementwise("multiply", {runTime, builder.literalInteger(2)}));
  EXPECT_EQ(typeOf("add", {scalar(F16), doubled}), F16);
  EXPECT_EQ(typeOf("add", {scalar(I8), builder.literalInteger(-128)}), I8);
  EXPECT_EQ(typeOf("add", {scalar(I8), builder.literalFloat(1)}), F64);
  EXPECT_EQ(typeOf("add", {scalar(Bool), builder.literalInteger(1)}), I64);
  EXPECT_EQ(typeOf("add", {scalar(F16), must(builder.astype(runTime, F32))}), F32);
  EXPECT_THAT(errorOf(builder.elementwise("add", {scalar(U8), builder.literalInteger(-1)})),
              HasSubstr("the integer -1 does not fit in u8"));
}

TEST_F(BuilderTest, FunctionsChooseTheirTypes) {
  EXPECT_EQ(typeOf("divide", {scalar(I8), builder.literalInteger(300)}), F64);
  EXPECT_EQ(typeOf("exp", {scalar(I16)}), F32);
  EXPECT_EQ(typeOf("floor", {scalar(I16)}), I16);
  EXPECT_EQ(typeOf("less", {scalar(U8), builder.literalInteger(300)}), Bool);
  EXPECT_EQ(typeOf("where", {scalar(F64), scalar(F16), builder.literalFloat(0)}), F16);
  EXPECT_EQ(must(builder.reduce("sum", array({2}, U8))).type(), U64);
  EXPECT_EQ(must(builder.reduce("mean", array({2}, I32))).type(), F64);
  EXPECT_THAT(errorOf(builder.elementwise("negative", {scalar(Bool)})), HasSubstr("for bool"));
  EXPECT_THAT(errorOf(builder.elementwise("bitwise_invert", {scalar(F32)})), HasSubstr("for f32"));
  EXPECT_THAT(errorOf(builder.elementwise("pow", {scalar(I8), builder.literalInteger(-1)})),
              HasSubstr("negative power"));
}

TEST_F(BuilderTest, InfersShapes) {
  const SizeExpr n = builder.symbol("n");
  const Value x = array({n, 1, 6});
  EXPECT_EQ(shapeOf(builder.elementwise("add", {x, array({0, 1})})), "(n, 0, 6)");
  EXPECT_EQ(shapeOf(builder.permute(x, Axes{-1, 0, 1})), "(6, n, 1)");
  EXPECT_EQ(shapeOf(builder.reshape(x, {-1, 2})), "(3*n, 2)");
  EXPECT_EQ(shapeOf(builder.broadcastTo(x, {2, n, 5, 6})), "(2, n, 5, 6)");
  EXPECT_EQ(shapeOf(builder.reduce("sum", x, {Axes{0, -1}, true})), "(1, 1, 1)");
  EXPECT_EQ(shapeOf(builder.matmul(x, array({4, 1, 6, 2}))), "(4, n, 1, 2)");
  EXPECT_EQ(shapeOf(builder.matmul(x, array({6}))), "(n, 1)");
  EXPECT_EQ(shapeOf(builder.matmul(array({1}), x)), "(n, 6)");
  EXPECT_EQ(shapeOf(builder.matmul(array({6}), array({6}))), "()");
  EXPECT_THAT(constraints(), ElementsAre());
}

TEST_F(BuilderTest, ShapeErrorsNameThePlaceAndTheSymbols) {
  const Value x = array({builder.symbol("batch"), 3});
  builder.setLocation({"model.py", 7, 9});
  EXPECT_EQ(errorOf(builder.matmul(x, array({4, 5}))),
            "model.py:7:9: error: matmul cannot multiply the shapes (batch, 3) and (4, 5): the "
            "inner sizes 3 and 4 differ");
  EXPECT_THAT(errorOf(builder.elementwise("add", {x, array({7, 2})})),
              HasSubstr("(batch, 3) and (7, 2): the sizes 3 and 2 differ"));
  EXPECT_THAT(errorOf(builder.reshape(x, {2, 2})), HasSubstr("3*batch and 4 elements"));
  EXPECT_THAT(errorOf(builder.reshape(x, {-1, -1})), HasSubstr("only one size"));
  EXPECT_THAT(errorOf(builder.reshape(x, {-1, 0})), HasSubstr("a size of 0"));
  EXPECT_THAT(errorOf(builder.reshape(array({7}), {-1, 2})), HasSubstr("not a multiple of 2"));
  EXPECT_THAT(errorOf(builder.broadcastTo(x, {3})), HasSubstr("cannot broadcast"));
  EXPECT_THAT(errorOf(builder.permute(x, Axes{0, -2})), HasSubstr("axis 0 is repeated"));
  EXPECT_THAT(errorOf(builder.reduce("sum", x, {Axes{2}})), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(errorOf(builder.reduce("max", array({2, 0}))), HasSubstr("empty axis 1"));
  EXPECT_THAT(errorOf(builder.full({1LL << 40, 1LL << 40}, builder.literalFloat(0))),
              HasSubstr("too many elements"));
  EXPECT_THAT(constraints(), ElementsAre()) << "a failed call must leave nothing behind";
}

TEST_F(BuilderTest, SizesThatMustAgreeAreUnified) {
  const SizeExpr n = builder.symbol("n");
  const SizeExpr m = builder.symbol("m");
  const Value x = array({n});
  const Value y = array({m});
  must(builder.result(must(builder.elementwise("exp", {y}))));
  EXPECT_EQ(shapeOf(builder.elementwise("add", {x, y})), "(n)");
  EXPECT_EQ(shapeOf(builder.reshape(y, {n, 1})), "(n, 1)");
  const graph::Program program = must(std::move(builder).finish());
  EXPECT_THAT(program.signature.constraints, ElementsAre(Guard{Guard::Kind::Equal, n, m}));
  EXPECT_EQ(program.signature.results[0].shape, Shape{n});
  EXPECT_THAT(program.str(), testing::Not(HasSubstr("s1")));
}

TEST_F(BuilderTest, WhatASymbolLeavesOpenBecomesAConstraint) {
  const Value x = array({builder.symbol("n")});
  const Value y = array({builder.symbol("m")});
  must(builder.reduce("max", x));
  must(builder.reshape(x, {-1, 4}));
  must(builder.elementwise("add", {y, array({5})}));
  EXPECT_THAT(errorOf(builder.elementwise("add", {y, array({6})})), HasSubstr("differ"));
  EXPECT_THAT(constraints(), ElementsAre("1 <= n", "n is a multiple of 4", "m == 5"));
}

TEST_F(BuilderTest, RefusesASymbolWithNoValue) {
  array({builder.symbol("n") * 2});
  EXPECT_THAT(std::move(builder).finish().error().message, HasSubstr("the size 'n'"));
}

TEST(BuilderValues, IntegerDivisionFloors) {
  const std::vector inputs{Array::of<int8_t>(I8, {7, -7, 7, -7, 5, -128}),
                           Array::of<int8_t>(I8, {2, 2, -2, -2, 0, -1})};
  EXPECT_THAT(evaluated<int8_t>(inputs, function("floor_divide")),
              ElementsAre(3, -4, -4, 3, 0, -128));
  EXPECT_THAT(evaluated<int8_t>(inputs, function("remainder")), ElementsAre(1, 1, -1, -1, 0, 0));
}

TEST(BuilderValues, FloatDivisionFloors) {
  const std::vector inputs{Array::of<double>(F64, {1, -7.5, -1, 1, INFINITY}),
                           Array::of<double>(F64, {0.1, 2, INFINITY, 0, 2})};
  EXPECT_THAT(evaluated<double>(inputs, function("floor_divide")),
              ElementsAre(9, -4, -1, INFINITY, IsNan()));
  EXPECT_THAT(evaluated<double>(inputs, function("remainder")),
              ElementsAre(0.09999999999999995, 0.5, INFINITY, IsNan(), IsNan()));
}

TEST(BuilderValues, UnsignedIntegersAreReadAsSuch) {
  const std::vector inputs{Array::of<uint8_t>(U8, {200, 3}), Array::of<uint8_t>(U8, {7, 201})};
  EXPECT_THAT(evaluated<uint8_t>(inputs, function("maximum")), ElementsAre(200, 201));
  EXPECT_THAT(evaluated<uint8_t>(inputs, function("less")), ElementsAre(0, 1));
  EXPECT_THAT(evaluated<uint8_t>(inputs, function("floor_divide")), ElementsAre(28, 0));
  EXPECT_THAT(evaluated<uint8_t>(inputs, function("pow")), ElementsAre(0, 227));
  EXPECT_THAT(evaluated<uint8_t>(inputs, function("bitwise_right_shift")), ElementsAre(1, 0));
  EXPECT_THAT(evaluated<uint64_t>(inputs, reduction("sum")), ElementsAre(203));
  EXPECT_THAT(evaluated<uint8_t>(inputs, reduction("min")), ElementsAre(3));
}

TEST(BuilderValues, LiteralsKeepAllTheirBits) {
  const auto addLargest = [](Builder &builder, Values x) {
    return builder.elementwise("add", {x[0], builder.literalUnsigned(UINT64_MAX - 2)});
  };
  EXPECT_THAT(evaluated<uint64_t>({Array::of<uint64_t>(U64, {1})}, addLargest),
              ElementsAre(UINT64_MAX - 1));
}

TEST(BuilderValues, MatmulBroadcastsItsBatches) {
  const std::vector inputs{Array::of<int32_t>(I32, {1, 2, 3, 4}, {2, 1, 1, 2}),
                           Array::of<int8_t>(I8, {1, 0, 0, 1, 1, -1}, {3, 2, 1})};
  EXPECT_THAT(evaluated<int32_t>(inputs, [](Builder &b, Values x) { return b.matmul(x[0], x[1]); }),
              ElementsAre(1, 2, -1, 3, 4, -1));
}

TEST(BuilderValues, Reductions) {
  const std::vector inputs{Array::of<float>(F32, {-1, -2, -3, 0, NAN, 5}, {2, 3})};
  EXPECT_THAT(evaluated<float>(inputs, reduction("max", {Axes{1}})), ElementsAre(-1, IsNan()));
  EXPECT_THAT(evaluated<float>(inputs, reduction("prod", {Axes{0}})), ElementsAre(0, IsNan(), -15));
  EXPECT_THAT(evaluated<float>(inputs, reduction("mean", {Axes{0}})),
              ElementsAre(-0.5, IsNan(), 1));
  EXPECT_THAT(evaluated<uint8_t>(inputs, reduction("all", {Axes{0}})), ElementsAre(0, 1, 1));
  EXPECT_THAT(evaluated<float>({Array(F32, {2, 0})}, reduction("sum", {Axes{1}})),
              ElementsAre(0, 0));
  EXPECT_THAT(evaluated<float>({Array(F32, {0})}, reduction("mean")), ElementsAre(IsNan()));
}

TEST(BuilderValues, ConstantsAreBorrowedAtAnyAlignmentUnlessTheyAreSmall) {
  for (const int64_t count : {3, 3000}) {
    const auto bytes = std::make_shared<std::vector<uint8_t>>(2 * count + 1, 1);
    const auto elements = evaluated<int16_t>({}, [&](Builder &builder, Values) {
      const auto borrowed = builder.constant({bytes->data() + 1, I16, Axes{count}, Axes{1}}, bytes);
      EXPECT_EQ(bytes.use_count(), count == 3 ? 1 : 2);
      return borrowed;
    });
    EXPECT_EQ(elements, std::vector<int16_t>(count, 0x0101));
    EXPECT_EQ(bytes.use_count(), 1);
  }
}

TEST(BuilderValues, ConstantsTakeAnyLayoutAndSize) {
  for (const int64_t columns : {3, 3000}) {
    Array data(I16, {2, columns});
    std::ranges::generate(data.as<int16_t>(), [next = 0]() mutable { return next++; });
    const auto transposed = evaluated<int16_t>({}, [&](Builder &builder, Values) {
      return builder.constant({data.bytes.data(), I16, Axes{columns, 2}, Axes{1, columns}});
    });
    EXPECT_THAT(std::vector(transposed.end() - 3, transposed.end()),
                ElementsAre(2 * columns - 2, columns - 1, 2 * columns - 1));
  }
  const auto rounded = [](Builder &builder, Values) {
    return builder.constant(std::array{1.0, -0.1}, {2}, BF16);
  };
  EXPECT_THAT(evaluated<uint16_t>({}, rounded), ElementsAre(0x3F80, 0xBDCD));
}

} // namespace
} // namespace tw::test
