#include "graph/fusion/Indices.h"

using namespace mlir;

namespace tw::graph {
namespace {

constexpr int kFirstAxisSymbol = 1 << 20;

std::optional<SizeExpr> applyExpr(AffineExpr expr, const Indices &loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  const bool isSum = expr.getKind() == AffineExprKind::Add;
  if (!isSum && (expr.getKind() != AffineExprKind::Mul || !expr.isPureAffine()))
    return std::nullopt;
  const std::optional<SizeExpr> left = applyExpr(binary.getLHS(), loops);
  const std::optional<SizeExpr> right = applyExpr(binary.getRHS(), loops);
  if (!left || !right)
    return std::nullopt;
  return isSum ? *left + *right : *left * *right;
}

} // namespace

SizeExpr axisIndex(int axis) { return SizeExpr::symbol(kFirstAxisSymbol + axis); }

kernel::AxisSet axesIn(const Indices &indices) {
  kernel::AxisSet axes = 0;
  for (const SizeExpr &index : indices)
    for (const int symbol : index.symbols())
      if (symbol >= kFirstAxisSymbol)
        axes |= kernel::axisBit(symbol - kFirstAxisSymbol);
  return axes;
}

Shape coefficientsOf(const SizeExpr &index, size_t axisCount) {
  Shape coefficients(axisCount + 1);
  coefficients.back() = index.constantTerm();
  for (const SizeExpr::Term &term : index.symbolicTerms()) {
    size_t slot = axisCount;
    SizeExpr product = term.coefficient;
    for (const SizeExpr::Factor &factor : term.factors) {
      if (factor.symbol >= kFirstAxisSymbol)
        slot = factor.symbol - kFirstAxisSymbol;
      else
        product = product * SizeExpr(factor);
    }
    coefficients[slot] = coefficients[slot] + product;
  }
  return coefficients;
}

std::optional<Indices> applyMap(AffineMap map, const Indices &loops) {
  Indices indices;
  for (const AffineExpr expr : map.getResults()) {
    std::optional<SizeExpr> index = applyExpr(expr, loops);
    if (!index)
      return std::nullopt;
    indices.push_back(std::move(*index));
  }
  return indices;
}

SmallVector<Run> matchingRuns(const Shape &from, const Shape &to) {
  auto countBefore = [](const Shape &shape, size_t dim) {
    return elementCount(std::span(shape).first(dim));
  };
  SmallVector<Run> runs(1);
  size_t next = 0;
  auto takeUntil = [&](size_t end) {
    for (; next < end; ++next)
      if (to[next] != 1)
        runs.back().to.push_back(next);
  };
  for (size_t dim = 0; dim < from.size(); ++dim) {
    if (from[dim] == 1)
      continue;
    for (size_t cut = next + 1; cut < to.size() && !runs.back().from.empty(); ++cut)
      if (to[cut] != 1 && countBefore(to, cut) == countBefore(from, dim)) {
        takeUntil(cut);
        runs.emplace_back();
      }
    runs.back().from.push_back(dim);
  }
  takeUntil(to.size());
  return runs;
}

bool reshapesLinearly(const Shape &from, const Shape &to, const Shape *fromStrides) {
  for (const Run &run : matchingRuns(from, to))
    for (size_t place = 1; place < run.from.size(); ++place) {
      const size_t inner = run.from[place];
      if (fromStrides == nullptr ||
          (*fromStrides)[run.from[place - 1]] != (*fromStrides)[inner] * from[inner])
        return false;
    }
  return true;
}

Indices indicesBeforeReshape(const Shape &from, const Shape &to, const Indices &indices) {
  Indices before(from.size());
  for (const Run &run : matchingRuns(from, to)) {
    SizeExpr flat;
    for (const size_t dim : run.to)
      flat = flat * to[dim] + indices[dim];
    if (!run.from.empty())
      before[run.from.back()] = flat;
  }
  return before;
}

} // namespace tw::graph
