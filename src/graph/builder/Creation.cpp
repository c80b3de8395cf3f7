// The operators that compute elements from their positions.
#include "graph/builder/Emitter.h"
#include "graph/builder/Term.h"
#include "support/SizeBounds.h"

#include <cmath>

namespace tw::graph {
namespace {

/// Compares the diagonal that each element of a matrix lies on with `diagonal`.
Term compareWithDiagonal(Builder &builder, Emitter &emitter, std::string_view comparison,
                         const SizeExpr &rows, const SizeExpr &columns, const SizeExpr &diagonal) {
  const Term row(builder, emitter.positions({rows, 1}, 0));
  return (Term(builder, emitter.positions({columns}, 0)) - row).apply(comparison, diagonal);
}

} // namespace

Result<Value> Builder::arange(const SizeExpr &start, const SizeExpr &stop, int64_t step,
                              ElementType type) {
  if (step == 0)
    return emitter->error(ErrorKind::Input, "the step of arange cannot be 0");
  const SizeExpr distance = greater(step > 0 ? stop - start : start - stop, 0);
  const Shape shape{floorDiv(distance - 1, std::abs(step)) + 1};
  TW_CHECK(emitter->checkShape(shape));
  Term values(*this, emitter->positions(shape, 0));
  if (step != 1)
    values = values * step;
  return (start == 0 ? values : values + start).to(type);
}

Result<Value> Builder::arangeOfFloats(double start, double stop, double step, ElementType type) {
  const double count = std::ceil((stop - start) / step);
  if (step == 0 || std::isnan(count) || count > 0x1p56)
    return emitter->error(ErrorKind::Input, "arange cannot go from {} to {} in steps of {}", start,
                          stop, step);
  const Shape shape{static_cast<int64_t>(std::max(count, 0.0))};
  return (Term(*this, emitter->positions(shape, 0)) * step + start).to(type);
}

Result<Value> Builder::linspace(Value start, Value stop, const SizeExpr &count, bool hasEndpoint,
                                ElementType type) {
  if (start.rank() != 0 || stop.rank() != 0)
    return emitter->error(ErrorKind::Shape, "linspace needs two numbers, not the shapes {} and {}",
                          emitter->str(start.shape()), emitter->str(stop.shape()));
  TW_CHECK(emitter->checkShape({count}));
  const SizeExpr steps = greater(hasEndpoint ? count - 1 : count, 1);
  const Term first = Term(*this, start).to(ElementType::F64);
  const Term last = Term(*this, stop).to(ElementType::F64);
  const Term position(*this, emitter->positions({count}, 0));
  Term values = position * ((last - first) / steps) + first;
  if (hasEndpoint)
    values = position.apply("equal", steps).apply("where", last, values);
  return (isFloat(type) ? values : values.apply("floor")).to(type);
}

Result<Value> Builder::eye(const SizeExpr &rows, const SizeExpr &columns, const SizeExpr &diagonal,
                           ElementType type) {
  TW_CHECK(emitter->checkShape({rows, columns}));
  return compareWithDiagonal(*this, *emitter, "equal", rows, columns, diagonal).to(type);
}

Result<Value> Builder::triangle(Value x, bool isLower, const SizeExpr &diagonal) {
  TW_CHECK(emitter->checkRank(isLower ? "tril" : "triu", x, 2));
  return compareWithDiagonal(*this, *emitter, isLower ? "less_equal" : "greater_equal",
                             x.shape()[x.rank() - 2], x.shape().back(), diagonal)
      .apply("where", x, literalBool(false));
}

Result<Values> Builder::meshgrid(const Values &vectors, bool swapsFirstTwo) {
  Values spread;
  for (auto [number, vector] : llvm::enumerate(vectors)) {
    Shape shape(vectors.size(), 1);
    shape[swapsFirstTwo && vectors.size() > 1 && number < 2 ? 1 - number : number] = -1;
    TW_TRY(spread.emplace_back(), reshape(vector, shape));
  }
  return broadcastArrays(spread);
}

} // namespace tw::graph
