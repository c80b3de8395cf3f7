// Float sums and products, whose terms an implementation may take in any order.
#pragma once

#include "reference/Cell.h"
#include "reference/Reference.h"

#include <span>

namespace tw::reference {

/// A finite number, and how far from it a right answer may be.
struct Factor {
  double value;
  double radius;
};

/// What the error of a sum depends on.
struct SumTraits {
  int64_t count = 0;
  /// The sum of the terms' magnitudes.
  double magnitude = 0;
  /// The sum of the magnitudes of the partial sums, in the order given.
  double drift = 0;
};

/// The most that a right sum of exact terms is off by, before it is rounded to its result's type.
double summationTolerance(ElementType type, const SumTraits &sum, const CheckOptions &options);

class Sum {
public:
  Sum(ElementType type, const CheckOptions &options) : type(type), options(&options) {}

  void add(const Real &term);
  void addProducts(std::span<const Factor> a, std::span<const Factor> b);
  Real total() const;

private:
  void addFinite(double term);

  ElementType type;
  const CheckOptions *options;
  SumTraits traits;
  double sum = 0;
  double lostBits = 0; // what rounding has taken from `sum`
  double below = 0;    // how far the terms' own intervals reach
  double above = 0;
  Real unbounded = Real::exactly(0); // the sum of the terms that may be infinite or NaN
};

class Product {
public:
  explicit Product(ElementType type) : format(arithmeticFormatOf(type)) {}

  void add(const Real &factor);
  Real total() const;

private:
  Format format;
  Real product = Real::exactly(1);
  int64_t count = 0;
  /// The greatest and the least magnitude that a product of some of the finite factors can have.
  double greatest = 1;
  double least = 1;
  bool maybeInfinite = false;
};

} // namespace tw::reference
