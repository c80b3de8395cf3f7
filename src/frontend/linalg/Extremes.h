// Maxima and minima that are written with selects, and the outputs that go along, as in an argmax:
//
//   %wins = arith.cmpf ogt, %x, %best
//   linalg.yield (select %wins, %x, %best), (select %wins, %i, %where)
//
// Producers spell the condition in many ways, so it is not matched but tried out: on a term that is
// less than the output, equal, greater and NaN. The outputs then become plain reductions:
//
//   best  = max of x
//   where = min of (i if x == best)
#pragma once

#include "frontend/linalg/Body.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::frontend {

/// An output that is the greatest or the least of itself and the terms.
struct Extreme {
  kernel::Combiner combiner;
  mlir::Value term;
  /// Whether terms that are NaN are passed over, though the combiner would keep them.
  bool skipsNan = false;
};

std::optional<Extreme> matchExtreme(mlir::linalg::LinalgOp op, mlir::OpOperand &output);
/// What to combine, given a copy of the term.
mlir::Value emitTerm(const Extreme &extreme, mlir::Value term, GenericWriter &writer);

/// An output that takes its own term from the place where an extreme is.
struct Companion {
  mlir::OpOperand *leader;
  Extreme extreme;
  mlir::Value term;
  /// Of several such places, this picks the least or the greatest: by order, or else by the term.
  kernel::Combiner tieBreak;
  bool breaksTiesByOrder;
};

std::optional<Companion> matchCompanion(mlir::linalg::LinalgOp op, mlir::OpOperand &output);

/// The companion's new contents, from its own and its leader's old ones, which `map` indexes.
Result<mlir::Value> emitCompanion(mlir::ImplicitLocOpBuilder &builder, Body &body,
                                  const Companion &companion, mlir::Value old,
                                  mlir::Value oldLeader, mlir::AffineMap map);

} // namespace tw::frontend
