#include "support/SizeBounds.h"

#include <algorithm>

namespace tw {
namespace {

using Factor = SizeExpr::Factor;
using Term = SizeExpr::Term;

/// How many factors a proof may open up. Each can double the work.
constexpr int kMaxSteps = 6;

bool isNeverNegative(const SizeExpr &value, int steps);

bool isNeverNegative(const Term &term, int steps) {
  const auto holdsFor = [&](const SizeExpr &operand) { return isNeverNegative(operand, steps); };
  return term.coefficient > 0 && std::ranges::all_of(term.factors, [&](const Factor &factor) {
           return factor.kind == Factor::Kind::Max ? std::ranges::any_of(factor.operands, holdsFor)
                                                   : std::ranges::all_of(factor.operands, holdsFor);
         });
}

/// Of `rest + scale * factor`, by way of the factor's operands.
bool isNeverNegative(const SizeExpr &rest, int64_t scale, const Factor &factor, int steps) {
  if (factor.kind == Factor::Kind::FloorDiv) {
    const int64_t divisor = factor.operands[1].constant().value_or(0);
    const SizeExpr worstMultiple = factor.operands[0] - (scale > 0 ? divisor - 1 : 0);
    return divisor > 0 &&
           isNeverNegative(rest * divisor + worstMultiple * scale + (divisor - 1), steps);
  }
  const auto holdsFor = [&](const SizeExpr &it) {
    return isNeverNegative(rest + it * scale, steps);
  };
  return (factor.kind == Factor::Kind::Max) == (scale > 0)
             ? std::ranges::any_of(factor.operands, holdsFor)
             : std::ranges::all_of(factor.operands, holdsFor);
}

bool isNeverNegative(const SizeExpr &value, int steps) {
  const std::vector<Term> &terms = value.symbolicTerms();
  if (value.constantTerm() >= 0 &&
      std::ranges::all_of(terms, [&](const Term &term) { return isNeverNegative(term, steps); }))
    return true;
  const auto opaque = std::ranges::find_if(terms, [](const Term &term) {
    return term.factors.size() == 1 && term.factors[0].kind != Factor::Kind::Symbol;
  });
  if (steps == 0 || opaque == terms.end())
    return false;
  const Factor &factor = opaque->factors[0];
  return isNeverNegative(value - SizeExpr(factor) * opaque->coefficient, opaque->coefficient,
                         factor, steps - 1);
}

} // namespace

bool isAlwaysAtMost(const SizeExpr &a, const SizeExpr &b) {
  return isNeverNegative(b - a, kMaxSteps);
}

SizeExpr lesser(const SizeExpr &a, const SizeExpr &b) {
  if (isAlwaysAtMost(a, b))
    return a;
  return isAlwaysAtMost(b, a) ? b : min(a, b);
}

SizeExpr greater(const SizeExpr &a, const SizeExpr &b) {
  if (isAlwaysAtMost(a, b))
    return b;
  if (isAlwaysAtMost(b, a))
    return a;
  // A chain of slices would otherwise nest one maximum for each: max(max(n - 1, 0) - 1, 0).
  for (const Term &term : a.symbolicTerms()) {
    const Factor &factor = term.factors.front();
    const SizeExpr rest = a - SizeExpr(factor);
    if (factor.kind == Factor::Kind::Max && rest.constant())
      for (const size_t lower : {0, 1})
        if (isAlwaysAtMost(factor.operands[lower] + rest, b))
          return greater(factor.operands[1 - lower] + rest, b);
  }
  return max(a, b);
}

} // namespace tw
