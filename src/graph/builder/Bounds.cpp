#include "graph/builder/Bounds.h"

#include <algorithm>

namespace tw::graph {
namespace {

using Factor = SizeExpr::Factor;

bool isNeverNegative(const SizeExpr &size);

/// The same for `rest + coefficient * factor`, from the bounds that the factor's operands give it.
bool isNeverNegative(const SizeExpr &rest, int64_t coefficient, const Factor &factor) {
  const SizeExpr &a = factor.operands[0];
  const SizeExpr &b = factor.operands[1];
  if (factor.kind != Factor::Kind::FloorDiv) {
    const auto holdsFor = [&](const SizeExpr &x) {
      return isNeverNegative(rest + coefficient * x);
    };
    const bool eitherIsEnough = (factor.kind == Factor::Kind::Max) == (coefficient > 0);
    return eitherIsEnough ? holdsFor(a) || holdsFor(b) : holdsFor(a) && holdsFor(b);
  }
  if (b.constant().value_or(0) <= 0)
    return coefficient > 0 && isNeverNegative(a) && isNeverNegative(b) && isNeverNegative(rest);
  // The quotient is from (a - b + 1) / b to a / b, and the whole is an integer.
  return isNeverNegative(rest * b + coefficient * (coefficient > 0 ? a - b + 1 : a) + b - 1);
}

bool isNeverNegative(const SizeExpr &size) {
  for (const SizeExpr::Term &term : size.symbolicTerms())
    if (term.factors.size() == 1 && term.factors[0].kind != Factor::Kind::Symbol)
      return isNeverNegative(size - term.coefficient * SizeExpr(term.factors[0]), term.coefficient,
                             term.factors[0]);
  const auto isSize = [](const Factor &factor) {
    return factor.kind == Factor::Kind::Symbol || isNeverNegative(0, 1, factor);
  };
  return size.constantTerm() >= 0 &&
         std::ranges::all_of(size.symbolicTerms(), [&](const SizeExpr::Term &term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, isSize);
         });
}

} // namespace

bool isSurelyAtMost(const SizeExpr &a, const SizeExpr &b) { return isNeverNegative(b - a); }

SizeExpr lesser(const SizeExpr &a, const SizeExpr &b) {
  if (isSurelyAtMost(a, b))
    return a;
  return isSurelyAtMost(b, a) ? b : min(a, b);
}

SizeExpr greater(const SizeExpr &a, const SizeExpr &b) {
  if (isSurelyAtMost(a, b))
    return b;
  return isSurelyAtMost(b, a) ? a : max(a, b);
}

} // namespace tw::graph
