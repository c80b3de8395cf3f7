#include "backend/cutile/Memory.h"

#include "backend/simt/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace tw::cutile {
namespace {

bool isMasked(const simt::Access &access) { return llvm::is_contained(access.masked, true); }

/// A view can pad with only a few values. Empty for the others.
std::optional<Option> viewPaddingFor(TypedAttr padding) {
  constexpr Option kZero{0, "zero"};
  auto real = dyn_cast<FloatAttr>(padding);
  if (!real)
    return cast<IntegerAttr>(padding).getValue().isZero() ? std::optional(kZero) : std::nullopt;
  const APFloat value = real.getValue();
  if (real.getType().isFloat(8) && !value.isPosZero())
    return std::nullopt;
  if (value.isZero())
    return value.isNegative() ? Option{1, "neg_zero"} : kZero;
  if (value.isNaN())
    return Option{2, "nan"};
  if (value.isInfinity())
    return value.isNegative() ? Option{4, "neg_inf"} : Option{3, "pos_inf"};
  return std::nullopt;
}

/// An access's flags say whether it has a scope, and from bit 2 on which optional operands.
std::vector<OpAttribute> optionsFor(bool isRelaxed, std::initializer_list<bool> present) {
  Option flags{isRelaxed};
  for (auto [bit, isPresent] : llvm::enumerate(present))
    flags.code |= isPresent << (2 + bit);
  if (isRelaxed)
    return {flags, op::kRelaxed, op::kWithinBlock};
  return {flags, op::kWeak};
}

/// The bytes that an address is a multiple of, if its offset is a multiple of `divisor`.
int64_t alignmentOf(const simt::Access &access, int64_t divisor) {
  const int64_t alignment = tile::knownAlignment(access.buffer());
  return std::gcd(alignment, divisor % alignment * simt::bytesOf(access.elementType));
}

} // namespace

bool needsOrder(Value buffer) { return simt::isRead(buffer) && simt::isWritten(buffer); }

Id Memory::aligned(Value index) {
  const Id value = emitter.of(index);
  return getConstantIntValue(index) ? value : emitter.multipleOf(value, tile::knownDivisor(index));
}

Memory::Place Memory::inTensorView(const simt::Access &access, const ViewStart &start) {
  Id base = emitter.of(access.buffer());
  int64_t divisor = 0;
  for (const Value term : start.fixed) {
    divisor = std::gcd(divisor, tile::knownDivisor(term));
    base = emitter.multipleOf(emitter.apply(op::kOffset, {base, emitter.of(term)}),
                              alignmentOf(access, divisor));
  }

  ValueType type{.kind = ValueType::Kind::TensorView,
                 .element = emitter.convert(access.elementType).element};
  Ids sizes;
  Ids strides;
  Ids indices;
  auto add = [&](Extents &extents, Ids &operands, const std::optional<SizeExpr> &size, auto emit) {
    extents.push_back(size ? size->constant().value_or(kDynamic) : kDynamic);
    if (extents.back() != kDynamic)
      return;
    const bool isBounded = size && isKnownExtent(*size, guards);
    operands.push_back(isBounded ? emitter.bounded(emit(), 1, kLargestViewExtent) : emit());
  };
  auto addStride = [&](Value stride) {
    add(type.strides, strides, simt::sizeOf(stride), [&] { return aligned(stride); });
  };
  for (const Batch &batch : start.batches) {
    const std::optional<SizeExpr> last = simt::sizeOf(batch.last);
    add(type.sizes, sizes, last ? std::optional(*last + 1) : std::nullopt,
        [&] { return emitter.apply(op::kAddI, {emitter.of(batch.last), emitter.index(1)}); });
    addStride(batch.stride);
    indices.push_back(emitter.of(batch.index));
  }
  tile::ViewOp view = access.view;
  for (auto [dim, extent] : llvm::enumerate(access.shape)) {
    const Value size = view.getSizes()[dim];
    add(type.sizes, sizes, simt::sizeOf(size), [&] { return aligned(size); });
    addStride(view.getStrides()[dim]);
    indices.push_back(
        emitter.apply(op::kDivUI, {emitter.of(access.indices[dim]), emitter.index(extent)}));
  }
  const Id tensor = emitter.add(op::kTensorView, {type}, {{base}, sizes, strides}).front();

  type.kind = ValueType::Kind::PartitionView;
  type.shape.assign(start.batches.size(), 1);
  llvm::append_range(type.shape, access.shape);
  if (access.padding && isMasked(access))
    type.padding = viewPaddingFor(access.padding);
  return {emitter.emit(op::kPartitionView, type, {tensor}), indices};
}

Memory::Place Memory::atPointers(const simt::Access &access) {
  tile::ViewOp view = access.view;
  const Extents shape = access.shape;
  const Type i32 = emitter.types.getI32Type();
  auto join = [&](const OpKind &kind, std::optional<Id> &sofar, Id more) {
    sofar = sofar ? emitter.apply(kind, {*sofar, more}) : more;
  };
  Id first = aligned(view.getOffset());
  std::optional<Id> steps;
  std::optional<Id> mask;
  for (auto [place, extent] : llvm::enumerate(shape)) {
    const auto dim = static_cast<int64_t>(place);
    const Value size = view.getSizes()[dim];
    const Id index = aligned(access.indices[dim]);
    const Id stride = aligned(view.getStrides()[dim]);
    first = emitter.apply(op::kAddI, {first, emitter.apply(op::kMulI, {index, stride})});
    const Id iota = emitter.emit(op::kIota, {.element = i32, .shape = {extent}}, {});
    const Id along = emitter.apply(op::kMulI, {emitter.resize(iota, emitter.types.getI64Type()),
                                               emitter.broadcast(stride, {extent})});
    join(op::kAddI, steps, emitter.broadcast(along, shape, dim));
    if (!access.masked[dim])
      continue;
    // What is left of the view, as far as the tile reaches, fits 32 bits.
    const Id left = emitter.apply(op::kSubI, {emitter.of(size), index});
    const Id reach = emitter.multipleOf(
        emitter.resize(emitter.apply(op::kMinSI, {left, emitter.index(extent)}), i32),
        std::gcd(extent,
                 std::gcd(tile::knownDivisor(size), tile::knownDivisor(access.indices[dim]))));
    const Id inside =
        emitter.emit(op::kCmpI, {.element = emitter.types.getI1Type(), .shape = {extent}},
                     {iota, emitter.broadcast(reach, {extent})}, {op::kLess, op::kSigned});
    join(op::kAndI, mask, emitter.broadcast(inside, shape, dim));
  }
  if (access.offsets)
    join(op::kAddI, steps, emitter.of(access.offsets));
  if (access.predicate)
    join(op::kAndI, mask, emitter.of(access.predicate));
  const Id start = emitter.apply(op::kOffset, {emitter.of(access.buffer()), first});
  return {.source =
              steps ? emitter.apply(op::kOffset, {emitter.broadcast(start, shape), *steps}) : start,
          .mask = mask};
}

void Memory::emitAccess(Operation *op) {
  const simt::Access access(op);
  const bool isLoad = !isa<tile::StoreOp>(op);
  const bool viewCanPad = !isLoad || !isMasked(access) || viewPaddingFor(access.padding);
  const std::optional<ViewStart> start = viewCanPad ? asTensorView(access, guards) : std::nullopt;
  const Place place = start ? inTensorView(access, *start) : atPointers(access);
  const ValueType tile{.element = emitter.convert(access.elementType).element,
                       .shape = emitter.typeOf(place.source).shape};
  // Beside ordered accesses tileiras 13.5 can forget to wait for the copy of a load that is free to
  // move. So there every load takes its turn.
  const bool isOrdered = needsOrder(access.buffer()) || (isLoad && !token.empty());
  const Ids after = isOrdered ? token : Ids();
  // Several threads load each element of a small tile while one of them stores it. The others drop
  // what they read, but only between relaxed accesses is that no data race.
  const bool isRelaxed =
      needsOrder(access.buffer()) && ShapedType::getNumElements(access.shape) < kMostThreads;
  const bool hasMask = place.mask.has_value();

  Ids results;
  if (start && isLoad) {
    results = emitter.add(op::kLoadView, {tile, kTokenType}, {{place.source}, place.indices, after},
                          optionsFor(isRelaxed, {isOrdered}));
  } else if (start) {
    const Id value = emitter.reshape(emitter.of(access.tile), tile.shape);
    results =
        emitter.add(op::kStoreView, {kTokenType}, {{value, place.source}, place.indices, after},
                    optionsFor(isRelaxed, {isOrdered}));
  } else if (isLoad) {
    Ids operands{place.source};
    if (hasMask)
      llvm::append_values(operands, *place.mask, emitter.constant(access.padding, tile.shape));
    results = emitter.add(op::kLoadPointers, {tile, kTokenType}, {operands, after},
                          optionsFor(isRelaxed, {hasMask, hasMask, isOrdered}));
  } else {
    Ids operands{place.source, emitter.of(access.tile)};
    if (hasMask)
      operands.push_back(*place.mask);
    results = emitter.add(op::kStorePointers, {kTokenType}, {operands, after},
                          optionsFor(isRelaxed, {hasMask, isOrdered}));
  }
  if (isOrdered)
    token = {results.back()};
  if (isLoad)
    emitter.define(access.tile, emitter.reshape(results.front(), access.shape));
}

} // namespace tw::cutile
