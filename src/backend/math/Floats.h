// What the formulas of this folder share. Each is written once, for both f32 and f64.
#pragma once

#include "graph/Expr.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <limits>
#include <span>

namespace tw::vector_math {

using graph::Expr;
using Numbers = std::span<const double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The choice for the type of `x`.
template <typename T = Numbers>
T perType(Expr x, std::type_identity_t<T> forF32, std::type_identity_t<T> forF64) {
  return x.bits() == 32 ? forF32 : forF64;
}
inline int fractionBits(Expr x) { return perType<int>(x, 23, 52); }
inline int exponentBias(Expr x) { return perType<int>(x, 127, 1023); }
inline double leastNormal(Expr x) { return std::ldexp(1, 1 - exponentBias(x)); }

/// Adding this rounds a small float to an integer, which the sum then has in its low bits.
inline double integerShifter(Expr x) { return std::ldexp(1.5, fractionBits(x)); }

/// As an unsigned integer.
inline Expr bitsOf(Expr x) { return x.bitcast(x.builder().getIntegerType(x.bits())).asUnsigned(); }
inline Expr floatOf(Expr bits) {
  return bits.bitcast(
      perType<mlir::Type>(bits, bits.builder().getF32Type(), bits.builder().getF64Type()));
}
/// The bits that `number` has in the type of `x`.
inline uint64_t bitsOf(Expr x, double number) {
  return perType<uint64_t>(x, std::bit_cast<uint32_t>(static_cast<float>(number)),
                           std::bit_cast<uint64_t>(number));
}

/// `y`, negated where the top bit of `bits` is set.
inline Expr flipped(Expr y, Expr bits) { return floatOf(bitsOf(y) ^ (bits & bitsOf(y, -0.0))); }
/// An odd function's value at x, from its value `y` at |x|. It is one operation less than copysign.
inline Expr withSignOf(Expr x, Expr y) { return flipped(y, bitsOf(x)); }

inline Expr widened(Expr x) { return x.to(x.builder().getF64Type()); }
inline Expr sqrt(Expr x) { return x.apply<mlir::math::SqrtOp>(); }
inline Expr roundEven(Expr x) { return x.apply<mlir::math::RoundEvenOp>(); }
/// NaN goes through both, and each is one instruction on x86.
inline Expr atMost(Expr x, double limit) { return select(x > limit, limit, x); }
inline Expr atLeast(Expr x, double limit) { return select(x < limit, limit, x); }

/// `coefficients` start with the constant term.
inline Expr polynomial(Expr x, Numbers coefficients) {
  Expr sum = coefficients.back();
  for (const double coefficient : llvm::drop_begin(llvm::reverse(coefficients)))
    sum = fma(sum, x, coefficient);
  return sum;
}

/// r + r^3 P(r^2), where `square` is r^2.
inline Expr oddSeries(Expr r, Expr square, Numbers coefficients) {
  return fma(r * square, polynomial(square, coefficients), r);
}

/// A number of twice the precision: high + low, where low is tiny beside high.
struct Pair {
  Expr high;
  Expr low;
};

/// Exact, if `large` is zero or has the greater exponent.
inline Pair orderedSum(Expr large, Expr small) {
  const Expr sum = large + small;
  return {sum, small - (sum - large)};
}

inline Pair exactSum(Expr a, Expr b) {
  const Expr sum = a + b;
  const Expr taken = sum - a;
  return {sum, (a - (sum - taken)) + (b - taken)};
}

inline Pair exactProduct(Expr a, Expr b) {
  const Expr product = a * b;
  return {product, fma(a, b, -product)};
}

inline Pair operator*(const Pair &a, const Pair &b) {
  const auto [high, low] = exactProduct(a.high, b.high);
  return {high, fma(a.high, b.low, fma(a.low, b.high, low))};
}

inline Pair orderedSum(const Pair &large, const Pair &small) {
  const auto [high, low] = orderedSum(large.high, small.high);
  return {high, low + (large.low + small.low)};
}

} // namespace tw::vector_math
