// The products of linear algebra, and diagonals.
#include "graph/builder/Contraction.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "support/SizeBounds.h"

namespace tw::graph {
namespace {

/// The dimensions of a matmul's operand before its matrix.
Shape batchOf(Value x) {
  return {x.shape().begin(), x.shape().end() - std::min<int64_t>(x.rank(), 2)};
}

Labels firstLabels(size_t count) {
  const auto labels = llvm::seq(static_cast<int>(count));
  return {labels.begin(), labels.end()};
}

Failure mismatch(const Emitter &emitter, std::string_view name, Value a, Value b,
                 const std::string &reason) {
  return emitter.error(ErrorKind::Shape, "{} cannot multiply the shapes {} and {}: {}", name,
                       emitter.str(a.shape()), emitter.str(b.shape()), reason);
}

std::string difference(const Emitter &emitter, std::string_view kind, const SizePair &sizes) {
  return fmt::format("the {} sizes {} and {} differ", kind, emitter.str(sizes.first),
                     emitter.str(sizes.second));
}

Result<Value> multiply(Builder &builder, Emitter &emitter, const Factor &a, const Factor &b,
                       const Labels &result, std::optional<ElementType> type = {}) {
  if (!type) {
    TW_TRY(type, emitter.located(promoteTypes(a.value.type(), b.value.type())));
  }
  return contract(builder, emitter, {a, b}, result, *type);
}

} // namespace

Result<Value> Builder::matmul(Value a, Value b, std::optional<ElementType> type) {
  if (a.rank() == 0 || b.rank() == 0)
    return mismatch(*emitter, "matmul", a, b, "each needs at least one dimension");
  const bool hasRows = a.rank() > 1;
  const bool hasColumns = b.rank() > 1;
  const SizePair depths(a.shape().back(), b.shape()[b.rank() - (hasColumns ? 2 : 1)]);
  std::vector<SizePair> agreements{depths};
  const Shape batch = broadcastShapes(batchOf(a), batchOf(b), agreements);
  if (const std::optional<SizePair> clash = emitter->symbols.equate(agreements))
    return mismatch(*emitter, "matmul", a, b,
                    difference(*emitter, clash == depths ? "inner" : "batch", *clash));

  // The labels are (batch..., i, j, k). A vector has no i or no j.
  const Labels result = firstLabels(batch.size() + hasRows + hasColumns);
  const auto depth = static_cast<int>(result.size());
  Factor left{a, broadcastLoops(batchOf(a), batch)};
  Factor right{b, broadcastLoops(batchOf(b), batch)};
  if (hasRows)
    left.labels.push_back(static_cast<int>(batch.size()));
  left.labels.push_back(depth);
  right.labels.push_back(depth);
  if (hasColumns)
    right.labels.push_back(result.back());
  return multiply(*this, *emitter, left, right, result, type);
}

Result<Value> Builder::tensordot(Value a, Value b, const Axes &axesOfA, const Axes &axesOfB) {
  if (axesOfA.size() != axesOfB.size())
    return mismatch(*emitter, "tensordot", a, b, "each needs as many axes to sum over");
  TW_TRY(const std::vector<int> summedOfA, emitter->normalizeAxes(axesOfA, a));
  TW_TRY(const std::vector<int> summedOfB, emitter->normalizeAxes(axesOfB, b));
  Labels result = firstLabels(a.rank() + b.rank());
  const Factor left{emitter->array(a), {result.begin(), result.begin() + a.rank()}};
  Factor right{emitter->array(b), {result.begin() + a.rank(), result.end()}};
  std::vector<SizePair> agreements;
  for (auto [ofA, ofB] : llvm::zip_equal(summedOfA, summedOfB)) {
    agreements.emplace_back(a.shape()[ofA], b.shape()[ofB]);
    std::erase(result, left.labels[ofA]);
    std::erase(result, right.labels[ofB]);
    right.labels[ofB] = left.labels[ofA];
  }
  if (const std::optional<SizePair> clash = emitter->symbols.equate(agreements))
    return mismatch(*emitter, "tensordot", a, b, difference(*emitter, "inner", *clash));
  return multiply(*this, *emitter, left, right, result);
}

Result<Value> Builder::vecdot(Value a, Value b, int64_t axis) {
  TW_TRY(const Value left, moveAxes(a, {axis}, {-1}));
  TW_TRY(const Value right, moveAxes(b, {axis}, {-1}));
  const SizePair depths(left.shape().back(), right.shape().back());
  std::vector<SizePair> agreements{depths};
  const Shape shape = broadcastShapes(left.shape(), right.shape(), agreements);
  if (const std::optional<SizePair> clash = emitter->symbols.equate(agreements))
    return mismatch(*emitter, "vecdot", a, b,
                    difference(*emitter, clash == depths ? "inner" : "batch", *clash));
  return multiply(*this, *emitter, {left, broadcastLoops(left.shape(), shape)},
                  {right, broadcastLoops(right.shape(), shape)}, firstLabels(shape.size() - 1));
}

Result<Value> Builder::outer(Value a, Value b) {
  return Term(*this, reshape(a, {-1, 1})) * reshape(b, {-1});
}

Result<Value> Builder::cross(Value a, Value b, int64_t axis) {
  TW_TRY(const Value left, moveAxes(a, {axis}, {-1}));
  TW_TRY(const Value right, moveAxes(b, {axis}, {-1}));
  if (emitter->symbols.equate(
          std::array{SizePair(left.shape().back(), 3), SizePair(right.shape().back(), 3)}))
    return mismatch(*emitter, "cross", a, b, fmt::format("axis {} must have size 3", axis));
  const auto product = [&](int ofLeft, int ofRight) {
    return Term(*this, index(left, {Ellipsis{}, SizeExpr(ofLeft % 3)})) *
           index(right, {Ellipsis{}, SizeExpr(ofRight % 3)});
  };
  Values components;
  for (int own = 0; own < 3; ++own) {
    TW_TRY(components.emplace_back(), product(own + 1, own + 2) - product(own + 2, own + 1));
  }
  return stack(components, axis);
}

Result<Value> Builder::diagonal(Value x, const SizeExpr &offset) {
  TW_CHECK(emitter->checkRank("diagonal", x, 2));
  std::vector<Range> ranges = wholeRanges(emitter->shapeOf(x));
  Range &rows = ranges[x.rank() - 2];
  Range &columns = ranges.back();
  rows.start = greater(0 - offset, 0);
  columns.start = greater(offset, 0);
  rows.count = columns.count =
      greater(lesser(rows.count - rows.start, columns.count - columns.start), 0);
  const Labels result = firstLabels(x.rank() - 1);
  Factor square{emitter->slice(x, ranges), result};
  square.labels.push_back(result.back());
  return contract(*this, *emitter, {square}, result, x.type());
}

} // namespace tw::graph
