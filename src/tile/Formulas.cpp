#include "tile/Formulas.h"
#include "graph/Dependencies.h"

using namespace mlir;
using tw::kernel::axisBit;
using tw::kernel::AxisSet;

namespace tw::tile {

Formulas::Formulas(IndexBuilder &builder, const kernel::Kernel &kernel, ValueRange arguments)
    : builder(&builder), kernel(&kernel) {
  for (auto [old, replacement] : llvm::zip_equal(kernel.function().getArguments(), arguments))
    values[old] = {replacement};
}

Formulas Formulas::at(const Ranges &ranges, Dims dims) const {
  Formulas inner = *this;
  inner.tileRanges = ranges;
  inner.tileDims = std::move(dims);
  return inner;
}

RankedTensorType Formulas::typeOf(const Dims &dims, Type elementType) const {
  return RankedTensorType::get(
      llvm::map_to_vector(dims, [&](int axis) { return tileRanges[axis].tileSize; }), elementType);
}

Dims Formulas::dimsOf(AxisSet axes) const {
  return llvm::filter_to_vector<4>(tileDims, [&](int axis) { return (axes & axisBit(axis)) != 0; });
}

AxisSet Formulas::maskedReducedAxes() const {
  AxisSet masked = 0;
  for (const int axis : dimsOf(~kernel->outerAxes()))
    masked |= tileRanges[axis].isMasked ? axisBit(axis) : 0;
  return masked;
}

const Array *Formulas::redirectionOf(Operation *op) const {
  const auto found = redirected.find(op);
  return found == redirected.end() ? nullptr : &found->second;
}

void Formulas::readUnpacked() {
  for (Operation *op : llvm::to_vector(llvm::make_first_range(redirected)))
    if (!isa<kernel::WriteOp>(op))
      redirected.erase(op);
}

std::tuple<Value, SmallVector<Value>, SmallVector<bool>> Formulas::locate(const Array &array,
                                                                          const Dims &dims) {
  IndexBuilder &b = *builder;
  Value offset = b.valueOf(array.strides.back());
  if (array.shift)
    offset = b.add(offset, array.shift);
  SmallVector<Value> starts;
  SmallVector<Value> ends;
  for (auto [axis, range] : llvm::enumerate(tileRanges)) {
    Value origin = array.origins.empty() ? b.valueOf(0) : array.origins[axis];
    if (static_cast<int>(axis) == array.panelAxis) {
      offset = b.add(offset, b.mul(b.sub(range.start, origin), b.valueOf(array.panelStride)));
      origin = range.start;
    }
    starts.push_back(b.sub(range.start, origin));
    ends.push_back(b.sub(range.end, origin));
    if (!llvm::is_contained(dims, static_cast<int>(axis)))
      offset = b.add(offset, b.mul(starts.back(), b.valueOf(array.strides[axis])));
  }

  SmallVector<Value> sizes;
  SmallVector<Value> strides;
  SmallVector<Value> indices;
  SmallVector<bool> masked;
  for (const int axis : dims) {
    const Range &range = tileRanges[axis];
    // A view of the whole axis is the same in every iteration. It will do unless a tile must stop
    // at the end of its own range.
    const bool isWhole = array.origins.empty() && (!range.isMasked || range.masksOnlyAtAxisEnd);
    sizes.push_back(isWhole ? b.valueOf(kernel->axes()[axis].size) : ends[axis]);
    strides.push_back(b.valueOf(array.strides[axis]));
    indices.push_back(starts[axis]);
    masked.push_back(range.isMasked && axis != array.panelAxis); // The last panel is whole too.
  }
  auto type = ViewType::get(b.getContext(), getElementTypeOrSelf(array.buffer));
  return {ViewOp::create(b, type, array.buffer, offset, sizes, strides), indices, masked};
}

Value Formulas::load(const Array &array, const Dims &dims, TypedAttr padding) {
  const Type type = getElementTypeOrSelf(array.buffer);
  auto [view, indices, masked] = locate(array, dims);
  const bool anyPadding = !padding || maskedReducedAxes() == 0;
  if (anyPadding)
    padding = builder->getZeroAttr(type);
  else if (auto number = dyn_cast<FloatAttr>(padding))
    padding = FloatAttr::get(type, number.getValueAsDouble());
  else
    padding = IntegerAttr::get(
        type, cast<IntegerAttr>(padding).getValue().trunc(type.getIntOrFloatBitWidth()));
  return LoadOp::create(*builder, typeOf(dims, type), view, indices, masked, padding, anyPadding);
}

Value Formulas::gather(const Array &array, const Dims &dims, Value offsets, Value predicate,
                       TypedAttr padding) {
  const Type type = getElementTypeOrSelf(array.buffer);
  auto [view, indices, masked] = locate(array, dims);
  return GatherOp::create(*builder, typeOf(dims, type), view, indices, masked, offsets, predicate,
                          padding ? padding : builder->getZeroAttr(type));
}

void Formulas::store(Value tile, const Array &array) {
  auto [view, indices, masked] = locate(array, tileDims);
  StoreOp::create(*builder, tile, view, indices, masked);
}

void Formulas::prefetch(const Array &array) {
  SizeExpr ahead;
  for (auto [range, stride] : llvm::zip(tileRanges, array.strides))
    ahead = ahead + stride * range.ahead;
  if (ahead == 0 || tileDims.empty() || array.strides[tileDims.back()] != 1 ||
      !array.origins.empty())
    return;
  Shape rows{ahead};
  for (const int axis : ArrayRef(tileDims).drop_back())
    for (const SizeExpr &row : Shape(rows))
      for (int64_t next = 1; next < tileRanges[axis].tileSize; ++next)
        rows.push_back(row + array.strides[axis] * next);
  for (const SizeExpr &row : rows)
    PrefetchOp::create(*builder, array.buffer,
                       builder->add(firstOf(array.strides), builder->valueOf(row)),
                       tileRanges[tileDims.back()].tileSize);
}

Value Formulas::constant(TypedAttr scalar) {
  return arith::ConstantOp::create(
      *builder, DenseElementsAttr::get(typeOf(tileDims, scalar.getType()), Attribute(scalar)));
}

Value Formulas::iota(int axis) {
  return IotaOp::create(*builder, typeOf({axis}, builder->getI32Type()));
}

Value Formulas::padded(Value tile, TypedAttr padding) {
  IndexBuilder &b = *builder;
  for (const int axis : dimsOf(maskedReducedAxes())) {
    const Value length = b.createOrFold<arith::IndexCastOp>(
        b.getI32Type(), b.sub(tileRanges[axis].end, tileRanges[axis].start));
    const Value inside = b.compare(arith::CmpIPredicate::slt, iota(axis), expand({length}, {axis}));
    tile = arith::SelectOp::create(b, expand({inside, {axis}}, tileDims), tile, constant(padding));
  }
  return tile;
}

Value Formulas::expand(const Tile &tile, const Dims &dims) {
  const RankedTensorType type = typeOf(dims, getElementTypeOrSelf(tile.value));
  if (!isa<TensorType>(tile.value.getType()))
    return SplatOp::create(*builder, type, tile.value);
  if (tile.dims == dims)
    return tile.value;
  auto places = llvm::map_to_vector(
      tile.dims, [&](int axis) -> int64_t { return llvm::find(dims, axis) - dims.begin(); });
  return BroadcastOp::create(*builder, type, tile.value, places);
}

Value Formulas::reduceTile(kernel::Combiner combiner, Value tile, AxisSet axes) {
  SmallVector<int64_t> dropped;
  for (auto [dim, axis] : llvm::enumerate(tileDims))
    if ((axes & axisBit(axis)) != 0)
      dropped.push_back(static_cast<int64_t>(dim));
  if (dropped.empty())
    return tile;
  return ReduceOp::create(*builder, typeOf(dimsOf(~axes), getElementTypeOrSelf(tile)), combiner,
                          tile, dropped);
}

Value Formulas::apply(Operation *op, ValueRange tiles) {
  Operation *copy = builder->insert(op->clone());
  copy->setOperands(tiles);
  if (auto shape = dyn_cast<RankedTensorType>(tiles.front().getType()))
    copy->getResult(0).setType(shape.clone(op->getResult(0).getType()));
  return copy->getResult(0);
}

Value Formulas::firstOf(const Shape &at) {
  IndexBuilder &b = *builder;
  Value first = b.valueOf(at.back());
  for (auto [range, coefficient] : llvm::zip(tileRanges, at))
    first = b.add(first, b.mul(range.start, b.valueOf(coefficient)));
  return first;
}

Formulas::Tile Formulas::stepsOf(const Shape &at, const Dims &dims, Type type) {
  IndexBuilder &b = *builder;
  Value sum;
  for (const int axis : dims) {
    const Value coefficient = b.createOrFold<arith::IndexCastOp>(type, b.valueOf(at[axis]));
    const Value along =
        b.mul(IotaOp::create(b, typeOf({axis}, type)), expand({coefficient}, {axis}));
    sum = sum ? b.add(sum, expand({along, {axis}}, dims)) : expand({along, {axis}}, dims);
  }
  return {sum ? sum : arith::ConstantOp::create(b, b.getZeroAttr(type)), dims};
}

Formulas::Tile Formulas::computeIndex(kernel::IndexOp index, const Dims &dims) {
  const Shape &at = index.getAt().getSizes();
  const Value first = builder->createOrFold<arith::IndexCastOp>(index.getType(), firstOf(at));
  if (dims.empty())
    return {first};
  return {builder->add(expand({first}, dims), stepsOf(at, dims, index.getType()).value), dims};
}

/// The steps within a tile are small, so they are compared as i32, with bounds that are clamped.
Formulas::Tile Formulas::computeWithin(const Shape &at, Value shift,
                                       const std::optional<SizeExpr> &end) {
  constexpr int64_t kLargestStep = 1 << 12;
  IndexBuilder &b = *builder;
  const Dims dims = llvm::filter_to_vector<4>(tileDims, [&](int axis) { return at[axis] != 0; });
  const bool isNarrow = llvm::all_of(dims, [&](int axis) {
    return std::abs(at[axis].constant().value_or(INT64_MAX)) <= kLargestStep;
  });
  const Type type = isNarrow ? b.getI32Type() : b.getI64Type();
  const Value first = shift ? b.add(firstOf(at), shift) : firstOf(at);
  const Value steps = dims.empty() ? Value() : stepsOf(at, dims, type).value;
  auto compare = [&](arith::CmpIPredicate predicate, const SizeExpr &bound) {
    if (dims.empty())
      return b.compare(predicate, first, b.valueOf(bound));
    Value room = b.sub(b.valueOf(bound), first);
    if (isNarrow)
      room = b.max(b.min(room, b.valueOf(INT32_MAX)), b.valueOf(INT32_MIN));
    return b.compare(predicate, steps,
                     expand({b.createOrFold<arith::IndexCastOp>(type, room)}, dims));
  };
  const Value isAbove = compare(arith::CmpIPredicate::sge, 0);
  return {end ? b.createOrFold<arith::AndIOp>(isAbove, compare(arith::CmpIPredicate::slt, *end))
              : isAbove,
          dims};
}

Value Formulas::isWithin(const Shape &at, Value shift, const std::optional<SizeExpr> &end) {
  return expand(computeWithin(at, shift, end), tileDims);
}

Value Formulas::computeRead(kernel::ReadOp read, const Dims &dims, TypedAttr padding) {
  if (read.isPlain())
    return load(arrayOf(read), dims, padding);
  Value predicate;
  for (const Value condition : read.getConditions()) {
    const Value tile = expand(values.at(condition), dims);
    predicate = predicate ? arith::AndIOp::create(*builder, predicate, tile) : tile;
  }
  const Value offsets = read.getShift() ? expand(values.at(read.getShift()), dims) : Value();
  return gather(arrayOf(read), dims, offsets, predicate, read.getPaddingAttr());
}

Value Formulas::factor(Value value) {
  Operation *op = value.getDefiningOp();
  const TypedAttr zero = builder->getZeroAttr(value.getType());
  if (const Array *array = redirectionOf(op))
    return load(*array, tileDims, zero);
  if (const Value narrow = kernel::beforeWidening(value); narrow != value)
    return apply(op, factor(narrow));
  // A read takes the whole tile even where it does not vary, so that a dot can fetch it by itself.
  auto read = dyn_cast_if_present<kernel::ReadOp>(op);
  if (!read || read.getPadding().value_or(zero) != zero)
    return padded(evaluate(value), zero);
  for (const Value operand : read->getOperands().drop_front())
    computeUpTo(operand, ~AxisSet{0}, {});
  return computeRead(read, tileDims, zero);
}

Formulas::Tile Formulas::compute(Operation *op, TypedAttr padding) {
  const Dims dims = dimsOf(kernel->axesOf(op->getResult(0)));
  if (const Array *array = redirectionOf(op))
    return {load(*array, dims, padding), dims};
  if (auto read = dyn_cast<kernel::ReadOp>(op))
    return {computeRead(read, dims, padding), dims};
  if (auto index = dyn_cast<kernel::IndexOp>(op))
    return computeIndex(index, dims);
  if (auto within = dyn_cast<kernel::WithinOp>(op))
    return computeWithin(within.getAt().getSizes(), {}, endOf(within));
  if (isa<kernel::ReduceOp>(op))
    return {emitInnerDot(*this), tileDims};
  if (isa<arith::ConstantOp>(op))
    return {builder->insert(op->clone())->getResult(0)};
  const bool isScalar = llvm::none_of(op->getOperands(), [&](Value operand) {
    return isa<TensorType>(values.at(operand).value.getType());
  });
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isScalar ? values.at(operand).value : expand(values.at(operand), dims);
  });
  return {apply(op, operands), isScalar ? Dims() : dims};
}

void Formulas::computeUpTo(Value value, AxisSet allowed, TypedAttr padding) {
  // An inner dot, and what is redirected, need nothing that lies behind them.
  SetVector<Operation *> leaves;
  auto isGiven = [&](Value operand) {
    Operation *op = operand.getDefiningOp();
    if (values.contains(operand))
      return true;
    const bool isLeaf = redirected.contains(op) || isa<kernel::ReduceOp, kernel::ScanOp>(op);
    if (isLeaf)
      leaves.insert(op);
    return isLeaf;
  };
  const SmallVector<Operation *> ops = opsBehind(value, isGiven);
  for (Operation *op : llvm::concat<Operation *const>(leaves.getArrayRef(), ops))
    if ((kernel->axesOf(op->getResult(0)) & ~allowed) == 0) {
      Tile tile = compute(op, padding);
      values[op->getResult(0)] = std::move(tile);
    }
}

void Formulas::hoist(Value value) { computeUpTo(value, kernel->outerAxes(), {}); }

Value Formulas::evaluate(Value value, TypedAttr padding) {
  computeUpTo(value, ~AxisSet{0}, padding);
  return expand(values.at(value), tileDims);
}

} // namespace tw::tile
