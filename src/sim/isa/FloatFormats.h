// Floats of any width, in software. Every value of every format is exactly a double, so an
// instruction on narrow floats widens its operands, computes, and rounds once.
#pragma once

#include "sim/ptx/Decoder.h"

#include <cmath>
#include <limits>

namespace tw::sim {

enum class Rounding : uint8_t { Nearest, TowardZero, Down, Up, NearestAway };

/// Takes .rn, .rz, .rm or .rp.
std::optional<Rounding> takeRounding(Decoder &d);

struct FloatFormat {
  int exponentBits;
  int fractionBits;
  /// The bits of the largest finite value. Infinity follows it, except in e4m3, which has none.
  uint64_t largest;
  /// TF32 sits in the top bits of a word.
  int padding = 0;

  static FloatFormat of(Type type);

  uint64_t signBit() const { return uint64_t{1} << (exponentBits + fractionBits); }
  uint64_t nan() const { return (signBit() - 1) << padding; }
  int leastExponent() const { return 2 - (1 << (exponentBits - 1)); }
  double leastNormal() const { return powerOfTwo(leastExponent()); }

  /// For formats narrower than f64.
  double decode(uint64_t bits) const {
    bits >>= padding;
    const uint64_t magnitude = bits & (signBit() - 1);
    const uint64_t rebias = uint64_t(leastExponent() + 1022) << 52;
    double value = std::bit_cast<double>((magnitude << (52 - fractionBits)) + rebias);
    if (magnitude >> fractionBits == 0) // Subnormal: there is no leading one.
      value = 2 * value - leastNormal();
    else if (magnitude > largest)
      value = magnitude % (uint64_t{1} << fractionBits) ? NAN : INFINITY;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(value) | uint64_t((bits & signBit()) != 0)
                                                                      << 63);
  }

  /// With `staysFinite`, what is too large becomes the largest finite value.
  uint64_t encode(double value, Rounding rounding = Rounding::Nearest,
                  bool staysFinite = false) const;
  /// Rounds `significand` times two to the `exponent`.
  uint64_t encode(bool isNegative, uint64_t significand, int exponent, Rounding rounding,
                  bool staysFinite) const;

private:
  static double powerOfTwo(int exponent) {
    return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }
};

template <typename T>
T flushed(T value, T leastNormal = std::numeric_limits<T>::min()) {
  return std::abs(value) < leastNormal ? std::copysign(T(0), value) : value;
}

/// `.sat`: into [0, 1], with NaN as 0.
template <typename T>
T saturated(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

/// PTX's min or max: a number wins over NaN, and -0 is less than +0.
template <typename T>
T extremum(T a, T b, bool isMax, bool keepsNan) {
  if (std::isunordered(a, b))
    return keepsNan ? a + b : std::isnan(a) ? b : a;
  const bool isFirstLess = a == b ? std::signbit(a) : a < b;
  return isFirstLess == isMax ? b : a;
}

/// How a result is brought into its type.
struct Narrowing {
  Rounding rounding = Rounding::Nearest;
  bool flushes = false;
  bool saturates = false;
  bool isRelu = false;
  bool staysFinite = false;
};

/// Gives a row of doubles.
Slot emitWidening(Decoder &d, Slot source, Type type, bool flushes);
void emitNarrowing(Decoder &d, Slot result, Slot doubles, Type type, const Narrowing &how);
/// Gives a row of f32 without subnormals.
Slot emitFlush(Decoder &d, Slot source);

} // namespace tw::sim
