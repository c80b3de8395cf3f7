// What the reference knows about one element: its value in exact arithmetic, as near as f64 gets,
// and the interval in which every right implementation's value lies.
//
// Rounding is monotonic, so an op widens an interval just as far as rounding moves its ends. With
// a = 1 and b = 2^-30 in f32, a + b is {value 1 + 2^-30, from 1 to 1 + 2^-30}: it may have been
// rounded, or kept wider. Then `a + b > 1` may be either answer, and a select on it covers both of
// its choices. Overflow and underflow need no rule of their own.
#pragma once

#include "reference/Format.h"

#include <cstddef>
#include <cstdint>

namespace tw::reference {

/// In its ends, -0 is below +0.
struct Real {
  double value;
  double low;
  double high; // below `low` if NaN is the only answer
  bool maybeNaN;

  static Real exactly(double x) {
    return std::isnan(x) ? Real{x, kInfinity, -kInfinity, true} : Real{x, x, x, false};
  }
  static Real anything(double value) { return {value, -kInfinity, kInfinity, true}; }

  bool isNaN() const { return low > high; }
  /// Whether `value` is the only answer.
  bool isExact() const {
    return maybeNaN ? isNaN() : std::bit_cast<uint64_t>(low) == std::bit_cast<uint64_t>(high);
  }
  bool isFinite() const { return !maybeNaN && low > -kInfinity && high < kInfinity; }
  bool maybeInfinite() const { return low == -kInfinity || high == kInfinity; }
  /// Of a value that has been rounded to `format`, which may have NaN in place of infinities.
  Real in(const Format &format) const {
    if (format.hasInfinities || !maybeInfinite())
      return *this;
    return {std::isinf(value) ? kNaN : value, low == high ? kInfinity : low,
            low == high ? -kInfinity : high, true};
  }
  bool contains(double x) const { return low <= x && x <= high; }
  bool spansBothSigns() const { return std::signbit(low) && !std::signbit(high); }

  /// Makes `x` a right answer too.
  void admit(double x) {
    maybeNaN |= std::isnan(x);
    if (x < low || (x == low && std::signbit(x)))
      low = x;
    if (x > high || (x == high && !std::signbit(x)))
      high = x;
  }
  void admit(const Real &other) {
    maybeNaN |= other.maybeNaN;
    if (!other.isNaN()) {
      admit(other.low);
      admit(other.high);
    }
  }
  /// This, perhaps rounded to `format`.
  Real maybeRounded(const Format &format) const {
    return {value, std::min(low, format.round(low)), std::max(high, format.round(high)), maybeNaN};
  }
};

/// Sign-extended from its width, so "true" is -1.
struct Integer {
  int64_t value;
  int64_t low;
  int64_t high;

  static Integer exactly(int64_t x) { return {x, x, x}; }
  static Integer anything(int64_t value, int bits) {
    const int64_t least = std::numeric_limits<int64_t>::min() >> (64 - bits);
    return {value, least, ~least};
  }
  bool isExact() const { return low == high; }
};

/// The IR's types say which of the two it holds.
union Cell {
  Real real;
  Integer integer;

  Cell() = default;
  Cell(const Real &real) : real(real) {}
  Cell(const Integer &integer) : integer(integer) {}
  operator const Real &() const { return real; }
  operator const Integer &() const { return integer; }
};

Cell load(const std::byte *element, ElementType type);
/// Writes the cell's value, rounded once.
void store(const Cell &cell, std::byte *element, ElementType type);

} // namespace tw::reference
