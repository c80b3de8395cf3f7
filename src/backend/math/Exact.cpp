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

Expr narrow(Expr x, mlir::Type element) {
  if (x.bits() == 64)
    x = roundedToOdd(x);
  if (element.isF16())
    return x.to(element);
  constexpr int kQuietBit = 1 << 22;
  const Expr bits = bitsOf(x);
  const Expr nearestEven = bits + (((bits >> 16) & 1) + 0x7FFF);
  return (select(x != x, bits | kQuietBit, nearestEven) >> 16)
      .to(x.builder().getI16Type())
      .bitcast(element);
}

} // namespace tw::vector_math
