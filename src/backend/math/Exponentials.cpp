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

  static Whole nearest(Expr x, Expr factor, int bias) {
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

/// Raises x to where n + bias is 0. The power of two is then 0 itself, so exp(-inf) needs no
/// underflow, which some chips take a hundred cycles over.
Expr clampedAtZeroPower(Expr x, int bias) { return atLeast(x, -bias * std::numbers::ln2); }

/// Lowers x to where even exp(x) / 2 is infinite.
Expr clampedAtOverflow(Expr x) { return atMost(x, perType<double>(x, 89.5, 710.5)); }

Expr clampedForExp(Expr x) { return clampedAtZeroPower(clampedAtOverflow(x), 2 * exponentBias(x)); }

/// exp(r) * 2^-shrink
Expr expNearZero(Expr r, int shrink = 0) {
  llvm::SmallVector<double, 12> coefficients{std::ldexp(1, -shrink)};
  for (const double coefficient : perType(r, kExpF32, kExpF64))
    coefficients.push_back(std::ldexp(coefficient, -shrink));
  return polynomial(r, coefficients);
}

Expr expm1NearZero(Expr r) {
  return fma(r * r, polynomial(r, perType(r, kExpMinusOneF32, kExpMinusOneF64)), r);
}

/// expm1(x) / 4, for an x from -40 to a little beyond overflow. The quarter keeps 2^n finite.
Expr quarterExpm1(Expr x) {
  const Whole power = Whole::nearest(x, std::numbers::log2e, exponentBias(x) - 2);
  const Expr scale = withExponentField(power.biased);
  return fma(scale, expm1NearZero(reduced(x, power.n)), scale - 0.25);
}

/// For a function that is x near 0, and whose formula `y` loses that to underflow.
Expr unlessTiny(Expr x, Expr y) { return select(abs(x) < 0x1p-60, x, y); }

/// (2^f - 1) / f
Expr exp2Slope(Expr f) { return polynomial(f, perType(f, kExp2F32, kExp2F64)); }

} // namespace

Expr exp(Expr x) {
  x = clampedForExp(x);
  const Whole power = Whole::nearest(x, std::numbers::log2e, 2 * exponentBias(x));
  return scaled(expNearZero(reduced(x, power.n)), power);
}

// Half of the exponents are never needed, so one factor reaches the subnormals if the polynomial
// takes over a part of it.
Expr expOfNotPositive(Expr x) {
  constexpr int kShrink = 64;
  const int bias = exponentBias(x) + kShrink;
  x = clampedAtZeroPower(x, bias);
  const Whole power = Whole::nearest(x, std::numbers::log2e, bias);
  return expNearZero(reduced(x, power.n), kShrink) * withExponentField(power.biased);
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
  const int bias = 2 * exponentBias(x);
  x = atLeast(atMost(x, exponentBias(x) + 1), -bias);
  const Whole power = Whole::nearest(x, 1, bias);
  const Expr f = x - power.n;
  return scaled(fma(f, exp2Slope(f), 1), power);
}

Expr narrowedExp2(Expr x) {
  constexpr double kBeyondF32 = 160;
  x = atLeast(atMost(x, kBeyondF32), -kBeyondF32);
  const Whole power = Whole::nearest(x, 1, exponentBias(x));
  const Expr f = x - power.n;
  return (fma(f, polynomial(f, kShortExp2F64), 1) * withExponentField(power.biased))
      .to(x.builder().getF32Type());
}

Expr expm1(Expr x) {
  constexpr double kGivesMinusOne = -40;
  return unlessTiny(x, quarterExpm1(atLeast(clampedAtOverflow(x), kGivesMinusOne)) * 4);
}

Expr sinh(Expr x) {
  const Expr quarter = quarterExpm1(clampedAtOverflow(abs(x)));
  return unlessTiny(x, withSignOf(x, fma(quarter / (quarter + 0.25), 0.5, quarter * 2)));
}

Expr cosh(Expr x) {
  const Expr quarter = quarterExpm1(clampedAtOverflow(abs(x))) + 0.25;
  return fma(quarter, 2, 0.125 / quarter);
}

Expr tanh(Expr x) {
  constexpr double kGivesOne = 20;
  const Expr twice = atMost(abs(x), kGivesOne) * 2;
  const Whole power = Whole::nearest(twice, std::numbers::log2e, exponentBias(x));
  // tanh flattens faster than the error of a rounded ln 2 grows.
  const Expr r = fma(power.n, -std::numbers::ln2, twice);
  const Expr scale = withExponentField(power.biased);
  const Expr grown = fma(scale, expm1NearZero(r), scale - 1);
  return withSignOf(x, grown / (grown + 2));
}

// y = log2(erfc(x)) is smooth and close to a parabola, and 1 - 2^y has a small relative error both
// near 0 and near 1. So one polynomial serves the whole range.
Expr erf(Expr x) {
  const Expr z = atMost(abs(x), perType<double>(x, 4, 6));
  const Expr slope = polynomial(z, perType(x, kErfF32, kErfF64));
  const Whole power = Whole::nearest(z, slope, exponentBias(x));
  const Expr f = fma(z, slope, -power.n);
  const Expr scale = withExponentField(power.biased);
  return withSignOf(x, fma(-(scale * f), exp2Slope(f), 1 - scale));
}

// In f64 for both types. What is left of erfc without exp(-z^2) and 1 / (1 + 2z) is nearly flat.
Expr erfc(Expr x) {
  constexpr double kGivesZero = 28;
  const Expr z = atMost(abs(widened(x)), kGivesZero);
  const Expr t = z / (z + 4);
  const Expr bell = exp(exactProduct(-z, z));
  const Expr tail = fma(bell, t * polynomial(t - 0.5, kErfcF64), bell) / fma(z, 2, 1);
  return select(x < 0, 2 - tail, tail).to(x.elementType());
}

} // namespace tw::vector_math
