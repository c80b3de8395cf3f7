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
  for (const int axis : dimsOf(kernel->reducedAxes()))
    masked |= tileRanges[axis].isMasked ? axisBit(axis) : 0;
  return masked;
}

void Formulas::readUnpacked() {
  for (const kernel::ReadOp read : kernel->reads())
    redirected.erase(read);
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
    masked.push_back(range.isMasked);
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

void Formulas::store(Value tile, const Array &array) {
  auto [view, indices, masked] = locate(array, tileDims);
  StoreOp::create(*builder, tile, view, indices, masked);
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

Value Formulas::apply(Operation *op, ValueRange tiles) {
  Operation *copy = builder->insert(op->clone());
  copy->setOperands(tiles);
  if (auto shape = dyn_cast<RankedTensorType>(tiles.front().getType()))
    copy->getResult(0).setType(shape.clone(op->getResult(0).getType()));
  return copy->getResult(0);
}

Formulas::Tile Formulas::computeIndex(const Shape &coefficients, const Dims &dims) {
  IndexBuilder &b = *builder;
  auto asInteger = [&](Value index) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), index);
  };
  Value first = b.valueOf(coefficients.back());
  for (auto [range, coefficient] : llvm::zip(tileRanges, coefficients))
    first = b.add(first, b.mul(range.start, b.valueOf(coefficient)));
  if (dims.empty())
    return {asInteger(first)};
  Value sum = expand({asInteger(first)}, dims);
  for (const int axis : dims) {
    const Value steps = IotaOp::create(b, typeOf({axis}, b.getI64Type()));
    const Value along = b.mul(steps, expand({asInteger(b.valueOf(coefficients[axis]))}, {axis}));
    sum = b.add(sum, expand({along, {axis}}, dims));
  }
  return {sum, dims};
}

Formulas::Tile Formulas::compute(Operation *op, TypedAttr padding) {
  const Dims dims = dimsOf(kernel->axesOf(op->getResult(0)));
  if (auto read = dyn_cast<kernel::ReadOp>(op))
    return {load(arrayOf(read), dims, padding), dims};
  if (auto index = dyn_cast<kernel::IndexOp>(op))
    return computeIndex(index.getAt().getSizes(), dims);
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
  for (Operation *op : opsBehind(value, [&](Value operand) { return values.contains(operand); }))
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
