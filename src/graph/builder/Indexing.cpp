// Slices and gathers.
#include "graph/builder/Emitter.h"
#include "graph/builder/Gather.h"
#include "graph/builder/Shapes.h"
#include "support/SizeBounds.h"

namespace tw::graph {
namespace {

template <typename Kind>
bool is(const Subscript &subscript) {
  return std::holds_alternative<Kind>(subscript);
}

/// An index or a slice's bound, counted from the front.
SizeExpr fromFront(Symbols &symbols, const SizeExpr &index, const SizeExpr &size) {
  // One whose sign is open is taken to have its usual sign, which each call then checks.
  const bool isNegative = index.constant() ? *index.constant() < 0 : isAlwaysAtMost(index, 0);
  if (isNegative)
    symbols.requireAtMost(index, -1);
  else
    symbols.requireAtMost(0, index);
  return isNegative ? size + index : index;
}

Range rangeOf(Symbols &symbols, const Slice &slice, const SizeExpr &size) {
  const auto bound = [&](const std::optional<SizeExpr> &given, const SizeExpr &otherwise) {
    return given ? fromFront(symbols, symbols.resolve(*given), size) : otherwise;
  };
  // A bound beyond the far end needs no clamping, since nothing is taken then.
  const bool ascends = slice.step > 0;
  const SizeExpr start =
      ascends ? greater(bound(slice.start, 0), 0) : lesser(bound(slice.start, size - 1), size - 1);
  const SizeExpr stop =
      ascends ? lesser(bound(slice.stop, size), size) : greater(bound(slice.stop, -1), -1);
  const SizeExpr distance = greater(ascends ? stop - start : start - stop, 0);
  const SizeExpr count = ceilDiv(distance, SizeExpr(std::abs(slice.step)));
  if (count == 0 || count == 1)
    return {count == 0 ? 0 : start, count};
  return {start, count, slice.step};
}

/// With whole slices in place of an ellipsis. The ellipsis stays, since even one that stands for
/// nothing separates index arrays.
Result<Subscripts> completed(const Emitter &emitter, Value x, Subscripts subscripts) {
  const int64_t ellipses = llvm::count_if(subscripts, is<Ellipsis>);
  const int64_t used = std::ssize(subscripts) - ellipses - llvm::count_if(subscripts, is<NewAxis>);
  if (ellipses > 1)
    return emitter.error(ErrorKind::Index, "an index can have only one ellipsis");
  if (used > x.rank())
    return emitter.error(ErrorKind::Index, "too many indices for the shape {}: there are {}",
                         emitter.str(x.shape()), used);
  subscripts.insert(llvm::find_if(subscripts, is<Ellipsis>), x.rank() - used, Slice{});
  return subscripts;
}

Result<Range> rangeAlong(Emitter &emitter, const Subscript &subscript, size_t axis,
                         const SizeExpr &size) {
  if (const auto *slice = std::get_if<Slice>(&subscript)) {
    if (slice->step == 0)
      return emitter.error(ErrorKind::Input, "the step of a slice cannot be 0");
    return rangeOf(emitter.symbols, *slice, size);
  }
  if (const auto *index = std::get_if<SizeExpr>(&subscript)) {
    TW_CHECK(checkIndex(emitter, *index, axis, size));
    return Range{fromFront(emitter.symbols, *index, size), 1};
  }
  return Range{0, size};
}

/// Applies the slices and the integers. The latter leave dimensions of size 1.
Result<Value> applyRanges(Emitter &emitter, Value x, const Subscripts &subscripts) {
  const Shape shape = emitter.shapeOf(x);
  std::vector<Range> ranges;
  for (const Subscript &subscript : subscripts) {
    if (is<NewAxis>(subscript) || is<Ellipsis>(subscript))
      continue;
    TW_TRY(Range range, rangeAlong(emitter, subscript, ranges.size(), shape[ranges.size()]));
    ranges.push_back(std::move(range));
  }
  return emitter.slice(x, ranges);
}

/// The dimensions that the slices and the new axes give the result.
Shape keptShape(Value sliced, const Subscripts &subscripts) {
  Shape shape;
  auto size = sliced.shape().begin();
  for (const Subscript &subscript : subscripts) {
    if (is<NewAxis>(subscript))
      shape.emplace_back(1);
    else if (is<Slice>(subscript))
      shape.push_back(*size++);
    else if (!is<Ellipsis>(subscript))
      ++size;
  }
  return shape;
}

/// NumPy puts the index arrays' dimensions where those stand, or first if they stand apart.
int placeOfPicks(const Subscripts &subscripts) {
  const auto picks = [](const Subscript &each) { return is<Value>(each) || is<SizeExpr>(each); };
  const auto first = llvm::find_if(subscripts, picks);
  if (std::any_of(std::find_if_not(first, subscripts.end(), picks), subscripts.end(), picks))
    return 0;
  return static_cast<int>(first - subscripts.begin() -
                          std::count_if(subscripts.begin(), first, is<Ellipsis>));
}

Result<Value> applyArrays(Builder &builder, Emitter &emitter, std::string_view name, Value sliced,
                          const Subscripts &subscripts) {
  std::vector<Shape> shapes;
  for (const Subscript &subscript : subscripts)
    if (const auto *indices = std::get_if<Value>(&subscript))
      shapes.push_back(indices->shape());
  TW_TRY(const Shape picked, commonShape(emitter, name, shapes));
  const int place = placeOfPicks(subscripts);
  Shape shape = keptShape(sliced, subscripts);
  shape.insert(shape.begin() + place, picked.begin(), picked.end());

  std::vector<Pick> picks;
  int kept = 0;
  for (const Subscript &subscript : subscripts) {
    if (const auto *indices = std::get_if<Value>(&subscript))
      picks.push_back({*indices, broadcastLoops(indices->shape(), picked, place)});
    else if (is<SizeExpr>(subscript))
      picks.push_back({.loops = {Operand::kBroadcast}});
    else if (is<Slice>(subscript))
      picks.push_back({.loops = {kept < place ? kept : kept + static_cast<int>(picked.size())}});
    kept += static_cast<int>(is<Slice>(subscript) || is<NewAxis>(subscript));
  }
  return gather(builder, emitter, name, sliced, shape, picks);
}

} // namespace

Result<Value> Builder::index(Value x, const Subscripts &given) {
  TW_TRY(const Subscripts subscripts, completed(*emitter, x, given));
  TW_TRY(const Value sliced, applyRanges(*emitter, emitter->array(x), subscripts));
  if (llvm::any_of(subscripts, is<Value>))
    return applyArrays(*this, *emitter, "indexing", sliced, subscripts);
  return reshape(sliced, keptShape(sliced, subscripts));
}

Result<Value> Builder::slice(Value x, int64_t axis, const Slice &range) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  Subscripts subscripts(dim, Slice{});
  subscripts.emplace_back(range);
  return index(x, subscripts);
}

Result<Value> Builder::sliceExactly(Value x, int64_t axis, const SizeExpr &start,
                                    const SizeExpr &count, int64_t step) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  Symbols &symbols = emitter->symbols;
  std::vector<Range> ranges = wholeRanges(emitter->shapeOf(x));
  const SizeExpr last = start + (count - 1) * step;
  if (count != 0 &&
      !(symbols.requireAtMost(0, count) && symbols.requireAtMost(0, step > 0 ? start : last) &&
        symbols.requireAtMost((step > 0 ? last : start) + 1, ranges[dim].count)))
    return emitter->error(ErrorKind::Index, "axis {} of {} does not have {} elements from {} on",
                          dim, emitter->str(x.shape()), emitter->str(count), emitter->str(start));
  ranges[dim] = {count == 0 ? 0 : symbols.resolve(start), symbols.resolve(count),
                 count == 0 || count == 1 ? 1 : step};
  return emitter->slice(x, ranges);
}

Result<Values> Builder::split(Value x, int64_t axis, int64_t count) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  std::vector<Range> ranges = wholeRanges(emitter->shapeOf(x));
  const SizeExpr size = ranges[dim].count;
  const SizeExpr length = floorDiv(size, count);
  if (count < 1 || emitter->symbols.equate(std::array{SizePair(size, length * count)}))
    return emitter->error(ErrorKind::Shape, "cannot split axis {} of {} into {} equal parts", dim,
                          emitter->str(x.shape()), count);
  Values parts;
  for (int64_t part = 0; part < count; ++part) {
    ranges[dim] = {length * part, length};
    parts.push_back(emitter->slice(x, ranges));
  }
  return parts;
}

Result<Value> Builder::flip(Value x, const std::optional<Axes> &axes) {
  TW_TRY(const std::vector<int> dims, emitter->axesOrAll(axes, x));
  Subscripts subscripts(x.rank(), Slice{});
  for (const int dim : dims)
    subscripts[dim] = Slice{.step = -1};
  return index(x, subscripts);
}

Result<Value> Builder::take(Value x, Value indices, std::optional<int64_t> axis) {
  TW_TRY(const auto along, alongAxis(*this, *emitter, x, axis));
  Subscripts subscripts(along.x.rank(), Slice{});
  subscripts[along.dim] = indices;
  return applyArrays(*this, *emitter, "take", along.x, subscripts);
}

Result<Value> Builder::takeAlongAxis(Value x, Value indices, std::optional<int64_t> axis) {
  TW_TRY(const auto along, alongAxis(*this, *emitter, x, axis));
  if (indices.rank() != along.x.rank())
    return emitter->error(ErrorKind::Shape,
                          "take_along_axis needs indices of as many dimensions as {}, not {}",
                          emitter->str(along.x.shape()), emitter->str(indices.shape()));
  Shape others = along.x.shape();
  others[along.dim] = 1;
  TW_TRY(const Shape shape, commonShape(*emitter, "take_along_axis", {others, indices.shape()}));
  std::vector<Pick> picks;
  for (const int loop : broadcastLoops(others, shape))
    picks.push_back({.loops = {loop}});
  picks[along.dim] = {indices, broadcastLoops(indices.shape(), shape)};
  return gather(*this, *emitter, "take_along_axis", along.x, shape, picks);
}

} // namespace tw::graph
