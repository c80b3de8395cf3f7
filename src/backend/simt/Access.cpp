#include "backend/simt/Access.h"

#include "backend/simt/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace tw::simt {
namespace {

/// Global memory is read and written in sectors of this many bytes.
constexpr int64_t kSectorBytes = 32;

/// The largest power of two, up to `width`, that an index value is a multiple of.
int64_t narrowed(int64_t width, Value index) { return std::gcd(width, tile::knownDivisor(index)); }

int closestDim(ArrayRef<int64_t> shape, ValueRange strides) {
  // An unknown stride is taken to be large. Along a zero stride there is nothing to gain.
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max();
  int best = 0;
  int64_t closest = kFar;
  for (auto [dim, stride] : llvm::enumerate(strides)) {
    int64_t distance = std::abs(getConstantIntValue(stride).value_or(kFar - 1));
    if (distance == 0 || shape[dim] == 1)
      distance = kFar;
    if (distance <= closest) {
      best = static_cast<int>(dim);
      closest = distance;
    }
  }
  return best;
}

template <typename... Ops>
bool isAccessedBy(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *view) {
    return llvm::any_of(view->getUsers(), llvm::IsaPred<Ops...>);
  });
}

} // namespace

bool isRead(Value buffer) { return isAccessedBy<tile::LoadOp, tile::GatherOp>(buffer); }
bool isWritten(Value buffer) { return isAccessedBy<tile::StoreOp>(buffer); }

Access::Access(Operation *op) {
  auto take = [&](auto access, Value accessed) {
    view = access.getViewOp();
    indices = access.getIndices();
    masked = access.getMasked();
    tile = accessed;
  };
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    take(load, load.getResult());
    padding = load.getPadding();
  } else if (auto gather = dyn_cast<tile::GatherOp>(op)) {
    take(gather, gather.getResult());
    padding = gather.getPadding();
    offsets = gather.getOffsets();
    predicate = gather.getPredicate();
  } else {
    take(cast<tile::StoreOp>(op), cast<tile::StoreOp>(op).getValue());
  }
  shape = cast<TensorType>(tile.getType()).getShape();
  elementType = view.getType().getElementType();

  const ValueRange strides = view.getStrides();
  fastDim = closestDim(shape, strides);
  if (shape.empty() || !isOneInteger(strides[fastDim])) {
    // No layout makes such a gather contiguous, so it takes the one that suits its indices.
    for (int dim = 0; offsets && dim < std::ssize(shape); ++dim)
      if (tile::variesAlong(offsets, dim))
        fastDim = dim;
    return;
  }
  const int64_t alignment = std::min(kWidestAccess, tile::knownAlignment(view.getBuffer()));
  width = std::clamp<int64_t>(alignment / bytesOf(elementType), 1, shape[fastDim]);
  width = narrowed(narrowed(width, view.getOffset()), indices[fastDim]);
  for (auto [dim, stride] : llvm::enumerate(strides)) {
    const int64_t multiple = shape[dim] == 1 ? narrowed(width, indices[dim]) : 1;
    if (static_cast<int>(dim) != fastDim)
      width = std::min(width, multiple * narrowed(width, stride));
  }
  if (offsets) {
    const Regularity regularity = regularityOf(offsets, fastDim);
    width = std::min({width, regularity.equalRun, regularity.divisor});
  }
  if (predicate)
    width = std::min(width, regularityOf(predicate, fastDim).equalRun);
  edgeWidth = masked[fastDim] ? narrowed(width, view.getSizes()[fastDim]) : width;
  // With so few elements, every tile is on the edge.
  if (std::optional<int64_t> size = getConstantIntValue(view.getSizes()[fastDim]))
    if (*size < shape[fastDim])
      width = edgeWidth;
}

Layout Access::coalesced(ThreadBlock block, int64_t maxWidth) const {
  return Layout::coalesced(shape, fastDim, std::min(width, maxWidth), block);
}

bool Access::tolerates(const Layout &layout, ThreadBlock block) const {
  if (ShapedType::getNumElements(shape) <= block.threads() || shape.size() == 1)
    return true;
  const Digits lanes(layout.threads.begin(), layout.threads.begin() + block.laneBits());
  int64_t run = layout.runInThread(fastDim);
  if (run == 1 && width > 1)
    return false;
  while (contains(lanes, {fastDim, run}))
    run *= 2;
  return run >= std::min(shape[fastDim], kSectorBytes / bytesOf(elementType));
}

Window::Window(const Thread &thread, const Access &access, const Values &values,
               const Layout &layout)
    : thread(thread), access(access), registers(layout.registers) {
  CodeBuilder &builder = thread.builder;
  auto scalarOf = [&](Value old) { return values.piecesOf(old).front(); };
  if (access.offsets)
    offsets = values.piecesIn(access.offsets, layout);
  if (access.predicate)
    predicates = values.piecesIn(access.predicate, layout);
  tile::ViewOp view = access.view;
  const Value buffer = scalarOf(view.getBuffer());
  auto integer = [&](Value index) {
    return builder.createOrFold<arith::IndexCastOp>(buffer.getType(), scalarOf(index));
  };
  auto inBytes = [&](Value index) {
    return builder.createOrFold<arith::MulIOp>(
        integer(index), thread.constant(bytesOf(access.elementType), buffer.getType()));
  };
  origin = builder.createOrFold<arith::AddIOp>(buffer, inBytes(view.getOffset()));
  strides = llvm::map_to_vector(view.getStrides(), inBytes);
  indices = llvm::map_to_vector(access.indices, integer);
  extents.resize(access.shape.size());
  for (auto [dim, size] : llvm::enumerate(view.getSizes())) {
    if (!access.masked[dim])
      continue;
    Value left = builder.createOrFold<arith::SubIOp>(scalarOf(size), scalarOf(access.indices[dim]));
    // A fixed size of up to 2^30 leaves room for a pipeline to look past the end.
    if (getConstantIntValue(size).value_or(INT64_MAX) > INT32_MAX / 2)
      left = builder.createOrFold<arith::MinSIOp>(
          left, arith::ConstantIndexOp::create(builder, access.shape[dim]));
    extents[dim] = builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(), left);
  }
}

void Window::requireAlong(int dim, Value condition) {
  if (extents[dim])
    extents[dim] =
        thread.builder.createOrFold<arith::SelectOp>(condition, extents[dim], thread.i32(0));
  else
    required = condition;
}

SmallVector<Window::Place> Window::places(const Layout &layout) const {
  CodeBuilder &builder = thread.builder;
  auto addProduct = [&](Value sum, Value count, Value stride) {
    return builder.createOrFold<arith::AddIOp>(sum,
                                               builder.createOrFold<arith::MulIOp>(count, stride));
  };
  // What a loop changes is added last, so that all else is computed before the loop.
  const int rank = static_cast<int>(strides.size());
  SmallVector<Value> coordinates;
  Value first = origin;
  for (int dim = 0; dim < rank; ++dim) {
    coordinates.push_back(thread.coordinate(layout, dim));
    first = addProduct(first, thread.resize(coordinates[dim], origin.getType()), strides[dim]);
  }
  for (int dim = 0; dim < rank; ++dim)
    first = addProduct(first, indices[dim], strides[dim]);

  SmallVector<Place> places(countOf(layout.registers), {.address = {first}, .inBounds = required});
  for (int dim = 0; dim < rank; ++dim) {
    const std::optional<int64_t> stride = getConstantIntValue(strides[dim]);
    const Value room = extents[dim]
                           ? builder.createOrFold<arith::SubIOp>(extents[dim], coordinates[dim])
                           : Value();
    llvm::SmallDenseMap<int64_t, Value> inBounds;
    for (auto [number, place] : llvm::enumerate(places)) {
      const int64_t along = coordinateOf(static_cast<int64_t>(number), layout.registers, dim);
      if (stride)
        place.address.offset += along * *stride;
      else if (along != 0)
        place.address.base =
            addProduct(place.address.base, strides[dim], thread.constant(along, origin.getType()));
      if (room && !inBounds[along])
        inBounds[along] =
            builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, room, thread.i32(along));
      place.inBounds = thread.both(place.inBounds, inBounds[along]);
    }
  }
  displace(places, layout.registers);
  return places;
}

void Window::displace(MutableArrayRef<Place> places, const Digits &placeRegisters) const {
  CodeBuilder &builder = thread.builder;
  for (auto [number, place] : llvm::enumerate(places)) {
    const int64_t piece = rewrite(static_cast<int64_t>(number), placeRegisters, registers);
    if (!predicates.empty())
      place.inBounds = thread.both(place.inBounds, predicates[piece]);
    if (offsets.empty())
      continue;
    const Value bytes = builder.createOrFold<arith::MulIOp>(
        offsets[piece], thread.i64(bytesOf(access.elementType)));
    place.address.base = builder.createOrFold<arith::AddIOp>(
        place.address.base, thread.resize(bytes, origin.getType()));
  }
}

Pieces Window::withWidestInstructions(const Layout &layout, int64_t results, Emit emit) {
  const int dim = access.fastDim;
  auto emitWith = [&](int64_t width) {
    const Digits moved = digitsBetween(dim, 1, width);
    return emit(moved, {without(layout.registers, moved), layout.threads});
  };
  const int64_t width = std::min(access.width, layout.runInThread(dim));
  if (width <= access.edgeWidth)
    return emitWith(width);

  CodeBuilder &builder = thread.builder;
  const Value extent = extents[dim];
  const Value isWhole = arith::CmpIOp::create(builder, arith::CmpIPredicate::sge, extent,
                                              thread.i32(access.shape[dim]));
  auto branch = scf::IfOp::create(builder, SmallVector<Type>(results, access.elementType), isWhole,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  extents[dim] = {};
  scf::YieldOp::create(builder, emitWith(width));
  builder.setInsertionPointToStart(branch.elseBlock());
  extents[dim] = extent;
  scf::YieldOp::create(builder, emitWith(access.edgeWidth));
  return branch.getResults();
}

Pieces Window::load(const Layout &layout) {
  const bool isReadOnly = !isWritten(access.buffer());
  auto emit = [&](const Digits &moved, const Layout &instructions) {
    const Words padded = thread.pack(
        Pieces(countOf(moved), arith::ConstantOp::create(thread.builder, access.padding)));
    Words words;
    for (const Place &place : places(instructions))
      words.append(thread.vendor.load(thread.builder, {.from = place.address,
                                                       .wordType = padded.front().getType(),
                                                       .words = std::ssize(padded),
                                                       .predicate = place.inBounds,
                                                       .otherwise = padded.front(),
                                                       .isReadOnly = isReadOnly}));
    return rearrange(thread.unpack(words, access.elementType), moved + instructions.registers,
                     layout.registers);
  };
  return withWidestInstructions(layout, countOf(layout.registers), emit);
}

void Window::store(const Pieces &pieces, const Layout &layout) {
  const Value isWriter = thread.isFirstReplica(layout.replicatedBits());
  withWidestInstructions(layout, 0, [&](const Digits &moved, const Layout &instructions) {
    const Pieces ordered = rearrange(pieces, layout.registers, moved + instructions.registers);
    ArrayRef<Value> rest = ordered;
    for (const Place &place : places(instructions)) {
      thread.vendor.store(thread.builder, place.address,
                          thread.pack(rest.take_front(countOf(moved))),
                          thread.both(place.inBounds, isWriter));
      rest = rest.drop_front(countOf(moved));
    }
    return Pieces();
  });
}

} // namespace tw::simt
