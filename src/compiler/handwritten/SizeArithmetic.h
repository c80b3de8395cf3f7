// Integer ops of the arith and index dialects, on sizes that are known only at each call. An i1 is
// 0 or 1, so comparisons and selections are sizes too: a < b is min(max(b - a, 0), 1).
#pragma once

#include "support/SizeExpr.h"

#include "mlir/IR/Operation.h"

namespace tw::handwritten {

struct SizeResult {
  SizeExpr value;
  /// Under which it is the op's result: nothing overflows, and what is unsigned is not negative.
  std::vector<Guard> conditions;
};

/// Nothing for an op that a size expression cannot stand for.
std::optional<SizeResult> evaluateOnSizes(mlir::Operation *op, std::span<const SizeExpr> operands);

/// Whether `op` is a division or a remainder.
bool divides(mlir::Operation *op);

/// `predicate` is spelled as both dialects do: eq, ne, slt, uge, ...
Guard guardOf(llvm::StringRef predicate, const SizeExpr &a, const SizeExpr &b);

/// That `value` fits an integer or index type, as a signed number.
std::vector<Guard> fitsType(const SizeExpr &value, mlir::Type type);

inline Guard atMost(SizeExpr left, SizeExpr right) {
  return {Guard::Kind::AtMost, std::move(left), std::move(right)};
}

} // namespace tw::handwritten
