// The portable form of a scatter (graph/Indirect.h) is a gather: each element of the result looks
// for the updates that name it. So no two threads write one place, and the result repeats to the
// bit.
#include "graph/Indirect.h"
#include "graph/builder/Emitter.h"
#include "graph/builder/Gather.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"

namespace tw::graph {
namespace {

struct Scatter {
  Emitter &emitter;
  /// Checked, and counted from the front.
  Term indices;
  int dim;
  /// The sizes along `dim` of the indices and of the result.
  SizeExpr updates;
  SizeExpr places;

  /// Positions along `dim`, followed by `more` dimensions besides those of the indices.
  Value line(const SizeExpr &size, int more) const {
    Shape shape(indices.value().rank() - dim + more, 1);
    shape[0] = size;
    return emitter.positions(shape, 0, positionType(updates + places));
  }
  /// Whether an update, along `dim`, is for a place, along the next dimension.
  Term matches() const {
    return indices.to(positionType(updates + places))
        .expandDims({dim + 1})
        .apply("equal", line(places, 0));
  }
};

/// For each place, the number of the last update for it, or -1. It compares every pair.
Term lastUpdateByComparing(const Scatter &scatter) {
  return scatter.matches()
      .apply("where", scatter.line(scatter.updates, 1), -1)
      .reduce("max", {.axes = Axes{scatter.dim}, .allowEmpty = true});
}

/// The same, for one long line of indices.
Result<Value> lastUpdateBySorting(const Scatter &scatter) {
  Builder &builder = scatter.indices.builder();
  const auto pick = [&](Value x, Value at) {
    return Term(builder, pickAlong(scatter.emitter, x, at, 0));
  };
  TW_TRY(const Value indices, scatter.indices.reshape({scatter.updates}));
  TW_TRY(const Value order, builder.sortedPositions(indices, 0, scatter.updates, false));
  const Term sorted = pick(indices, order);
  const Value place = scatter.emitter.positions({scatter.places}, 0);
  TW_TRY(const Value last,
         (sorted.then(&Builder::searchSorted, place, true) - 1).apply("maximum", 0));
  Shape shape(scatter.indices.value().rank(), 1);
  shape[scatter.dim] = scatter.places;
  return pick(*sorted, last)
      .apply("equal", place)
      .apply("where", pick(order, last), -1)
      .reshape(shape);
}

Result<Value> replaced(const Scatter &scatter, Value x, const Term &updates) {
  constexpr int64_t kMostCompared = 4096;
  const bool sorts = scatter.updates.constant().value_or(0) > kMostCompared &&
                     elementCount(scatter.indices.value().shape()) == scatter.updates;
  TW_TRY(const Value last, sorts ? lastUpdateBySorting(scatter) : lastUpdateByComparing(scatter));
  return Term(updates.builder(), last)
      .apply("less", 0)
      .apply("where", x, pickAlong(scatter.emitter, *updates, last, scatter.dim));
}

Result<Value> joined(const Scatter &scatter, Value x, const Term &updates, std::string_view name) {
  Builder &builder = updates.builder();
  const std::array<std::tuple<std::string_view, std::string_view, Value>, 4> reductions{{
      {"sum", "add", builder.literalBool(false)},
      {"prod", "multiply", builder.literalBool(true)},
      {"max", "maximum", limitOf(builder, x.type(), /*isHighest=*/false)},
      {"min", "minimum", limitOf(builder, x.type(), /*isHighest=*/true)},
  }};
  for (const auto &[reduction, function, identity] : reductions)
    if (reduction == name)
      return scatter.matches()
          .apply("where", updates.expandDims({scatter.dim + 1}), identity)
          .reduce(name, {.axes = Axes{scatter.dim}, .type = x.type(), .allowEmpty = true})
          .apply(function, x);
  return scatter.emitter.error(ErrorKind::Input, "a scatter has no reduction '{}'", name);
}

/// The type in which the direct form joins updates. Its sums are running ones, so a long one needs
/// more bits.
ElementType typeForJoining(ElementType type, std::string_view reduction, const SizeExpr &updates) {
  constexpr int64_t kLongSum = 1024;
  if (wideType(type) == ElementType::F32 && reduction == "sum" &&
      updates.constant().value_or(kLongSum) >= kLongSum)
    return ElementType::F64;
  return type == ElementType::Bool ? ElementType::U8 : wideType(type);
}

std::string combinerFor(ElementType type, std::string_view reduction) {
  if (type == ElementType::Bool)
    return reduction == "sum" || reduction == "max" ? "or" : "and";
  if (reduction == "sum" || reduction == "prod")
    return reduction == "sum" ? "add" : "mul";
  return std::string(reduction) + (isUnsigned(type) ? "u" : "");
}

Result<Value> directly(const Scatter &scatter, Value x, const Term &given,
                       std::optional<std::string_view> reduction) {
  Builder &builder = given.builder();
  mlir::ImplicitLocOpBuilder &ops = scatter.emitter.builder;
  const ElementType type =
      reduction ? typeForJoining(x.type(), *reduction, scatter.updates) : x.type();
  TW_TRY(const Value base, builder.astype(x, type));
  TW_TRY(const Value updates, given.to(type));
  TW_TRY(const Value indices, scatter.indices.then(&Builder::broadcastTo, updates.shape()));
  const mlir::Value result = indirect::ScatterOp::create(
      ops, base->ir, indices->ir, updates->ir, scatter.dim,
      reduction ? ops.getStringAttr(combinerFor(x.type(), *reduction)) : nullptr);
  return builder.astype(scatter.emitter.wrap(result, type), x.type());
}

} // namespace

Result<Value> Builder::putAlongAxis(Value x, Value indices, Value updates, int64_t axis,
                                    std::optional<std::string_view> reduction) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  Shape shape = emitter->shapeOf(x);
  const SizeExpr places = shape[dim];
  if (indices.rank() == x.rank())
    shape[dim] = emitter->shapeOf(indices)[dim];
  if (indices.rank() != x.rank() || !broadcastsTo(*emitter, indices.shape(), shape) ||
      !broadcastsTo(*emitter, updates.shape(), shape))
    return emitter->error(
        ErrorKind::Shape, "cannot put the updates {} at the indices {} along axis {} of {}",
        emitter->str(updates.shape()), emitter->str(indices.shape()), dim, emitter->str(x.shape()));
  TW_TRY(const Value checked, checkedIndices("a scatter", indices, dim, places));
  if (shape[dim] == 0)
    return x;
  const Scatter scatter{*emitter, Term(*this, checked), dim, shape[dim], places};
  const Term all = Term(*this, updates).to(x.type()).then(&Builder::broadcastTo, shape);
  TW_TRY(const Value direct, directly(scatter, x, all, reduction));
  TW_TRY(const Value portable,
         reduction ? joined(scatter, x, all, *reduction) : replaced(scatter, x, all));
  return emitter->wrap(indirect::EitherOp::create(emitter->builder, portable->ir, direct->ir),
                       x.type());
}

} // namespace tw::graph
