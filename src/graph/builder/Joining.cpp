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

/// Whether each margin is one slice of its axis, and the array is large enough for that to matter.
bool padsBySlices(const Shape &shape, const std::vector<Margins> &margins, std::string_view mode) {
  constexpr int64_t kFewElements = 1 << 15;
  return elementCount(shape).constant().value_or(kFewElements) >= kFewElements &&
         llvm::all_of_zip(shape, margins, [&](const SizeExpr &size, const Margins &widths) {
           return mode == "edge" || widths == Margins(0, 0) ||
                  (size - max(widths.first, widths.second)).constant().value_or(0) > 0;
         });
}

/// Unlike a gather, it copies whole vectors.
Result<Value> padBySlices(Builder &builder, Emitter &emitter, Value x,
                          const std::vector<Margins> &margins, std::string_view mode) {
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    const SizeExpr size = emitter.shapeOf(x)[dim];
    const auto margin = [&](const SizeExpr &width, bool isBefore) -> Result<Value> {
      std::vector<Range> ranges = wholeRanges(emitter.shapeOf(x));
      const int64_t skipped = mode == "reflect" ? 1 : 0;
      Shape shape = x.shape();
      shape[dim] = width;
      if (mode == "edge")
        ranges[dim] = {isBefore ? 0 : size - 1, 1};
      else if (mode == "wrap")
        ranges[dim] = {isBefore ? size - width : 0, width};
      else
        ranges[dim] = {isBefore ? width - 1 + skipped : size - 1 - skipped, width, -1};
      return builder.broadcastTo(emitter.slice(x, ranges), shape);
    };
    if (margins[dim] == Margins(0, 0))
      continue;
    TW_TRY(const Value before, margin(margins[dim].first, /*isBefore=*/true));
    TW_TRY(const Value after, margin(margins[dim].second, /*isBefore=*/false));
    TW_TRY(x, builder.concat({before, x, after}, dim));
  }
  return x;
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
  llvm::SmallVector<mlir::Value> inputs;
  for (const Value array : arrays) {
    if (array.shape()[dim] == 0)
      continue;
    TW_TRY(const Value converted, astype(array, type));
    shape[dim] = joinedSize(shape[dim], array.shape()[dim]);
    inputs.push_back(converted->ir);
  }
  TW_CHECK(emitter->checkShape(shape));
  if (inputs.size() <= 1)
    return inputs.empty() ? astype(arrays[0], type) : emitter->wrap(inputs[0], type);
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
  std::vector<Operand> operands;
  for (auto [dim, own, widths] : llvm::enumerate(x.shape(), margins)) {
    if (widths != Margins(0, 0) && !emitter->symbols.requireAtMost(1, own))
      return emitter->error(ErrorKind::Shape, "pad has no elements to repeat along axis {} of {}",
                            dim, emitter->str(x.shape()));
    operands.push_back({size(widths.first), ElementType::I64});
    operands.push_back({size(own), ElementType::I64});
  }
  if (padsBySlices(emitter->shapeOf(x), margins, mode))
    return padBySlices(*this, *emitter, x, margins, mode);
  return emitter->map(shape, x.type(), operands, [&](std::span<const Expr> e) {
    llvm::SmallVector<Expr> indices;
    for (int dim = 0; dim < x.rank(); ++dim)
      indices.push_back(margins[dim] == Margins(0, 0)
                            ? emitter->loopIndex(dim)
                            : found->second(emitter->position(dim) - e[2 * dim], e[2 * dim + 1]));
    return emitter->extract(x, indices);
  });
}

} // namespace tw::graph
