#include "reference/Accumulators.h"

#include "reference/ScalarOps.h"

namespace tw::reference {

// Each addition is off by at most `roundoff` times its partial sum. Taken at its worst for every
// order, that is count * roundoff * magnitude, which hides a whole term of a dot once the count is
// in the thousands. Errors come near it only when they all lean one way, as in a running sum of
// equal terms. So the bound has two parts: the worst case of a running sum in the given order, and
// for all other orders, errors that add up as a random walk does, to eight standard deviations.
double summationTolerance(ElementType type, const SumTraits &sum, const CheckOptions &options) {
  constexpr double kLongestBlock = 8192;
  constexpr double kOtherRoundings = 8; // of products, rescalings and folded scales
  constexpr double kTf32Error = 0x1p-9; // two factors, each cut to 11 bits
  if (sum.magnitude == 0)
    return 0;
  const Format format = arithmeticFormatOf(type);
  const auto count = static_cast<double>(sum.count);
  const double run = options.allowRunningSums ? count : std::min(count, kLongestBlock);
  const double leaning = format.roundoff * sum.drift * (run / count);
  const double wandering = format.roundoff * sum.magnitude * (kOtherRoundings + 2 * std::sqrt(run));
  const double tf32 =
      options.allowTf32 && type == ElementType::F32 ? kTf32Error * sum.magnitude : 0;
  return leaning + wandering + tf32 + count * format.leastPositive();
}

inline void Sum::addFinite(double term) {
  lostBits += lostInSum(sum, term);
  sum += term;
  traits.magnitude += std::abs(term);
  traits.drift += std::abs(sum);
  ++traits.count;
}

void Sum::add(const Real &term) {
  if (!term.isFinite()) {
    unbounded = reference::add(unbounded, term, formatOf(ElementType::F64));
    return;
  }
  addFinite(term.value);
  below += term.value - term.low;
  above += term.high - term.value;
}

void Sum::addProducts(std::span<const Factor> a, std::span<const Factor> b) {
  Sum local = *this; // which can stay in registers
  double reach = 0;
  for (size_t k = 0; k < a.size(); ++k) {
    local.addFinite(a[k].value * b[k].value);
    reach +=
        std::abs(a[k].value) * b[k].radius + a[k].radius * (std::abs(b[k].value) + b[k].radius);
  }
  local.below += reach;
  local.above += reach;
  *this = local;
}

Real Sum::total() const {
  const Format format = arithmeticFormatOf(type);
  SumTraits widest = traits;
  widest.magnitude += std::max(below, above);
  const double tolerance = summationTolerance(type, widest, *options);
  if (!std::isfinite(tolerance))
    return reference::add(Real::anything(sum), unbounded, format);

  const double value = sum + lostBits;
  Real finite{value, -(below + tolerance - value), value + above + tolerance, false};
  // The terms of one sign may meet first, and overflow.
  const bool mayRise = widest.magnitude / 2 + finite.high / 2 > format.largest;
  const bool mayFall = widest.magnitude / 2 - finite.low / 2 > format.largest;
  if (mayRise)
    finite.high = kInfinity;
  if (mayFall)
    finite.low = -kInfinity;
  finite.maybeNaN = mayRise && mayFall;
  return reference::add(finite, unbounded, format);
}

void Product::add(const Real &factor) {
  product = multiply(product, factor, formatOf(ElementType::F64));
  ++count;
  maybeInfinite |= factor.maybeInfinite();
  if (factor.isNaN() || (factor.isExact() && std::isinf(factor.value)))
    return;
  const auto [nearest, farthest] = std::minmax({std::abs(factor.low), std::abs(factor.high)});
  greatest *= std::max(farthest, 1.0);
  least *= factor.contains(0) ? 0 : std::min(nearest, 1.0);
}

Real Product::total() const {
  if (product.isNaN())
    return product;
  const double roundings = static_cast<double>(count);
  const double growth = std::expm1(roundings * format.roundoff);
  const bool mayUnderflow = least < 2 * format.leastNormal;
  if (greatest * (1 + growth) > format.largest || (mayUnderflow && maybeInfinite))
    return Real::anything(product.value);
  if (product.maybeInfinite())
    return product;
  const double reach = growth * std::max(std::abs(product.low), std::abs(product.high)) +
                       (mayUnderflow ? roundings * format.leastPositive() * greatest : 0);
  return {product.value, product.low - reach, product.high + reach, product.maybeNaN};
}

} // namespace tw::reference
