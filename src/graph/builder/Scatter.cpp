// A scatter, as a gather: each element of the result looks for the updates that name it. So no two
// threads write one place, and the result repeats to the bit.
#include "graph/builder/Emitter.h"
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
Term lastUpdateBySorting(const Scatter &scatter) {
  const Term indices = scatter.indices.reshape({scatter.updates});
  const Term order = indices.then(&Builder::sortedPositions, 0, scatter.updates, false);
  const Term sorted = indices.then(&Builder::take, order, 0);
  const Value place = scatter.line(scatter.places, 0);
  const Term last = (sorted.then(&Builder::searchSorted, place, true) - 1).apply("maximum", 0);
  Shape shape(scatter.indices.value().rank(), 1);
  shape[scatter.dim] = scatter.places;
  return sorted.then(&Builder::take, last, 0)
      .apply("equal", place)
      .apply("where", order.then(&Builder::take, last, 0), -1)
      .reshape(shape);
}

Term replaced(const Scatter &scatter, Value x, const Term &updates) {
  constexpr int64_t kMostCompared = 4096;
  const bool sorts = scatter.updates.constant().value_or(0) > kMostCompared &&
                     elementCount(scatter.indices.value().shape()) == scatter.updates;
  const Term last = sorts ? lastUpdateBySorting(scatter) : lastUpdateByComparing(scatter);
  // Where a symbolic number of updates is 0, there must still be something to read.
  std::vector<Margins> spare(x.rank());
  spare[scatter.dim].second = scatter.updates.constant() ? 0 : 1;
  const Term picked = updates.then(&Builder::pad, spare, updates.builder().literalBool(false))
                          .then(&Builder::takeAlongAxis, last.apply("maximum", 0), scatter.dim);
  return last.apply("less", 0).apply("where", x, picked);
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
  return reduction ? joined(scatter, x, all, *reduction) : replaced(scatter, x, all);
}

} // namespace tw::graph
