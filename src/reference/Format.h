// The float formats, and rounding a double to them.
#pragma once

#include "support/ElementType.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tw::reference {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Exactly what rounding takes from a + b in f64.
inline double lostInSum(double a, double b) {
  const double sum = a + b;
  const double taken = sum - a;
  return (a - (sum - taken)) + (b - taken);
}

struct Format {
  /// Half the distance from 1 to the next number: the greatest relative error of one rounding.
  double roundoff;
  double leastNormal;
  double largest;
  /// Without them, a value that round() makes infinite is NaN.
  bool hasInfinities = true;

  bool isDouble() const { return roundoff == 0x1p-53; }
  double leastPositive() const { return leastNormal * (2 * roundoff); }

  /// To the nearest, ties to even.
  double round(double x) const {
    if (isDouble() || std::isnan(x))
      return x;
    const double size = std::min(std::abs(x), 2 * largest);
    const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(size) & 0x7FF0000000000000);
    // The last bit of this double is worth as much as the last bit of the result.
    const double shifter = std::max(binade, leastNormal) * (roundoff * 0x1p53);
    const double rounded = (size + shifter) - shifter;
    return std::copysign(rounded > largest ? kInfinity : rounded, x);
  }
};

constexpr Format formatOf(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
    return {0x1p-4, 0x1p-6, 448, false};
  case ElementType::F8E5M2:
    return {0x1p-3, 0x1p-14, 57344};
  case ElementType::F16:
    return {0x1p-11, 0x1p-14, 65504};
  case ElementType::BF16:
    return {0x1p-8, 0x1p-126, 0x1.FEp127};
  case ElementType::F32:
    return {0x1p-24, 0x1p-126, std::numeric_limits<float>::max()};
  default:
    return {0x1p-53, 0x1p-1022, std::numeric_limits<double>::max()};
  }
}

/// The format that arithmetic on `type` happens in: f32 for all narrower floats.
constexpr Format arithmeticFormatOf(ElementType type) {
  return formatOf(type == ElementType::F64 ? type : ElementType::F32);
}

} // namespace tw::reference
