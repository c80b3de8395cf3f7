// log and the functions that are built on it. Each writes x as 2^e (1 + f), with 1 + f between
// sqrt(1/2) and sqrt(2). Then log(1 + f) is an odd series in s = f / (2 + f).
#include "backend/math/Coefficients.h"
#include "backend/math/Functions.h"

#include <numbers>

namespace tw::vector_math {
namespace {

struct Split {
  Expr e;
  Expr f;
};

/// For a positive, finite x.
Split split(Expr x) {
  const int fraction = fractionBits(x);
  const double unit = std::ldexp(1, fraction);
  const Expr isSubnormal = x < leastNormal(x);
  const uint64_t leastMantissa = bitsOf(x, std::numbers::sqrt2 / 2);
  // The exponent field of this steps up where the mantissa of x passes sqrt(2).
  const Expr bits = bitsOf(select(isSubnormal, x * unit, x)) + (bitsOf(x, 1) - leastMantissa);
  const Expr mantissa = floatOf((bits & ((uint64_t{1} << fraction) - 1)) + leastMantissa);
  const Expr unitPlusField = floatOf((bits >> fraction) | bitsOf(x, unit));
  const double zero = unit + exponentBias(x);
  return {unitPlusField - select(isSubnormal, x.like(zero + fraction), zero), mantissa - 1};
}

Expr logOfOnePlus(Expr f) {
  const Expr s = f / (f + 2);
  const Expr square = s * s;
  // 2s is f - s f, which keeps the rounding of s out of the leading term.
  return fma(s, fma(square, polynomial(square, perType(f, kLogF32, kLogF64)), -f), f);
}

/// `finite` where x is positive and finite, and what every logarithm gives elsewhere.
Expr withSpecialCases(Expr x, Expr finite) {
  const Expr notPositive = select(x == 0, x.like(-kInfinity), kNaN);
  return select(x > 0, select(x == kInfinity, x, finite), notPositive);
}

Expr finiteLog(Expr x) {
  const auto [e, f] = split(x);
  return fma(e, std::numbers::ln2, logOfOnePlus(f));
}

/// In f64, to about 64 bits: pow multiplies the error by up to 745.
Pair longLog(Expr x) {
  const auto [e, f] = split(x);
  const Pair divisor = orderedSum(2, f);
  const Expr quotient = f / divisor.high;
  const Expr leftover = fma(-quotient, divisor.low, fma(-quotient, divisor.high, f));
  const Pair s{quotient, leftover / divisor.high};
  const Pair square = s * s;
  Pair series = orderedSum(kTwoThirdsF64[0], square.high * polynomial(square.high, kLongLogF64));
  series.low = series.low + kTwoThirdsF64[1];
  const Pair ofMantissa = orderedSum({s.high * 2, s.low * 2}, s * square * series);
  Pair ofExponent = exactProduct(e, kLn2F64[0]);
  ofExponent.low = fma(e, kLn2F64[1], ofExponent.low);
  return orderedSum(ofExponent, ofMantissa);
}

/// Of an f32, in f64, to about 37 bits: pow multiplies the error by up to 104.
Expr widenedLog2(Expr x) {
  const auto [e, narrowF] = split(x);
  const Expr f = widened(narrowF);
  const Expr s = f / (f + 2);
  return fma(s, polynomial(s * s, kShortLog2F64), widened(withSpecialCases(x, e)));
}

/// log1p(x + rest), which must be log(2x) for a huge x, where `rest` may have overflowed.
Expr logOfSum(Expr x, Expr rest) {
  const Expr isHuge = x > 0x1p60;
  return log1p(x + select(isHuge, 0, rest)) + select(isHuge, x.like(std::numbers::ln2), 0);
}

/// For a base that is not negative. `exponent` is f64.
Expr positivePower(Expr base, Expr exponent) {
  if (base.bits() == 32)
    return narrowedExp2(exponent * widenedLog2(base));
  const Pair logarithm = longLog(base);
  const Pair product = exactProduct(exponent, withSpecialCases(base, logarithm.high));
  return exp(Pair{product.high, fma(exponent, logarithm.low, product.low)});
}

} // namespace

Expr log(Expr x) { return withSpecialCases(x, finiteLog(x)); }

Expr log2(Expr x) {
  const auto [e, f] = split(x);
  return withSpecialCases(x, fma(logOfOnePlus(f), std::numbers::log2e, e));
}

// With spare precision, so that each power of ten gives a whole number.
Expr log10(Expr x) {
  if (x.bits() == 32)
    return (log(widened(x)) * std::numbers::log10e).to(x.elementType());
  const Pair product = longLog(x) * Pair{kLog10EF64[0], kLog10EF64[1]};
  return withSpecialCases(x, product.high + product.low);
}

Expr log1p(Expr x) {
  const Expr sum = x + 1;
  const Expr lost = x - (sum - 1);
  return select(x == 0, x, withSpecialCases(sum, finiteLog(sum) + lost / sum));
}

Expr asinh(Expr x) { return withSignOf(x, logOfSum(abs(x), x * x / (sqrt(fma(x, x, 1)) + 1))); }

Expr acosh(Expr x) {
  const Expr above = x - 1;
  return select(x < 1, kNaN, logOfSum(above, sqrt(fma(above, above, above * 2))));
}

Expr atanh(Expr x) {
  const Expr z = abs(x);
  const Expr twice = z * 2;
  return select(z > 1, kNaN, withSignOf(x, log1p(fma(twice, z / (1 - z), twice)) * 0.5));
}

// A step of Newton's removes the error that exp2 makes of the logarithm's.
Expr cbrt(Expr x) {
  constexpr double kThird = 1.0 / 3;
  const Expr z = abs(x);
  const Expr guess = exp2(finiteLog(z) * (std::numbers::log2e * kThird));
  const Expr root = fma(z / (guess * guess) - guess, kThird, guess);
  return select((z > 0) & (z < kInfinity), withSignOf(x, root), x);
}

Expr pow(Expr base, Expr exponent) {
  const Expr y = exponent.isFloat() ? exponent : exponent.to(base.elementType());
  const Expr isWhole = roundEven(y) == y;
  const Expr isOdd =
      exponent.isFloat() ? isWhole & (roundEven(y * 0.5) != y * 0.5) : (exponent & 1) != 0;
  const Expr magnitude = positivePower(abs(base), widened(exponent));
  const Expr isOne = (y == 0) | (base == 1) | ((base == -1) & (abs(y) == kInfinity));
  const Expr isComplex = (base < 0) & (base != -kInfinity) & ~isWhole;
  return select(isOne, 1,
                select(isComplex, kNaN, select(isOdd, copysign(magnitude, base), magnitude)));
}

} // namespace tw::vector_math
