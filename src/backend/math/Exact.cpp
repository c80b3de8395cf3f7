// The operations that have just one right answer.
#include "backend/math/Control.h"
#include "backend/math/Functions.h"

namespace tw::vector_math {
namespace {

/// The power of two at or below a positive, normal x.
Expr binadeOf(Expr x) { return floatOf(bitsOf(x) & bitsOf(x, kInfinity)); }

/// An f64 as the neighbouring f32 whose last bit is set, unless it is an f32 already. Rounding that
/// further gives what rounding the f64 would have.
Expr roundedToOdd(Expr x) {
  const Expr nearest = x.to(x.builder().getF32Type());
  const Expr back = nearest.to(x.elementType());
  const Expr bits = bitsOf(nearest);
  const Expr towardZero = select(abs(back) > abs(x), bits - 1, bits);
  return floatOf(select(back == x, bits, towardZero | 1));
}

/// From an f32. What is too large becomes infinite, or NaN in a format without infinities.
Expr toFloat8(Expr x, mlir::FloatType type) {
  constexpr int kNanCode = 0x7F;
  constexpr int kInfinityCode = 0x7C;
  const int kept = static_cast<int>(type.getFPMantissaWidth()) - 1;
  const int dropped = fractionBits(x) - kept;
  const int bias = (1 << (6 - kept)) - 1;
  const Expr size = abs(x);
  const Expr bits = bitsOf(size);
  const Expr nearestEven = bits + (((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1));
  const Expr normal = (nearestEven >> dropped) - ((127 - bias) << kept);
  // The last bit of this float is worth as much as the least subnormal number.
  const double shifter = std::ldexp(1, 1 - bias + dropped);
  const Expr subnormal = bitsOf(size + shifter) - bitsOf(x, shifter);
  const int overflow = mlir::isa<mlir::Float8E5M2Type>(type) ? kInfinityCode : kNanCode;
  const Expr finite = select(size < std::ldexp(1, 1 - bias), subnormal, minimum(normal, overflow));
  const Expr code =
      select((x != x) | (finite == kNanCode), kNanCode, finite | ((bitsOf(x) >> 24) & 0x80));
  return code.to(x.builder().getI8Type()).bitcast(type);
}

} // namespace

// Long division, with nearly a mantissa of quotient bits in each step. One step is the usual case.
Expr fmod(Expr x, Expr y) {
  const Expr divisor = abs(y);
  const double unit = std::ldexp(1, fractionBits(x));
  const Expr normal = select(divisor < leastNormal(x), divisor * unit, divisor);
  const Expr lowMantissa = normal / binadeOf(normal) * (4 / unit);
  const Expr start = select((abs(x) < kInfinity) & (divisor > 0), abs(x), kNaN);
  const auto isUnfinished = [&](const State &state) { return state[0] >= divisor; };
  const auto divideOnce = [&](const State &state) -> State {
    const Expr &rest = state[0];
    const Expr shifted = lowMantissa * binadeOf(rest);
    const Expr step = select(shifted > divisor, shifted, divisor);
    const Expr left = fma(-(rest / step).apply<mlir::math::TruncOp>(), step, rest);
    return {select(isUnfinished(state), select(left < 0, left + step, left), rest)};
  };
  return copysign(whileAny({start}, isUnfinished, divideOnce)[0], x);
}

Expr integerPower(Expr base, Expr exponent) {
  // Of the negative powers, only those of 1 and -1 are not 0.
  const Expr isNegative = exponent < 0;
  const State result = whileAny(
      {base.like(1), base, select(isNegative, exponent & 1, exponent)},
      [](const State &state) { return state[2] != 0; },
      [](const State &state) -> State {
        const auto &[product, square, rest] = std::tie(state[0], state[1], state[2]);
        return {select((rest & 1) != 0, product * square, product), square * square, rest >> 1};
      });
  return select(isNegative & (abs(base) != 1), 0, result[0]);
}

Expr fromBFloat16(Expr x) { return floatOf(bitsOf(x).to(x.builder().getI32Type()) << 16); }

// Both formats fit in an f16: e5m2 is its upper byte, and e4m3 lacks a bit of its exponent.
Expr fromFloat8(Expr x) {
  mlir::ImplicitLocOpBuilder &builder = x.builder();
  const auto widened = [&](Expr half) {
    return half.bitcast(builder.getF16Type()).to(builder.getF32Type());
  };
  const Expr bits = x.bitcast(builder.getI8Type()).to(builder.getI16Type());
  if (mlir::isa<mlir::Float8E5M2Type>(x.elementType()))
    return widened(bits << 8);
  return select((bits & 0x7F) == 0x7F, kNaN, widened((bits << 7) & ~0x4000) * 256);
}

Expr narrow(Expr x, mlir::Type element) {
  if (x.bits() == 64)
    x = roundedToOdd(x);
  else if (x.bits() == 16)
    x = x.elementType().isBF16() ? fromBFloat16(x) : x.to(x.builder().getF32Type());
  if (element.isF16())
    return x.to(element);
  if (element.isFloat(8))
    return toFloat8(x, mlir::cast<mlir::FloatType>(element));
  constexpr int kQuietBit = 1 << 22;
  const Expr bits = bitsOf(x);
  const Expr nearestEven = bits + (((bits >> 16) & 1) + 0x7FFF);
  return (select(x != x, bits | kQuietBit, nearestEven) >> 16)
      .to(x.builder().getI16Type())
      .bitcast(element);
}

} // namespace tw::vector_math
