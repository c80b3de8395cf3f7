// Reductions, whose terms an implementation may take in any order.
#pragma once

#include "reference/Body.h"
#include "reference/Reference.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

/// A reduction whose result does not depend on the order, as max's or an integer sum's.
struct Fold {
  const RowOp *combine;
  std::optional<Cell> running;

  void add(const Cell &term) {
    if (!running) {
      running = term;
      return;
    }
    const std::array<const Cell *, 2> operands{&*running, &term};
    (*combine)(operands.data(), &*running, 1);
  }
  Cell total() const { return *running; }
};

/// Calls `use` with an empty accumulator for the op `combiner`.
template <typename Use>
Status withAccumulator(mlir::Operation *combiner, ElementType type, const CheckOptions &options,
                       Use use) {
  if (mlir::isa<mlir::arith::AddFOp>(combiner))
    return use(Sum(type, options));
  if (mlir::isa<mlir::arith::MulFOp>(combiner))
    return use(Product(type));
  TW_TRY(const RowOp combine, rowOpFor(combiner->getResult(0)));
  return use(Fold{&combine});
}

} // namespace tw::reference
