// The operators that make an array longer: joining, padding and repeating.
#include "graph/GraphDialect.h"
#include "graph/builder/Emitter.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"
#include "support/SizeBounds.h"
#include "support/SizeSums.h"

#include "mlir/IR/Matchers.h"

namespace tw::graph {
namespace {

/// Requires `arrays` to have one shape, but for the dimension `except`.
Status requireSameShapes(Emitter &emitter, std::string_view name, const Values &arrays,
                         int except) {
  for (const Value array : arrays) {
    std::vector<SizePair> agreements;
    for (int dim = 0; dim < std::min(array.rank(), arrays[0].rank()); ++dim)
      if (dim != except)
        agreements.emplace_back(arrays[0].shape()[dim], array.shape()[dim]);
    if (array.rank() != arrays[0].rank() || emitter.symbols.equate(agreements))
      return emitter.error(ErrorKind::Shape, "{} cannot join the shapes {} and {}", name,
                           emitter.str(arrays[0].shape()), emitter.str(array.shape()));
  }
  return {};
}

/// Each dimension d of `x` is repeated counts[d] times: as a whole, or else element by element.
Result<Value> repeatDimensions(Builder &builder, Emitter &emitter, Value x, const Shape &counts,
                               bool asWhole) {
  Shape spread;
  Shape repeated;
  Shape merged;
  for (auto [size, count] : llvm::zip_equal(x.shape(), counts)) {
    if (!emitter.symbols.requireAtMost(0, count))
      return emitter.error(ErrorKind::Shape, "an array cannot be repeated {} times",
                           emitter.str(count));
    const size_t place = spread.size() + (asWhole ? 0 : 1);
    spread.push_back(size);
    repeated.push_back(size);
    merged.push_back(size * count);
    if (count != 1) {
      spread.insert(spread.begin() + place, 1);
      repeated.insert(repeated.begin() + place, count);
    }
  }
  return Term(builder, x).reshape(spread).then(&Builder::broadcastTo, repeated).reshape(merged);
}

/// The index in an axis of `size` whose element a mode of pad puts at `index`, which may be
/// outside.
using Fold = Expr (*)(Expr index, Expr size);

Expr wrapped(Expr index, Expr period) {
  const Expr rest = index % period;
  return select(rest < 0, rest + period, rest);
}

constexpr std::pair<std::string_view, Fold> kPadModes[]{
    {"edge", [](Expr index, Expr size) { return minimum(maximum(index, 0), size - 1); }},
    {"wrap", wrapped},
    {"reflect",
     [](Expr index, Expr size) {
       const Expr period = maximum(2 * size - 2, 1);
       const Expr place = wrapped(index, period);
       return minimum(place, period - place);
     }},
    {"symmetric",
     [](Expr index, Expr size) {
       const Expr place = wrapped(index, 2 * size);
       return minimum(place, 2 * size - 1 - place);
     }},
};

Result<Shape> paddedShape(Emitter &emitter, Value x, const std::vector<Margins> &margins) {
  if (std::ssize(margins) != x.rank())
    return emitter.error(ErrorKind::Shape,
                         "pad needs a pair of widths for each dimension of {}, but got {}",
                         emitter.str(x.shape()), margins.size());
  Shape shape = emitter.shapeOf(x);
  for (auto [size, widths] : llvm::zip_equal(shape, margins)) {
    for (const SizeExpr &width : {widths.first, widths.second})
      if (!emitter.symbols.requireAtMost(0, width))
        return emitter.error(ErrorKind::Shape, "pad cannot add {} elements", emitter.str(width))
            .note("to drop elements, slice the array");
    size = size + widths.first + widths.second;
  }
  TW_CHECK(emitter.checkShape(shape));
  return shape;
}

/// graph.slice pads only with a constant.
Result<Value> padByJoining(Builder &builder, Value x, const std::vector<Margins> &margins,
                           Value value) {
  for (auto [dim, widths] : llvm::enumerate(margins)) {
    Values parts;
    for (const SizeExpr &width : {widths.first, widths.second}) {
      Shape shape = x.shape();
      shape[dim] = width;
      TW_TRY(parts.emplace_back(), builder.full(shape, value, x.type()));
    }
    TW_TRY(x, builder.concat({parts[0], x, parts[1]}, dim));
  }
  return x;
}

/// The array of `shape` in which `fold` gives what lies around `x`. It starts `starts` into `x`.
Value foldedAround(Builder &builder, Emitter &emitter, Value x, const Shape &shape,
                   const Shape &starts, Fold fold) {
  const Shape own = emitter.shapeOf(x);
  std::vector<Operand> operands;
  for (auto [start, size] : llvm::zip_equal(starts, own)) {
    operands.push_back({builder.size(start), ElementType::I64});
    operands.push_back({builder.size(size), ElementType::I64});
  }
  return emitter.map(shape, x.type(), operands, [&](std::span<const Expr> e) {
    llvm::SmallVector<Expr> indices;
    for (int dim = 0; dim < x.rank(); ++dim)
      indices.push_back(starts[dim] == 0 && shape[dim] == own[dim]
                            ? emitter.loopIndex(dim)
                            : fold(emitter.position(dim) + e[2 * dim], e[2 * dim + 1]));
    return emitter.extract(x, indices);
  });
}

/// It gathers only the margins, and copies the rest in whole vectors.
Result<Value> padInParts(Builder &builder, Emitter &emitter, Value x,
                         const std::vector<Margins> &margins, Fold fold) {
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    const auto margin = [&](const SizeExpr &start, const SizeExpr &width) {
      Shape shape = emitter.shapeOf(x);
      Shape starts(x.rank());
      shape[dim] = width;
      starts[dim] = start;
      return foldedAround(builder, emitter, x, shape, starts, fold);
    };
    const auto &[before, after] = margins[dim];
    TW_TRY(x, builder.concat({margin(0 - before, before), x, margin(x.shape()[dim], after)}, dim));
  }
  return x;
}

/// Joins a few columns in one kernel, where one for each would write between the others' elements.
Result<Value> interleaved(Builder &builder, Emitter &emitter, const Values &columns) {
  const Term turn(builder, emitter.positions({std::ssize(columns)}, 0, ElementType::I32));
  Term joined(builder, columns.back());
  for (auto [number, column] : llvm::enumerate(llvm::drop_end(columns)))
    joined = turn.apply("equal", number).apply("where", column, joined);
  return joined;
}

} // namespace

Result<Value> Builder::concat(const Values &given, std::optional<int64_t> axis) {
  if (given.empty())
    return emitter->error(ErrorKind::Shape, "concat needs at least one array");
  Values arrays;
  for (const Value array : given) {
    TW_TRY(const auto along, alongAxis(*this, *emitter, array, axis));
    arrays.push_back(along.x);
  }
  TW_TRY(const int dim, emitter->normalizeAxis(axis.value_or(0), arrays[0]));
  TW_TRY(const ElementType type, emitter->located(commonType(arrays)));
  TW_CHECK(requireSameShapes(*emitter, "concat", arrays, dim));

  Shape shape = emitter->shapeOf(arrays[0]);
  shape[dim] = 0;
  Values parts;
  for (const Value array : arrays) {
    if (array.shape()[dim] == 0)
      continue;
    TW_TRY(parts.emplace_back(), astype(array, type));
    shape[dim] = joinedSize(shape[dim], array.shape()[dim]);
  }
  TW_CHECK(emitter->checkShape(shape));
  if (parts.size() <= 1)
    return parts.empty() ? astype(arrays[0], type) : parts[0];
  constexpr size_t kMostInterleaved = 4;
  if (dim > 0 && dim + 1 == std::ssize(shape) && parts.size() <= kMostInterleaved &&
      llvm::all_of(parts, [&](Value part) { return part.shape()[dim] == 1; }))
    return interleaved(*this, *emitter, parts);
  const auto inputs = llvm::map_to_vector(parts, [](Value part) { return part->ir; });
  return emitter->wrap(
      ConcatOp::create(emitter->builder, tensorType(shape, emitter->mlirType(type)), inputs, dim),
      type);
}

Result<Value> Builder::stack(const Values &arrays, int64_t axis) {
  if (arrays.empty())
    return emitter->error(ErrorKind::Shape, "stack needs at least one array");
  TW_CHECK(requireSameShapes(*emitter, "stack", arrays, -1));
  Values layers;
  for (const Value array : arrays) {
    TW_TRY(layers.emplace_back(), expandDims(array, {axis}));
  }
  return concat(layers, axis);
}

Result<Value> Builder::roll(Value x, const Shape &shifts, const std::optional<Axes> &axes) {
  if (!axes)
    return Term(*this, x).reshape({-1}).then(&Builder::roll, shifts, Axes{0}).reshape(x.shape());
  if (shifts.size() != axes->size() && shifts.size() != 1 && axes->size() != 1)
    return emitter->error(ErrorKind::Shape, "roll got {} shifts for {} axes", shifts.size(),
                          axes->size());
  for (size_t number = 0; number < (axes->size() == 1 ? shifts.size() : axes->size()); ++number) {
    TW_TRY(const int dim, emitter->normalizeAxis((*axes)[number % axes->size()], x));
    SizeExpr shift = shifts[number % shifts.size()];
    std::vector<Range> head = wholeRanges(emitter->shapeOf(x));
    std::vector<Range> tail = head;
    const SizeExpr size = head[dim].count;
    if (shift.constant() && size.constant().value_or(0) > 0)
      shift = *shift.constant() % *size.constant(); // so that the product below cannot overflow
    // The bounds matter only where the size is 0.
    const SizeExpr moved = lesser(greater(shift - floorDiv(shift, size) * size, 0), size);
    head[dim] = {0, size - moved};
    tail[dim] = {size - moved, moved};
    TW_TRY(x, concat({emitter->slice(x, tail), emitter->slice(x, head)}, dim));
  }
  return emitter->array(x);
}

Result<Value> Builder::tile(Value x, const Shape &counts) {
  const size_t rank = std::max(x.shape().size(), counts.size());
  TW_TRY(x, reshape(x, withRank(x.shape(), rank)));
  return repeatDimensions(*this, *emitter, x, withRank(counts, rank), /*asWhole=*/true);
}

Result<Value> Builder::repeat(Value x, const Shape &counts, std::optional<int64_t> axis) {
  TW_TRY(const auto along, alongAxis(*this, *emitter, x, axis));
  if (counts.size() == 1) {
    Shape all(along.x.rank(), 1);
    all[along.dim] = counts[0];
    return repeatDimensions(*this, *emitter, along.x, all, /*asWhole=*/false);
  }
  const SizeExpr &size = along.x.shape()[along.dim];
  if (emitter->symbols.equate(std::array{SizePair(size, std::ssize(counts))}))
    return emitter->error(ErrorKind::Shape, "repeat got {} counts for an axis of size {}",
                          counts.size(), emitter->str(size));
  std::vector<int64_t> ends;
  SizeExpr total = 0;
  for (const SizeExpr &count : counts) {
    if (count.constant().value_or(-1) < 0)
      return emitter->error(ErrorKind::Shape, "an element cannot be repeated {} times",
                            emitter->str(count));
    total = total + count;
    ends.push_back(*total.constant());
  }
  const std::array<int64_t, 2> layout{std::ssize(ends), 1};
  const Value boundaries = constant(ArrayView{.data = ends.data(),
                                              .type = ElementType::I64,
                                              .shape = {&layout[0], 1},
                                              .strides = {&layout[1], 1}});
  TW_TRY(const Value places, arange(0, total, 1, ElementType::I64));
  TW_TRY(const Value sources, searchSorted(boundaries, places, /*afterEqual=*/true));
  return take(along.x, sources, along.dim);
}

Result<Value> Builder::pad(Value x, const std::vector<Margins> &margins, Value value) {
  x = emitter->array(x);
  TW_TRY(const Shape shape, paddedShape(*emitter, x, margins));
  TW_CHECK(emitter->checkFits(value, x.type()));
  mlir::TypedAttr padding;
  if (!value.isWeak() ||
      !matchPattern(emitter->scalar(value, x.type()).value(), mlir::m_Constant(&padding)))
    return padByJoining(*this, x, margins, value);
  std::vector<Range> ranges;
  for (auto [size, widths] : llvm::zip_equal(shape, margins))
    ranges.push_back({0 - widths.first, size});
  return emitter->slice(x, ranges, padding);
}

Result<Value> Builder::padWithElements(Value x, const std::vector<Margins> &margins,
                                       std::string_view mode) {
  const auto *found = llvm::find_if(kPadModes, [&](const auto &row) { return row.first == mode; });
  if (found == std::end(kPadModes))
    return emitter->error(ErrorKind::Input, "pad has no mode '{}'", mode)
        .note("the modes are constant, {}", fmt::join(llvm::make_first_range(kPadModes), ", "));
  x = emitter->array(x);
  TW_TRY(const Shape shape, paddedShape(*emitter, x, margins));
  Shape starts;
  for (auto [dim, own, widths] : llvm::enumerate(x.shape(), margins)) {
    if (widths != Margins(0, 0) && !emitter->symbols.requireAtMost(1, own))
      return emitter->error(ErrorKind::Shape, "pad has no elements to repeat along axis {} of {}",
                            dim, emitter->str(x.shape()));
    starts.push_back(0 - widths.first);
  }
  constexpr int64_t kFewElements = 1 << 15;
  if (elementCount(shape).constant().value_or(kFewElements) < kFewElements)
    return foldedAround(*this, *emitter, x, shape, starts, found->second);
  return padInParts(*this, *emitter, x, margins, found->second);
}

} // namespace tw::graph
