// Ops from floats to a float.
#include "reference/ScalarOps.h"

#include <numbers>

namespace tw::reference {
namespace {

/// What docs/numerics.md promises of exp, log and their kind.
constexpr double kMathUlps = 4;
/// What the C library may be off by, which shows only in f64.
constexpr double kOwnUlps = 2;

/// The interval of a function that is monotonic in each operand.
template <typename Function>
Real corners(const Real &a, const Real &b, Function function) {
  const double value = function(a.value, b.value);
  if ((a.isExact() && b.isExact()) || a.isNaN() || b.isNaN())
    return Real::exactly(value);
  Real result{value, kInfinity, -kInfinity, false};
  for (const double x : {a.low, a.high})
    for (const double y : {b.low, b.high})
      result.admit(function(x, y));
  if (result.maybeNaN) // as at inf - inf, beside which the corners say nothing
    return Real::anything(value);
  result.maybeNaN = a.maybeNaN || b.maybeNaN;
  return result;
}

/// The interval of a function that is monotonic from `first` to `last`, and NaN elsewhere.
template <typename Function>
Real monotonic(const Real &x, Function function, double first = -kInfinity,
               double last = kInfinity) {
  const double value = function(x.value);
  if (x.isExact() || x.high < first || x.low > last)
    return Real::exactly(value);
  Real result{value, kInfinity, -kInfinity, x.maybeNaN || x.low < first || x.high > last};
  result.admit(function(std::max(x.low, first)));
  result.admit(function(std::min(x.high, last)));
  return result;
}

/// Moves each end outwards by `ulps`, but not across zero.
Real widened(Real x, double ulps, const Format &format) {
  const auto moved = [&](double end, double direction) {
    if (std::isinf(end))
      return end;
    const double ulp = std::max(2 * format.roundoff * std::abs(end), format.leastPositive());
    const double next = end + direction * ulps * ulp;
    return std::signbit(next) == std::signbit(end) ? next : std::copysign(0.0, end);
  };
  x.low = moved(x.low, -1);
  x.high = moved(x.high, 1);
  return x.maybeRounded(format);
}

Real approximated(const Real &x, const Format &format) {
  return widened(x, kMathUlps + (format.isDouble() ? kOwnUlps : 0), format);
}

Real negate(const Real &x) { return {-x.value, -x.high, -x.low, x.maybeNaN}; }

Real absolute(const Real &x) {
  Real result = monotonic(x, [](double v) { return std::abs(v); });
  if (x.contains(0))
    result.admit(0.0);
  return result;
}

Real exactProduct(const Real &a, const Real &b) {
  Real product = corners(a, b, std::multiplies());
  product.maybeNaN |= (a.contains(0) && b.maybeInfinite()) || (b.contains(0) && a.maybeInfinite());
  return product;
}

Real exactQuotient(const Real &a, const Real &b) {
  if (b.spansBothSigns() && !a.isNaN())
    return Real::anything(a.value / b.value);
  Real quotient = corners(a, b, std::divides());
  quotient.maybeNaN |= a.contains(0) && b.contains(0);
  return quotient;
}

/// It may also be a product with the reciprocal.
Real divide(const Real &a, const Real &b, const Format &format) {
  Real quotient = exactQuotient(a, b).maybeRounded(format);
  quotient.admit(multiply(a, exactQuotient(Real::exactly(1), b).maybeRounded(format), format));
  return quotient;
}

Real fusedMultiplyAdd(const Real &a, const Real &b, const Real &c, const Format &format) {
  const double value = std::fma(a.value, b.value, c.value);
  if (format.isDouble() && a.isExact() && b.isExact() && c.isExact())
    return Real::exactly(value);
  Real sum = add(multiply(a, b, format), c, format);
  sum.admit(value);
  sum.value = value;
  return sum;
}

Real remainder(const Real &a, const Real &b) {
  const auto fmod = [](double x, double y) { return std::fmod(x, y); };
  if ((a.isExact() && b.isExact()) || a.isNaN() || b.isNaN())
    return corners(a, b, fmod);
  if (!a.isFinite() || !b.isFinite() || b.contains(0))
    return Real::anything(fmod(a.value, b.value));
  const Real times =
      corners(a, b, [&](double x, double y) { return std::round((x - fmod(x, y)) / y); });
  if (times.low == times.high && std::abs(times.low) < 0x1p50)
    return corners(a, b, fmod);
  const double limit = absolute(b).high;
  return {fmod(a.value, b.value), std::signbit(a.low) ? -limit : 0.0,
          std::signbit(a.high) ? -0.0 : limit, false};
}

/// Of two zeros it may give either.
Real maximum(const Real &a, const Real &b) {
  if (a.isNaN() || b.isNaN())
    return Real::exactly(kNaN);
  Real result{std::isnan(b.value) || b.value > a.value ? b.value : a.value, kInfinity, -kInfinity,
              a.maybeNaN || b.maybeNaN};
  for (const double end : {a.low, b.low, a.high, b.high})
    if (end >= std::max(a.low, b.low))
      result.admit(end);
  return result;
}

Real maximumNumber(const Real &a, const Real &b) {
  Real result = maximum(a, b);
  if (a.maybeNaN)
    result.admit(b);
  if (b.maybeNaN)
    result.admit(a);
  return {std::fmax(a.value, b.value), result.low, result.high, a.maybeNaN && b.maybeNaN};
}

template <Real (*Maximum)(const Real &, const Real &)>
Real opposite(const Real &a, const Real &b) {
  return negate(Maximum(negate(a), negate(b)));
}

Real copySign(const Real &magnitude, const Real &sign) {
  const Real size = absolute(magnitude);
  Real result = std::signbit(sign.value) ? negate(size) : size;
  if (sign.maybeNaN || sign.spansBothSigns())
    result.admit(negate(result));
  return result;
}

Real power(const Real &base, const Real &exponent) {
  const auto pow = [](double x, double y) { return std::pow(x, y); };
  const double value = pow(base.value, exponent.value);
  if (base.isExact() && exponent.isExact())
    return Real::exactly(value);
  if (base.maybeNaN || exponent.maybeNaN || (std::signbit(base.low) && !exponent.isExact()))
    return Real::anything(value);
  if (!std::signbit(base.low))
    return corners(base, exponent, pow);
  // With a fixed exponent, it is monotonic on each side of zero.
  Real result = Real::exactly(value);
  for (const double x :
       {base.low, base.high, std::min(-0.0, base.high), std::signbit(base.high) ? base.high : 0.0})
    result.admit(pow(x, exponent.value));
  return result;
}

/// Neither sin nor cos is anywhere steeper than 1.
Real wave(const Real &x, double (*function)(double)) {
  const double value = function(x.value);
  if (x.isExact())
    return Real::exactly(value);
  if (!x.isFinite())
    return {value, -1, 1, true};
  const double reach = std::max(x.value - x.low, x.high - x.value);
  return {value, std::max(value - reach, -1.0), std::min(value + reach, 1.0), false};
}

Real tangent(const Real &x) {
  const auto tan = [](double v) { return std::tan(v); };
  const bool missesPoles = x.isExact() || (x.high - x.low < 1 && tan(x.low) <= tan(x.high));
  return missesPoles ? monotonic(x, tan) : Real::anything(tan(x.value));
}

Real angle(const Real &y, const Real &x) {
  Real result = corners(y, x, [](double a, double b) { return std::atan2(a, b); });
  if (y.spansBothSigns() && std::signbit(x.low))
    result.admit({0, -std::numbers::pi, std::numbers::pi, false});
  return result;
}

Real reciprocalRoot(const Real &x) {
  Real result = monotonic(x, [](double v) { return 1 / std::sqrt(v); }, 0);
  if (x.spansBothSigns()) // -0 gives -inf, and +0 gives +inf
    result.admit(Real::anything(0));
  return result;
}

struct MonotonicFunction {
  std::string_view name;
  double (*function)(double);
  bool isApproximated = true;
  double first = -kInfinity;
  double last = kInfinity;
};

constexpr MonotonicFunction kMonotonicFunctions[]{
    {"math.floor", ::floor, false},
    {"math.ceil", ::ceil, false},
    {"math.trunc", ::trunc, false},
    {"math.round", ::round, false},
    {"math.roundeven", ::nearbyint, false},
    {"math.sqrt", ::sqrt, false, -0.0},
    {"math.cbrt", ::cbrt},
    {"math.exp", ::exp},
    {"math.exp2", ::exp2},
    {"math.expm1", ::expm1},
    {"math.log", ::log, true, 0},
    {"math.log2", ::log2, true, 0},
    {"math.log10", ::log10, true, 0},
    {"math.log1p", ::log1p, true, -1},
    {"math.erf", ::erf},
    {"math.erfc", ::erfc},
    {"math.sinh", ::sinh},
    {"math.tanh", ::tanh},
    {"math.asin", ::asin, true, -1, 1},
    {"math.acos", ::acos, true, -1, 1},
    {"math.atan", ::atan},
    {"math.asinh", ::asinh},
    {"math.acosh", ::acosh, true, 1},
    {"math.atanh", ::atanh, true, -1, 1},
};

RowOp approximatedOp(std::string_view name, const mlir::OpResult result, const Format &format) {
  const auto unary = [&](auto function) {
    return rowOp<1>([=](const Real &x) { return approximated(function(x), format); });
  };
  const auto binary = [&](auto function) {
    return rowOp<2>(
        [=](const Real &a, const Real &b) { return approximated(function(a, b), format); });
  };
  if (name == "math.sincos")
    name = result.getResultNumber() == 0 ? "math.sin" : "math.cos";
  if (name == "math.sin")
    return unary([](const Real &x) { return wave(x, ::sin); });
  if (name == "math.cos")
    return unary([](const Real &x) { return wave(x, ::cos); });
  if (name == "math.tan")
    return unary(tangent);
  if (name == "math.cosh")
    return unary([](const Real &x) { return monotonic<double(double)>(absolute(x), ::cosh); });
  if (name == "math.rsqrt")
    return unary(reciprocalRoot);
  if (name == "math.powf")
    return binary(power);
  if (name == "math.atan2")
    return binary(angle);
  if (name == "math.fpowi")
    return rowOp<2>([=](const Real &base, const Integer &n) {
      const Real exponent{static_cast<double>(n.value), static_cast<double>(n.low),
                          static_cast<double>(n.high), false};
      return approximated(power(base, exponent), format);
    });
  return {};
}

} // namespace

Real add(const Real &a, const Real &b, const Format &format) {
  Real sum = corners(a, b, std::plus());
  // A term that is too small to show in f64 still breaks a tie in a fused multiply-add of f32.
  if (!format.isDouble() && lostInSum(a.low, b.low) < 0)
    sum.low = std::nextafter(sum.low, -kInfinity);
  if (!format.isDouble() && lostInSum(a.high, b.high) > 0)
    sum.high = std::nextafter(sum.high, kInfinity);
  return sum.maybeRounded(format);
}

Real multiply(const Real &a, const Real &b, const Format &format) {
  const Real product = exactProduct(a, b);
  if (!format.isDouble())
    return product.maybeRounded(format);
  // In f64 our own product is rounded, while a fused multiply-add would see all of it.
  const bool isWhole = product.isExact() && a.isExact() && b.isExact() &&
                       std::fma(a.value, b.value, -product.value) == 0;
  if (isWhole || (product.low == 0 && product.high == 0))
    return product;
  Real wide = widened(product, 1, format);
  if (a.isFinite() && b.isFinite() && product.maybeInfinite())
    wide.admit(std::copysign(0.0, product.value)); // what is added may bring it back in range
  return wide;
}

RowOp floatOp(mlir::OpResult result) {
  const std::string_view name = result.getOwner()->getName().getStringRef();
  const std::optional<ElementType> type = elementTypeOf(result.getType());
  if (!type || !isFloat(*type))
    return {};
  const Format format = arithmeticFormatOf(*type);

  const auto *row = std::ranges::find(kMonotonicFunctions, name, &MonotonicFunction::name);
  if (row != std::end(kMonotonicFunctions))
    return rowOp<1>([=](const Real &x) {
      const Real y = monotonic(x, row->function, row->first, row->last);
      return row->isApproximated ? approximated(y, format) : y.maybeRounded(format);
    });
  if (name == "arith.addf")
    return rowOp<2>([=](const Real &a, const Real &b) { return add(a, b, format); });
  if (name == "arith.subf")
    return rowOp<2>([=](const Real &a, const Real &b) { return add(a, negate(b), format); });
  if (name == "arith.mulf")
    return rowOp<2>([=](const Real &a, const Real &b) { return multiply(a, b, format); });
  if (name == "arith.divf")
    return rowOp<2>([=](const Real &a, const Real &b) { return divide(a, b, format); });
  if (name == "math.fma")
    return rowOp<3>([=](const Real &a, const Real &b, const Real &c) {
      return fusedMultiplyAdd(a, b, c, format);
    });
  if (name == "math.clampf")
    return rowOp<3>([](const Real &x, const Real &least, const Real &most) {
      return maximum(opposite<maximum>(x, most), least);
    });
  if (name == "arith.negf")
    return rowOp<1>(negate);
  if (name == "math.absf")
    return rowOp<1>(absolute);

  static const std::map<std::string_view, Real (*)(const Real &, const Real &)> exactOps{
      {"arith.remf", remainder},
      {"arith.maximumf", maximum},
      {"arith.minimumf", opposite<maximum>},
      {"arith.maxnumf", maximumNumber},
      {"arith.minnumf", opposite<maximumNumber>},
      {"math.copysign", copySign},
  };
  if (const auto exact = exactOps.find(name); exact != exactOps.end())
    return rowOp<2>(exact->second);
  return approximatedOp(name, result, format);
}

} // namespace tw::reference
