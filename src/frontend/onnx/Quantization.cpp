// Quantized tensors, their products, and codes packed into words.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "frontend/onnx/Windows.h"
#include "graph/builder/Types.h"

#include <bit>

namespace tw::frontend::onnx {
namespace {

/// A scale or a zero point in f32. A vector of them is followed by `trailing` dimensions.
Term parameter(const Node &node, size_t index, int64_t trailing) {
  const Term given = term(node, index).to(ElementType::F32);
  if (elementCount(node.shape(index)) == 1)
    return given.reshape({});
  return node.tensor(index).rank() == 1 ? asLine(given, trailing) : given;
}

/// A scale or a zero point for each element of the first input: by tensor, axis or block.
Result<Value> perElement(const Node &node, size_t index) {
  if (elementCount(node.shape(index)) == 1)
    return parameter(node, index, 0);
  TW_TRY(const int64_t axis, axisAttribute(node, node.tensor(0).rank() == 1 ? 0 : 1));
  const int64_t block = node.attribute("block_size", 0);
  if (block == 0)
    return parameter(node, index, node.tensor(0).rank() - axis - 1);
  return parameter(node, index, 0)
      .then(&Builder::repeat, {block}, axis)
      .slice(axis, {.stop = node.shape(0)[axis]});
}

/// Conversion to an integer type saturates.
Term quantized(const Term &scaled, const Result<Value> &zeroPoint, ElementType type) {
  return (scaled.apply("round") + zeroPoint).to(type);
}

Status quantizeLinear(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(
      const ElementType type,
      typeAttribute(node, "output_dtype", node.has(2) ? node.tensor(2).type() : ElementType::U8));
  const ElementType ofScale = node.tensor(1).type();
  TW_TRY(const ElementType precision,
         typeAttribute(node, "precision", isFloat(ofScale) ? ofScale : ElementType::F32));
  const Term scaled = (wide(node, 0) / perElement(node, 1)).to(precision).to(ElementType::F32);
  const Result<Value> zeroPoint = node.has(2) ? perElement(node, 2) : builder.literalInteger(0);
  if (!isFloat(type))
    return node.give(quantized(scaled, zeroPoint, type));
  const Term shifted = scaled + zeroPoint;
  const double largest = type == ElementType::F8E4M3 ? 448 : 57344;
  return node.give(
      (node.flag("saturate", true) ? clamp(shifted, -largest, largest) : shifted).to(type));
}

Status dequantizeLinear(Node &node) {
  TW_TRY(const ElementType type, typeAttribute(node, "output_dtype", node.tensor(1).type()));
  const Term x = term(node, 0).to(ElementType::F32);
  return node.give(((node.has(2) ? x - perElement(node, 2) : x) * perElement(node, 1)).to(type));
}

Status dynamicQuantizeLinear(Node &node) {
  const Term x = term(node, 0);
  const Term lowest = x.reduce("min", {.allowEmpty = true}).apply("minimum", 0);
  const Term range = x.reduce("max", {.allowEmpty = true}).apply("maximum", 0) - lowest;
  const Term scale = range.apply("equal", 0).apply("where", 1, range / 255);
  const Term zeroPoint = (lowest.apply("negative") / scale).apply("round").to(ElementType::U8);
  TW_CHECK(node.give(quantized(x / scale, zeroPoint, ElementType::U8)));
  TW_CHECK(node.give(scale));
  return node.give(zeroPoint);
}

/// An input less its zero point, if that is there. 8 bits less 8 bits fit in 16.
Term centered(const Node &node, size_t index, size_t zeroPoint, int64_t trailing) {
  if (!node.has(zeroPoint))
    return term(node, index);
  return term(node, index).to(ElementType::I16) -
         parameter(node, zeroPoint, trailing).to(ElementType::I16);
}

/// Where the factors of a quantized product and their zero points are among the inputs.
struct Factors {
  size_t left, leftZero, right, rightZero;
};
constexpr Factors kOfInteger{0, 2, 1, 3};
constexpr Factors kOfQLinear{0, 2, 3, 5};

Term integerProduct(const Node &node, const Factors &at) {
  return centered(node, at.left, at.leftZero, 1)
      .then(&Builder::matmul, centered(node, at.right, at.rightZero, 0), ElementType::I32);
}

Result<Value> integerConvolution(const Node &node, const Factors &at, std::optional<Value> bias) {
  TW_TRY(const Shape image, shapeOfRank(node, at.left, 3, /*orMore=*/true));
  TW_TRY(const graph::WindowOptions options, windowOptionsOf(node, image.size() - 2));
  const Term weights = centered(node, at.right, at.rightZero, std::ssize(image) - 1);
  return centered(node, at.left, at.leftZero, 0)
      .then(&Builder::convolution, weights, bias, node.attribute("group", 1), options,
            ElementType::I32);
}

/// Takes the sums of QLinearMatMul or QLinearConv to the result's scale.
Status requantize(Node &node, const Result<Value> &sums, int64_t afterLeft, int64_t afterRight) {
  const Term scale = parameter(node, 1, afterLeft) * parameter(node, 4, afterRight) /
                     parameter(node, 6, afterLeft);
  return node.give(quantized(scale * sums, parameter(node, 7, afterLeft), node.tensor(7).type()));
}

Status quantizedConvolution(Node &node) {
  TW_TRY(const Value sums, integerConvolution(node, kOfQLinear, node.optionalInput(8)));
  return requantize(node, sums, 0, sums.rank() - 2);
}

/// Pack writes `digits` codes as one number in base `radix`, and that in `bits` bits.
struct Packing {
  int64_t axis;
  int64_t radix;
  int64_t digits;
  int64_t bits;
};

Result<Packing> packingOf(const Node &node) {
  TW_TRY(const int64_t axis, axisAttribute(node, -1));
  if (const int64_t bits = node.attribute("bits", 0); bits >= 1 && bits <= 8)
    return Packing{axis, int64_t{1} << bits, 1, bits};
  TW_TRY(const int64_t radix, positiveAttribute(node, "radix"));
  TW_TRY(const int64_t digits, positiveAttribute(node, "group_size"));
  int64_t count = 1;
  for (int64_t digit = 0; digit < digits; ++digit)
    if (radix < 2 || __builtin_mul_overflow(count, radix, &count))
      return fail(ErrorKind::Input, "{} cannot have groups of {} codes in base {}", node.type(),
                  digits, radix);
  return Packing{axis, radix, digits, static_cast<int64_t>(std::bit_width<uint64_t>(count - 1))};
}

Term placeValues(Builder &builder, int64_t radix, int64_t digits) {
  Shape values{1};
  while (std::ssize(values) < digits)
    values.push_back(values.back() * radix);
  return {builder, Tensor::ofSizes(ElementType::I64, {digits}, values).valueIn(builder)};
}

/// Each run of `digits` along the last axis as one number. The first is the least significant.
Result<Value> joinDigits(Builder &builder, Value x, int64_t radix, int64_t digits) {
  Shape shape = x.shape();
  const SizeExpr count = std::exchange(shape.back(), ceilDiv(shape.back(), SizeExpr(digits)));
  const Term whole =
      padAlong({builder, x}, -1, {0, shape.back() * digits - count}, builder.literalInteger(0));
  shape.emplace_back(digits);
  return (whole.reshape(shape) * placeValues(builder, radix, digits)).reduce("sum", {Axes{-1}});
}

Result<Value> splitDigits(Builder &builder, Value x, int64_t radix, int64_t digits) {
  Shape shape = x.shape();
  shape.back() = shape.back() * digits;
  return Term(builder, x)
      .expandDims({-1})
      .apply("floor_divide", placeValues(builder, radix, digits))
      .apply("remainder", radix)
      .reshape(shape);
}

Status pack(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const Packing packing, packingOf(node));
  TW_TRY(const ElementType word, typeAttribute(node, "output_type", ElementType::U8));
  TW_TRY(const Value codes, builder.moveAxes(node.input(0), {packing.axis}, {-1}));
  TW_TRY(const Value groups, joinDigits(builder, codes, packing.radix, packing.digits));
  TW_TRY(const Value bits, splitDigits(builder, groups, 2, packing.bits));
  const Term words(builder, joinDigits(builder, bits, 2, 8 * bytesOf(word)));
  return node.give(words.to(word).then(&Builder::moveAxes, {-1}, {packing.axis}));
}

Status unpack(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const Packing packing, packingOf(node));
  TW_TRY(const SizeExpr count, node.size(1));
  TW_TRY(const Value words, builder.moveAxes(node.input(0), {packing.axis}, {-1}));
  TW_TRY(const Value bits, splitDigits(builder, words, 2, 8 * bytesOf(words.type())));
  TW_TRY(const Value groups, joinDigits(builder, bits, 2, packing.bits));
  TW_TRY(const Value codes, splitDigits(builder, groups, packing.radix, packing.digits));
  TW_CHECK(builder.require({Guard::Kind::AtMost, count, codes.shape().back()}));
  return node.give(Term(builder, codes)
                       .slice(-1, {.stop = count})
                       .to(ElementType::U8)
                       .then(&Builder::moveAxes, {-1}, {packing.axis}));
}

} // namespace

Operators quantizationOperators() {
  return {
      {"ConvInteger",
       [](Node &node) { return node.give(integerConvolution(node, kOfInteger, {})); }, 2},
      {"DequantizeLinear", dequantizeLinear, 2},
      {"DynamicQuantizeLinear", dynamicQuantizeLinear},
      {"MatMulInteger", [](Node &node) { return node.give(integerProduct(node, kOfInteger)); }, 2},
      {"Pack", pack},
      {"QLinearConv", quantizedConvolution, 8},
      {"QLinearMatMul",
       [](Node &node) { return requantize(node, integerProduct(node, kOfQLinear), 1, 0); }, 8},
      {"QuantizeLinear", quantizeLinear, 2},
      {"Unpack", unpack, 2}};
}

} // namespace tw::frontend::onnx
