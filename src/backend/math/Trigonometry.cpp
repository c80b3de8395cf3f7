// sin, cos and tan. Each writes |x| as n pi/2 + r, with a whole n and |r| <= pi/4.
#include "backend/math/Coefficients.h"
#include "backend/math/Control.h"
#include "backend/math/Functions.h"

#include <numbers>

namespace tw::vector_math {
namespace {

/// Adds `term` to a count of quarter turns, which is kept as a whole part and a Pair. Whole turns
/// are dropped. Each step is exact but the last, so the Pair stays precise when it cancels.
void addQuarterTurns(Expr term, Expr &whole, Pair &fraction) {
  term = fma(roundEven(term * 0.25), -4, term);
  const Pair sum = exactSum(fraction.high, term);
  const Expr carry = roundEven(sum.high);
  whole = whole + carry;
  fraction = exactSum(sum.high - carry, sum.low + fraction.low);
}

/// n modulo 4, and r, for any positive x: Payne and Hanek's way, with all the digits of 2/pi that
/// the largest x brings to the units' place.
State reduceHuge(Expr x) {
  constexpr double kDigit = 0x1p-53;
  const Expr wide = widened(x);
  const Expr zero = wide.like(0);
  const State sums = forEach(perType(x, Numbers(kTwoOverPiF64).first(5), kTwoOverPiF64),
                             {wide, zero, zero, zero}, [](Expr digit, const State &state) -> State {
                               Expr whole = state[1];
                               Pair fraction{state[2], state[3]};
                               const Pair product = exactProduct(state[0], digit);
                               addQuarterTurns(product.high, whole, fraction);
                               addQuarterTurns(product.low, whole, fraction);
                               return {state[0] * kDigit, whole, fraction.high, fraction.low};
                             });
  const Pair r = Pair{sums[2], sums[3]} * Pair{kHalfPiF64[0], kHalfPiF64[1]};
  return {sums[1].to(x.elementType()), (r.high + r.low).to(x.elementType())};
}

struct Angle {
  /// Has n in its low bits.
  Expr quadrant;
  Expr sinOfRest;
  Expr cosOfRest;
};

Angle reduce(Expr x) {
  x = abs(x);
  const Expr n = roundEven(x * (2 * std::numbers::inv_pi));
  Expr rest = x;
  for (const double part : perType(x, kHalfPiF32, kHalfPiF64))
    rest = fma(n, -part, rest);

  const Expr isHuge = x > perType<double>(x, 0x1p16, 0x1p40);
  const auto reduceHugeLanes = [&]() -> State {
    const State huge = reduceHuge(x);
    return {select(isHuge, huge[0], n), select(isHuge, huge[1], rest)};
  };
  const State parts = ifAny(isHuge, reduceHugeLanes, {n, rest});

  const Expr &r = parts[1];
  const Expr square = r * r;
  return {bitsOf(parts[0] + integerShifter(x)), oddSeries(r, square, perType(x, kSinF32, kSinF64)),
          fma(square, polynomial(square, perType(x, kCosF32, kCosF64)), 1)};
}

Expr sinIn(Expr quadrant, const Angle &angle) {
  const Expr magnitude = select((quadrant & 1) == 0, angle.sinOfRest, angle.cosOfRest);
  return flipped(magnitude, quadrant << (quadrant.bits() - 2));
}

} // namespace

Expr sin(Expr x) {
  const Angle angle = reduce(x);
  return withSignOf(x, sinIn(angle.quadrant, angle));
}

Expr cos(Expr x) {
  const Angle angle = reduce(x);
  return sinIn(angle.quadrant + 1, angle);
}

Expr tan(Expr x) {
  const Angle angle = reduce(x);
  const Expr isEven = (angle.quadrant & 1) == 0;
  return withSignOf(x, select(isEven, angle.sinOfRest, -angle.cosOfRest) /
                           select(isEven, angle.cosOfRest, angle.sinOfRest));
}

} // namespace tw::vector_math
