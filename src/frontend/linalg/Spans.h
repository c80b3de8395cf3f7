// The least and the greatest value that an index can have.
#pragma once

#include "support/SizeExpr.h"

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Operation.h"

namespace tw::frontend {

/// An end that is not known is left out.
struct Span {
  std::optional<SizeExpr> least;
  std::optional<SizeExpr> greatest;

  bool isNeverNegative() const;
  bool isWithin(const SizeExpr &size) const;
};

/// Has both ends if `index` is linear in the loops, and else neither.
Span spanOf(mlir::AffineExpr index, const Shape &loopSizes);
/// Of the result of an arith op, given those of its operands. It takes no overflow into account.
Span spanOf(mlir::Operation *op, llvm::ArrayRef<Span> operands);

} // namespace tw::frontend
