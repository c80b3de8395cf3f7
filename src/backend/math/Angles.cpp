// asin, acos, atan and atan2. Each finds a small angle by a series, and reflects it into place.
#include "backend/math/Coefficients.h"
#include "backend/math/Functions.h"

#include <numbers>

namespace tw::vector_math {
namespace {

constexpr double kPi = std::numbers::pi;

/// asin |x|, or acos |x| where |x| is so near 1 that the series would be slow.
struct Arc {
  Expr isCosine;
  Expr angle;
};

Arc arcOf(Expr x) {
  const Expr z = abs(x);
  const Expr isCosine = z > 0.5;
  // acos z = 2 asin sqrt((1 - z) / 2)
  const Expr square = select(isCosine, fma(z, -0.5, 0.5), z * z);
  const Expr angle =
      oddSeries(select(isCosine, sqrt(square), z), square, perType(x, kAsinF32, kAsinF64));
  return {isCosine, select(isCosine, angle * 2, angle)};
}

/// The angle of a point in the first quadrant. `slope` is its smaller coordinate over the greater.
Expr angleOf(Expr slope, Expr isSteep) {
  const Expr angle = oddSeries(slope, slope * slope, perType(slope, kAtanF32, kAtanF64));
  return select(isSteep, kPi / 2 - angle, angle);
}

} // namespace

Expr asin(Expr x) {
  const auto [isCosine, angle] = arcOf(x);
  return withSignOf(x, select(isCosine, kPi / 2 - angle, angle));
}

Expr acos(Expr x) {
  const auto [isCosine, angle] = arcOf(x);
  return select(isCosine, select(x < 0, kPi - angle, angle), kPi / 2 - withSignOf(x, angle));
}

Expr atan(Expr x) {
  const Expr z = abs(x);
  return withSignOf(x, angleOf(select(z > 1, 1 / z, z), z > 1));
}

Expr atan2(Expr y, Expr x) {
  const Expr rise = abs(y);
  const Expr run = abs(x);
  const Expr isSteep = rise > run;
  const Expr slope = select(isSteep, run, rise) / select(isSteep, rise, run);
  // C has 0 / 0 as 0 here, and inf / inf as 1.
  const Expr angle = angleOf(select(rise == run, select(run == 0, run, 1), slope), isSteep);
  return withSignOf(y, select(bitsOf(x).asSigned() < 0, kPi - angle, angle));
}

} // namespace tw::vector_math
