#include "graph/builder/Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <limits>
#include <numbers>

using namespace mlir;

namespace tw::graph {
namespace {

using Elements = Function::Elements;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename Op>
Expr unary(Elements x) {
  return x[0].apply<Op>();
}

template <typename Op>
Expr rounding(Elements x) {
  return x[0].isFloat() ? x[0].apply<Op>() : x[0];
}

/// Where C's division, which leaves `remainder`, rounded up and Python's rounds down.
Expr roundedUp(Expr remainder, Expr divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

Expr remainder(Elements x) {
  const Expr rest = x[0] % x[1];
  if (rest.isUnsigned())
    return rest;
  const Expr floored = select(roundedUp(rest, x[1]), rest + x[1], rest);
  return rest.isFloat() ? copysign(floored, x[1]) : floored;
}

Expr floorDivide(Elements x) {
  const Expr quotient = x[0] / x[1];
  if (quotient.isUnsigned())
    return quotient;
  const Expr rest = x[0] % x[1];
  if (!quotient.isFloat())
    return select(roundedUp(rest, x[1]), quotient - 1, quotient);
  // floor(1 / 0.1) is 10, but 0.1 goes into 1 only 9 times: start from the exact remainder.
  const Expr truncated = ((x[0] - rest) / x[1]).apply<math::RoundEvenOp>();
  const Expr floored = select(roundedUp(rest, x[1]), truncated - 1, truncated);
  return select(x[1] == 0, quotient, copysign(floored, quotient));
}

bool isConstant(Expr x, int number) {
  APFloat real(0.0);
  APInt integer;
  return (matchPattern(x.value(), m_ConstantFloat(&real)) && real.isExactlyValue(number)) ||
         (matchPattern(x.value(), m_ConstantInt(&integer)) && integer == number);
}

Expr power(Elements x) {
  const Expr &base = x[0];
  const Expr &exponent = x[1];
  if (isConstant(exponent, 2))
    return base * base;
  if (isConstant(exponent, 3))
    return base * base * base;
  if (base.isFloat())
    return base.apply<math::PowFOp>(exponent);
  if (!base.isUnsigned())
    return base.apply<math::IPowIOp>(exponent);
  // ipowi would read an exponent with its top bit set as negative.
  return (base * base).apply<math::IPowIOp>(exponent >> 1) * select((exponent & 1) == 1, base, 1);
}

Expr sign(Elements x) {
  if (x[0].isUnsigned())
    return minimum(x[0], 1);
  const Expr zeroOrNaN = select(x[0] == 0, 0, x[0]);
  return select(x[0] > 0, 1, select(x[0] < 0, -1, zeroOrNaN));
}

/// For a formula whose constants would be too coarse in f16 or bf16, or out of their range.
Expr atLeastF32(Expr x) { return x.bits() < 32 ? x.to(x.builder().getF32Type()) : x; }

Expr gelu(Elements x) {
  const Expr wide = atLeastF32(x[0]);
  const Expr erf = (wide * (std::numbers::sqrt2 / 2)).apply<math::ErfOp>();
  return (fma(erf, 0.5, 0.5) * wide).to(x[0].elementType());
}

/// Sides whose squares would overflow or underflow are scaled by a power of two first.
Expr hypot(Elements x) {
  const Expr a = abs(atLeastF32(x[0]));
  const Expr b = abs(atLeastF32(x[1]));
  const double limit = a.bits() == 32 ? 0x1p50 : 0x1p400;
  const double step = a.bits() == 32 ? 0x1p90 : 0x1p720;
  const Expr isHuge = a + b > limit;
  const Expr isTiny = a + b < 1 / limit;
  const auto scaleBy = [&](double ifTiny) {
    return select(isHuge, 1 / ifTiny, select(isTiny, a.like(ifTiny), 1));
  };
  const Expr scale = scaleBy(step);
  const Expr first = a * scale;
  const Expr second = b * scale;
  const Expr length = (first * first + second * second).apply<math::SqrtOp>() * scaleBy(1 / step);
  return select((a == kInfinity) | (b == kInfinity), kInfinity, length).to(x[0].elementType());
}

Expr logAddExp(Elements x) {
  const Expr gap = select(x[0] == x[1], 0, abs(x[0] - x[1])); // equal infinities have none
  return maximum(x[0], x[1]) + (-gap).apply<math::ExpOp>().apply<math::Log1pOp>();
}

/// Floats of one sign are in the order of their bits.
Expr nextAfter(Elements x) {
  const Type type = x[0].elementType();
  const Type integer = x[0].builder().getIntegerType(x[0].bits());
  const Expr &from = x[0];
  const Expr &to = x[1];
  const Expr bits = from.bitcast(integer);
  const Expr neighbour = select((from < to) == (from > 0), bits + 1, bits - 1).bitcast(type);
  const Expr next = select(from == 0, copysign(bits.like(1).bitcast(type), to), neighbour);
  return select((from < to) | (from > to), next, select(from == from, to, from));
}

using enum Domain;
constexpr bool kGivesBool = true;

constexpr Function kTable[]{
    {"add", 2, Any, [](Elements x) { return x[0] + x[1]; }},
    {"subtract", 2, Number, [](Elements x) { return x[0] - x[1]; }},
    {"multiply", 2, Any, [](Elements x) { return x[0] * x[1]; }},
    {"divide", 2, Quotient, [](Elements x) { return x[0] / x[1]; }},
    {"floor_divide", 2, Arithmetic, floorDivide},
    {"remainder", 2, Arithmetic, remainder},
    {"pow", 2, Arithmetic, power},
    {"maximum", 2, Any, [](Elements x) { return maximum(x[0], x[1]); }},
    {"minimum", 2, Any, [](Elements x) { return minimum(x[0], x[1]); }},
    {"copysign", 2, Float, [](Elements x) { return copysign(x[0], x[1]); }},
    {"nextafter", 2, Float, nextAfter},

    {"abs", 1, Any, [](Elements x) { return abs(x[0]); }},
    {"negative", 1, Number, [](Elements x) { return -x[0]; }},
    {"positive", 1, Number, [](Elements x) { return x[0]; }},
    {"real", 1, Number, [](Elements x) { return x[0]; }},
    {"imag", 1, Number, [](Elements x) { return x[0].like(0); }},
    {"conj", 1, Number, [](Elements x) { return x[0]; }},
    {"sign", 1, Number, sign},
    {"square", 1, Arithmetic, [](Elements x) { return x[0] * x[0]; }},
    {"reciprocal", 1, Quotient, [](Elements x) { return 1 / x[0]; }},
    {"floor", 1, Any, rounding<math::FloorOp>},
    {"ceil", 1, Any, rounding<math::CeilOp>},
    {"trunc", 1, Any, rounding<math::TruncOp>},
    {"round", 1, Any, rounding<math::RoundEvenOp>},

    {"sqrt", 1, Float, unary<math::SqrtOp>},
    {"rsqrt", 1, Float, unary<math::RsqrtOp>},
    {"cbrt", 1, Float, unary<math::CbrtOp>},
    {"hypot", 2, Float, hypot},
    {"exp", 1, Float, unary<math::ExpOp>},
    {"exp2", 1, Float, unary<math::Exp2Op>},
    {"expm1", 1, Float, unary<math::ExpM1Op>},
    {"log", 1, Float, unary<math::LogOp>},
    {"log2", 1, Float, unary<math::Log2Op>},
    {"log10", 1, Float, unary<math::Log10Op>},
    {"log1p", 1, Float, unary<math::Log1pOp>},
    {"logaddexp", 2, Float, logAddExp},
    {"sinh", 1, Float, unary<math::SinhOp>},
    {"cosh", 1, Float, unary<math::CoshOp>},
    {"tanh", 1, Float, unary<math::TanhOp>},
    {"asinh", 1, Float, unary<math::AsinhOp>},
    {"acosh", 1, Float, unary<math::AcoshOp>},
    {"atanh", 1, Float, unary<math::AtanhOp>},
    {"erf", 1, Float, unary<math::ErfOp>},
    {"erfc", 1, Float, unary<math::ErfcOp>},
    {"sin", 1, Float, unary<math::SinOp>},
    {"cos", 1, Float, unary<math::CosOp>},
    {"tan", 1, Float, unary<math::TanOp>},
    {"asin", 1, Float, unary<math::AsinOp>},
    {"acos", 1, Float, unary<math::AcosOp>},
    {"atan", 1, Float, unary<math::AtanOp>},
    {"atan2", 2, Float, [](Elements x) { return x[0].apply<math::Atan2Op>(x[1]); }},

    {"equal", 2, Comparison, [](Elements x) { return x[0] == x[1]; }, kGivesBool},
    {"not_equal", 2, Comparison, [](Elements x) { return x[0] != x[1]; }, kGivesBool},
    {"less", 2, Comparison, [](Elements x) { return x[0] < x[1]; }, kGivesBool},
    {"less_equal", 2, Comparison, [](Elements x) { return x[0] <= x[1]; }, kGivesBool},
    {"greater", 2, Comparison, [](Elements x) { return x[0] > x[1]; }, kGivesBool},
    {"greater_equal", 2, Comparison, [](Elements x) { return x[0] >= x[1]; }, kGivesBool},
    {"isnan", 1, Any, [](Elements x) { return x[0] != x[0]; }, kGivesBool},
    {"isinf", 1, Float, [](Elements x) { return abs(x[0]) == kInfinity; }, kGivesBool},
    {"isfinite", 1, Float, [](Elements x) { return abs(x[0]) < kInfinity; }, kGivesBool},
    {"signbit", 1, Float, [](Elements x) { return copysign(1, x[0]) < 0; }, kGivesBool},
    {"where", 3, Choice, [](Elements x) { return select(x[0], x[1], x[2]); }},

    {"logical_and", 2, Truth, [](Elements x) { return x[0] & x[1]; }},
    {"logical_or", 2, Truth, [](Elements x) { return x[0] | x[1]; }},
    {"logical_xor", 2, Truth, [](Elements x) { return x[0] ^ x[1]; }},
    {"logical_not", 1, Truth, [](Elements x) { return ~x[0]; }},
    {"bitwise_and", 2, Bits, [](Elements x) { return x[0] & x[1]; }},
    {"bitwise_or", 2, Bits, [](Elements x) { return x[0] | x[1]; }},
    {"bitwise_xor", 2, Bits, [](Elements x) { return x[0] ^ x[1]; }},
    {"bitwise_invert", 1, Bits, [](Elements x) { return ~x[0]; }},
    {"bitwise_left_shift", 2, Shift, [](Elements x) { return x[0] << x[1]; }},
    {"bitwise_right_shift", 2, Shift, [](Elements x) { return x[0] >> x[1]; }},
};

} // namespace

std::span<const Function> functionTable() { return kTable; }
const Function kGelu{"gelu", 1, Float, gelu};

} // namespace tw::graph
