#include "support/SizeSums.h"

namespace tw {
namespace {

using Factor = SizeExpr::Factor;

bool isJustA(Factor::Kind kind, const SizeExpr::Term &term) {
  return term.factors.size() == 1 && term.factors.front().kind == kind;
}

} // namespace

SizeExpr joinedSize(const SizeExpr &a, const SizeExpr &b) {
  SizeExpr sum = a + b;
  for (const SizeExpr::Term &high : sum.symbolicTerms()) {
    if (!isJustA(Factor::Kind::Max, high))
      continue;
    const Shape &p = high.factors.front().operands;
    for (const SizeExpr::Term &low : sum.symbolicTerms()) {
      if (!isJustA(Factor::Kind::Min, low) || low.coefficient != high.coefficient)
        continue;
      // Where their operands are equally far apart, both change sides at the same values.
      const Shape &q = low.factors.front().operands;
      for (const size_t side : {0, 1})
        if (p[0] - p[1] == q[side] - q[1 - side])
          return joinedSize(sum, (p[0] + q[1 - side] - max(p[0], p[1]) - min(q[0], q[1])) *
                                     high.coefficient);
    }
  }
  return sum;
}

} // namespace tw
