// exp and the functions that are built on it. Each writes x as n ln 2 + r, with a whole n and
// |r| <= ln 2 / 2, so that exp(x) = 2^n exp(r). None of them branches.
#include "backend/math/Coefficients.h"
#include "backend/math/Functions.h"

#include <numbers>

namespace tw::vector_math {
namespace {

/// The nearest integer to x * factor.
struct Whole {
  Expr n;
  /// Has n + bias in its low bits.
  Expr biased;

  static Whole nearest(Expr x, double factor, int bias) {
    const double shifter = integerShifter(x) + bias;
    const Expr sum = fma(x, factor, shifter);
    return {sum - shifter, bitsOf(sum)};
  }
};

Expr withExponentField(Expr field) { return floatOf(field << fractionBits(field)); }

/// x - n ln 2
Expr reduced(Expr x, Expr n) {
  const Numbers ln2 = perType(x, kLn2F32, kLn2F64);
  return fma(n, -ln2[1], fma(n, -ln2[0], x));
}

/// x * 2^n, where n has twice the bias. Two factors reach both overflow and the subnormals.
Expr scaled(Expr x, const Whole &power) {
  const Expr half = power.biased >> 1;
  return x * withExponentField(half) * withExponentField(power.biased - half);
}

/// To a range beyond which exp is 0 or infinite.
Expr clampedForExp(Expr x) {
  return atLeast(atMost(x, perType<double>(x, 89, 710)), perType<double>(x, -104, -746));
}

Expr expNearZero(Expr r) { return fma(polynomial(r, perType(r, kExpF32, kExpF64)), r, 1); }

/// expm1(x) * 2^-shrink, for an x whose n - shrink is the exponent of a normal number.
Expr shrunkExpm1(Expr x, int shrink = 0) {
  const Whole power = Whole::nearest(x, std::numbers::log2e, exponentBias(x) - shrink);
  const Expr r = reduced(x, power.n);
  const Expr small = fma(r * r, polynomial(r, perType(x, kExpMinusOneF32, kExpMinusOneF64)), r);
  const Expr scale = withExponentField(power.biased);
  return fma(scale, small, scale - std::ldexp(1, -shrink));
}

} // namespace

Expr exp(Expr x) {
  x = clampedForExp(x);
  const Whole power = Whole::nearest(x, std::numbers::log2e, 2 * exponentBias(x));
  return scaled(expNearZero(reduced(x, power.n)), power);
}

Expr exp(const Pair &x) {
  const Expr high = clampedForExp(x.high);
  const Whole power = Whole::nearest(high, std::numbers::log2e, 2 * exponentBias(high));
  const Pair r{fma(power.n, -kLn2F64[0], high),
               fma(power.n, -kLn2F64[1], select(high == x.high, x.low, 0))};
  const Expr whole = r.high + r.low;
  const Expr rest = fma(whole * whole, polynomial(whole, kExpMinusOneF64), r.low);
  const Pair start = orderedSum(1, r.high);
  return scaled(start.high + (start.low + rest), power);
}

Expr exp2(Expr x) {
  x = atLeast(atMost(x, perType<double>(x, 128, 1024)), perType<double>(x, -151, -1076));
  const Whole power = Whole::nearest(x, 1, 2 * exponentBias(x));
  return scaled(expNearZero((x - power.n) * std::numbers::ln2), power);
}

Expr expm1(Expr x) {
  constexpr double kGivesMinusOne = -40;
  constexpr double kGivesItself = 0x1p-60;
  const Expr half = shrunkExpm1(atLeast(atMost(x, perType<double>(x, 89, 710)), kGivesMinusOne), 1);
  return select(abs(x) < kGivesItself, x, half + half);
}

Expr tanh(Expr x) {
  constexpr double kGivesOne = 20;
  const Expr grown = shrunkExpm1(atMost(abs(x), kGivesOne) * 2);
  return copysign(grown / (grown + 2), x);
}

// log(erfc(x)) is smooth and close to a parabola, and expm1 turns it into erf with a small relative
// error both near 0 and near 1. So one polynomial serves the whole range.
Expr erf(Expr x) {
  const Expr z = atLeast(-abs(x), perType<double>(x, -4, -6));
  return copysign(shrunkExpm1(fma(z, polynomial(z, perType(x, kErfF32, kErfF64)), z)), x);
}

} // namespace tw::vector_math
