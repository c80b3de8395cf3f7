#include "support/Limits.h"

namespace tw {
namespace {

constexpr size_t kLongestFormula = 1024;

size_t lengthOf(const SizeExpr &size) {
  size_t length = 1;
  for (const SizeExpr::Term &term : size.symbolicTerms())
    for (const SizeExpr::Factor &factor : term.factors)
      length +=
          factor.operands.empty() ? 1 : lengthOf(factor.operands[0]) + lengthOf(factor.operands[1]);
  return length;
}

} // namespace

bool hasTooManyElements(std::span<const SizeExpr> shape) {
  constexpr int64_t kMostElements = int64_t{1} << 56;
  SizeExpr count = 1;
  for (const SizeExpr &size : shape)
    count = count * std::max<int64_t>(size.constant().value_or(1), 1);
  return *count.constant() > kMostElements;
}

bool isManageable(const SizeExpr &size) { return lengthOf(size) <= kLongestFormula; }

} // namespace tw
