// Sorting and searching. In the portable form of a sort (graph/Indirect.h), each element of the
// result finds out for itself where it comes from.
#include "graph/Indirect.h"
#include "graph/builder/Emitter.h"
#include "graph/builder/Gather.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"

#include <cmath>
#include <limits>

namespace tw::graph {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Expr isNaN(Expr x) { return x != x; } // NOLINT(misc-redundant-expression)

/// Whether `a` sorts before `b`, with NaN last.
Expr precedes(Expr a, Expr b) { return a.isFloat() ? (a < b) | (isNaN(b) & ~isNaN(a)) : a < b; }

/// The rows of a matrix, and the order that they are to be put in.
struct Rows {
  Value keys;
  bool descends;

  Expr beats(Expr a, Expr b) const { return descends ? precedes(b, a) : precedes(a, b); }
};

/// An element's place is the number of those before it. That takes two kernels for any length, and
/// a time that grows with its square.
Term sortByCounting(Builder &builder, Emitter &emitter, const Rows &rows, const SizeExpr &count) {
  const Shape &shape = rows.keys.shape();
  const ElementType type = positionType(shape[1]);
  const ReduceOptions overOthers{.axes = Axes{1}, .type = type};
  const std::array pair{Operand{rows.keys, rows.keys.type(), {0, 1}},
                        Operand{rows.keys, rows.keys.type(), {0, 2}}};
  const Value isBefore = emitter.map(
      {shape[0], shape[1], shape[1]}, ElementType::Bool, pair, [&](std::span<const Expr> e) {
        const Expr isEarlier = emitter.position(1) < emitter.position(2);
        return rows.beats(e[0], e[1]) | (isEarlier & ~rows.beats(e[1], e[0]));
      });
  const Term places = Term(builder, isBefore).reduce("sum", overOthers).expandDims({2});
  return places.apply("equal", emitter.positions({count}, 0, type))
      .apply("where", emitter.positions({shape[1], 1}, 0, type), 0)
      .reduce("sum", overOthers);
}

/// Merges pairs of sorted runs of positions, (rows, runs, length), and keeps the first `kept` of
/// each. A binary search tells an element how many of those before it come from the left run.
Value mergeRuns(Emitter &emitter, const Rows &rows, Value runs, int64_t kept) {
  const int64_t length = *runs.shape()[2].constant();
  const int64_t keyCount = *rows.keys.shape()[1].constant();
  const Shape shape{runs.shape()[0], floorDiv(runs.shape()[1], 2), kept};
  return emitter.map(shape, runs.type(), {}, [&](std::span<const Expr>) {
    const Expr row = emitter.loopIndex(0);
    const Expr place = emitter.position(2);
    const auto positionAt = [&](int side, const Expr &index) {
      return emitter.extract(runs, {row, emitter.position(1) * 2 + side, index});
    };
    // Positions beyond the keys only fill the last runs up.
    const auto rightWins = [&](const Expr &inLeft, const Expr &inRight) {
      const Expr left = positionAt(0, inLeft);
      const Expr right = positionAt(1, inRight);
      return (inRight < length) & (right < keyCount) &
             rows.beats(emitter.extract(rows.keys, {row, right}),
                        emitter.extract(rows.keys, {row, left}));
    };
    const Expr most = minimum(place, length);
    Expr taken = place.like(0);
    for (auto step = static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::min(length, kept - 1)));
         step > 0; step /= 2) {
      const Expr more = taken + step;
      taken = select((more <= most) & ~rightWins(more - 1, place - more), more, taken);
    }
    return select((taken < length) & ~rightWins(taken, place - taken), positionAt(0, taken),
                  positionAt(1, place - taken));
  });
}

/// A kernel for each doubling of the runs, which never get longer than `count`.
Term sortByMerging(Builder &builder, Emitter &emitter, const Rows &rows, int64_t count) {
  const Shape &shape = rows.keys.shape();
  const auto padded = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(*shape[1].constant()));
  Value runs = emitter.positions({shape[0], padded, 1}, 1, positionType(padded));
  for (int64_t span = 2; span <= padded; span *= 2)
    runs = mergeRuns(emitter, rows, runs, std::min(span, count));
  return Term(builder, runs).reshape({shape[0], count});
}

/// Gives the keys, unless it has a type for their positions.
Value sortDirectly(Emitter &emitter, const Rows &rows, std::optional<ElementType> positions) {
  const ElementType type = positions.value_or(rows.keys.type());
  return emitter.wrap(indirect::SortRowsOp::create(
                          emitter.builder, tensorType(rows.keys.shape(), emitter.mlirType(type)),
                          rows.keys->ir, isUnsigned(rows.keys.type()), rows.descends,
                          positions.has_value()),
                      type);
}

/// Gives the first `count` positions, as i64.
Result<Value> sortWhole(Builder &builder, Emitter &emitter, const Rows &rows,
                        const SizeExpr &count) {
  constexpr int64_t kLongestCounted = 2048;
  const Shape &shape = rows.keys.shape();
  const int64_t length = shape[1].constant().value_or(0);
  const int64_t kept = count.constant().value_or(0);
  TW_TRY(const Value portable,
         (length <= kLongestCounted || kept == 0 ? sortByCounting(builder, emitter, rows, count)
                                                 : sortByMerging(builder, emitter, rows, kept))
             .to(ElementType::I64));

  emitter.symbols.requireAtMost(shape[1], std::max<int64_t>(length, INT32_MAX));
  const Value order = sortDirectly(emitter, rows, positionType(length));
  TW_TRY(const Value direct,
         builder.astype(emitter.slice(order, std::array{Range{0, shape[0]}, Range{0, count}}),
                        ElementType::I64));
  return emitter.wrap(indirect::EitherOp::create(emitter.builder, portable->ir, direct->ir),
                      ElementType::I64);
}

/// The element of each block, (rows, blocks, size), that sorts first. NaN is the greatest.
Term bestOf(const Term &blocks, ElementType type, bool descends) {
  const ReduceOptions within{.axes = Axes{2}};
  if (descends || !isFloat(type))
    return blocks.reduce(descends ? "max" : "min", within);
  const Term missing = blocks.apply("isnan");
  const Value highest = limitOf(blocks.builder(), type, /*isHighest=*/true);
  return missing.reduce("all", within)
      .apply("where", kNaN, missing.apply("where", highest, blocks).reduce("min", within));
}

/// The first `count` elements lie in the `count` whole blocks of `size` whose best elements come
/// first, or after the last block. That leaves two short sorts.
Result<Value> selectFromBlocks(Builder &builder, Emitter &emitter, const Rows &rows, int64_t count,
                               int64_t size) {
  const ElementType type = rows.keys.type();
  const SizeExpr lines = rows.keys.shape()[0];
  const SizeExpr length = rows.keys.shape()[1];
  const SizeExpr whole = floorDiv(length, size);
  const SizeExpr blocks = max(whole, count);
  const Value last = isFloat(type) && !rows.descends ? builder.literalFloat(kNaN)
                                                     : limitOf(builder, type, !rows.descends);
  const auto first = [&](const Term &keys, bool descends) {
    return keys.and_then(
        [&](Value x) { return sortWhole(builder, emitter, {x, descends}, count); });
  };
  const Term blocked =
      Term(builder, emitter.slice(rows.keys, std::array{Range{0, lines}, Range{0, whole * size}}))
          .reshape({lines, whole, size});
  TW_TRY(const Value best, first(bestOf(blocked, type, rows.descends)
                                     .then(&Builder::pad, {{0, 0}, {0, blocks - whole}}, last),
                                 rows.descends));
  // In their own order, so that equal elements keep theirs.
  TW_TRY(const Value order, first(Term(builder, best).to(ElementType::I32), /*descends=*/false));
  const Term chosen(builder, builder.pad(pickAlong(emitter, best, order, 1), {{0, 0}, {0, 1}},
                                         builder.size(blocks)));
  TW_TRY(const Value candidates,
         (chosen.expandDims({2}) * size + builder.arange(0, size, 1, ElementType::I64))
             .reshape({lines, (count + 1) * size}));
  const Term keys = Term(builder, candidates)
                        .apply("less", length)
                        .apply("where", pickAlong(emitter, rows.keys, candidates, 1), last);
  TW_TRY(const Value winners, first(keys, rows.descends));
  return pickAlong(emitter, candidates, winners, 1);
}

Result<Value> sortRows(Builder &builder, Emitter &emitter, const Rows &rows,
                       const SizeExpr &count) {
  constexpr int64_t kLongestUnselected = 256;
  constexpr int64_t kBlockUnit = 8;
  const std::optional<int64_t> length = rows.keys.shape()[1].constant();
  const int64_t kept = count.constant().value_or(0);
  if (kept == 0 || (length && *length < std::max(kLongestUnselected, 4 * kBlockUnit * kept)))
    return sortWhole(builder, emitter, rows, count);
  // This size gives the two sorts the same length.
  const auto size = length ? static_cast<int64_t>(std::sqrt(*length / kept)) : 2 * kBlockUnit;
  return selectFromBlocks(builder, emitter, rows, kept, roundUp(size, kBlockUnit));
}

/// Applies `change` to a matrix whose rows are the lines of `x` along `dim`.
Result<Value> alongRows(Builder &builder, Emitter &emitter, Value x, int dim,
                        llvm::function_ref<Result<Value>(Value)> change) {
  TW_TRY(const Value moved, builder.moveAxes(x, {dim}, {-1}));
  Shape shape = emitter.shapeOf(moved);
  const SizeExpr length = shape.back();
  shape.pop_back();
  TW_TRY(const Value changed,
         builder.reshape(moved, {elementCount(shape), length}).and_then(change));
  shape.push_back(changed.shape()[1]);
  return Term(builder, changed).reshape(shape).then(&Builder::moveAxes, {-1}, {dim});
}

} // namespace

Result<Value> Builder::sortedPositions(Value x, int64_t axis, const SizeExpr &count,
                                       bool descends) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  if (!emitter->symbols.requireAtMost(0, count) ||
      !emitter->symbols.requireAtMost(count, emitter->shapeOf(x)[dim]))
    return emitter->error(ErrorKind::Shape, "axis {} of {} has no first {} elements", dim,
                          emitter->str(x.shape()), emitter->str(count));
  return alongRows(*this, *emitter, x, dim, [&](Value keys) {
    return sortRows(*this, *emitter, {keys, descends}, resolve(count));
  });
}

Result<Value> Builder::sort(Value x, int64_t axis, bool descends) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  return alongRows(*this, *emitter, x, dim, [&](Value keys) -> Result<Value> {
    const Rows rows{keys, descends};
    TW_TRY(const Value order, sortWhole(*this, *emitter, rows, emitter->shapeOf(keys)[1]));
    const Value portable = pickAlong(*emitter, keys, order, 1);
    const Value direct = sortDirectly(*emitter, rows, std::nullopt);
    return emitter->wrap(indirect::EitherOp::create(emitter->builder, portable->ir, direct->ir),
                         keys.type());
  });
}

// A binary search, unrolled: each step tries to pass the next power of two of elements.
Result<Value> Builder::searchSorted(Value sorted, Value values, bool afterEqual) {
  constexpr int64_t kLongestSymbolic = (int64_t{1} << 32) - 1;
  if (sorted.rank() != 1)
    return emitter->error(ErrorKind::Shape, "searchsorted needs a vector, not the shape {}",
                          emitter->str(sorted.shape()));
  TW_TRY(const ElementType type, emitter->located(commonType(std::array{sorted, values})));
  TW_CHECK(emitter->checkFits(values, type));
  const SizeExpr length = emitter->shapeOf(sorted)[0];
  const int64_t longest = length.constant().value_or(kLongestSymbolic);
  emitter->symbols.requireAtMost(length, longest);

  const Shape &shape = values.shape();
  const std::array operands{Operand{values, type, broadcastLoops(shape, shape)},
                            Operand{size(length), ElementType::I64}};
  return emitter->map(shape, ElementType::I64, operands, [&](std::span<const Expr> e) {
    Expr passed = e[1].like(0);
    for (auto step = static_cast<int64_t>(llvm::bit_floor<uint64_t>(longest)); step > 0;
         step /= 2) {
      const Expr last = passed + (step - 1);
      const Expr element =
          emitter->extract(sorted, {last}).to(emitter->mlirType(type), isUnsigned(type));
      const Expr isBefore = afterEqual ? ~precedes(e[0], element) : precedes(element, e[0]);
      passed = select((last < e[1]) & isBefore, passed + step, passed);
    }
    return passed;
  });
}

Result<Value> Builder::isIn(Value x, Value candidates) {
  constexpr int64_t kMostCompared = 128;
  if (candidates.isWeak())
    return Term(*this, x).apply("equal", candidates).to(ElementType::Bool);
  TW_TRY(const Value line, reshape(candidates, {-1}));
  const SizeExpr count = emitter->shapeOf(line)[0];
  const auto isFew = [](const SizeExpr &size) {
    return size.constant().value_or(INT64_MAX) <= kMostCompared;
  };
  if (isFew(count) || isFew(elementCount(x.shape())) || !promoteTypes(x.type(), line.type())) {
    const Term each = x.isWeak() ? Term(*this, x) : Term(*this, expandDims(x, {-1}));
    return each.apply("equal", line).reduce("any", {Axes{-1}});
  }
  TW_TRY(const Value sorted, sort(line, 0, /*descends=*/false));
  TW_TRY(const Value keys, reshape(x, {elementCount(x.shape())}));
  TW_TRY(const Value places, searchSorted(sorted, keys, /*afterEqual=*/false));
  return Term(*this, pickAlong(*emitter, sorted, places, 0))
      .apply("equal", keys)
      .apply("logical_and", Term(*this, places).apply("less", count))
      .reshape(x.shape());
}

} // namespace tw::graph
