#include "backend/simt/Staging.h"

#include "backend/simt/Facts.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// Gives each thread neighbours along `dim` in place of the last of its registers beyond `kept`.
Layout withNeighbours(Layout layout, int dim, int64_t most, size_t kept) {
  auto spare = layout.registers.end();
  for (int64_t step = 1; step < most; step *= 2) {
    const auto inThreads = std::ranges::find(layout.threads, Digit{dim, step});
    if (inThreads == layout.threads.end() || spare == layout.registers.begin() + kept)
      break;
    std::iter_swap(inThreads, --spare);
  }
  return layout;
}

} // namespace

bool isStageable(Operation *op) {
  if (!isa_and_present<tile::LoadOp, tile::GatherOp>(op))
    return false;
  const Access access(op);
  const bool padsZeros =
      matchPattern(access.padding, m_PosZeroFloat()) || matchPattern(access.padding, m_Zero());
  return padsZeros && access.shape.size() == 2 && !isWritten(access.buffer()) &&
         llvm::all_of(std::array{access.offsets, access.predicate},
                      [](Value operand) { return !operand || isRecomputable(operand); });
}

Words packFirst(const Thread &thread, const Pieces &elements, const Digits &registers,
                const Digits &packed) {
  return packAll(thread, rearrange(elements, registers, packed + without(registers, packed)),
                 countOf(packed));
}

StagedTile::StagedTile(const Thread &thread, const Values &values, Value tile, bool isFetched,
                       const Reader &reader)
    : thread(thread), values(values), tile(tile), reader(reader) {
  const std::array<int64_t, 2> &dims = reader.dims;
  const auto type = cast<TensorType>(tile.getType());
  shared.elementBytes = bytesOf(type.getElementType());
  Layout source = values.layoutOf(tile);
  int inner = dims[0] == kDepth ? 0 : 1;
  int64_t width = kWidestAccess;
  if (isFetched) {
    access.emplace(tile.getDefiningOp());
    source = access->coalesced(thread.block, access->edgeWidth);
    if (type.getDimSize(access->fastDim) * shared.elementBytes >= kWidestAccess ||
        !reader.feedsMatrixInstruction)
      inner = access->fastDim;
    width = inner == access->fastDim ? access->edgeWidth : 1;
  }

  orderAlong(inner);
  // A vector in shared memory may run on into the next row; one in global memory may not.
  writes = shared.vectorAccess(source.renamed(dims), std::min(width, type.getDimSize(inner)));
  fetches = writes;
  if (isFetched && inner == access->fastDim && isReadAcrossRows()) {
    source =
        withNeighbours(source, 1 - inner, kWidestAccess / shared.elementBytes, fetches.moved.size())
            .renamed(dims);
    fetches.addresses = {without(source.registers, fetches.moved), source.threads};
    orderAlong(1 - inner);
    writes = shared.vectorAccess(source);
  }
  chooseReads();
  shared.avoidConflicts(writes, reads, thread.vendor.lanesOfWidestRead());
  copiesAsync =
      isFetched && source.replicatedBits() == 0 && thread.vendor.canCopyAsync(writes.bytes);
}

void StagedTile::orderAlong(int inner) {
  shared.order.clear();
  for (const int dim : {inner, 1 - inner})
    shared.order = shared.order + digitsBetween(static_cast<int>(reader.dims[dim]), 1,
                                                cast<TensorType>(tile.getType()).getDimSize(dim));
}

/// Each element is written once and read by several warps, so the reads get the wide accesses.
bool StagedTile::isReadAcrossRows() const {
  auto runAlong = [&](int dim) {
    return reader.layout.runInThread(static_cast<int>(reader.dims[dim]));
  };
  return reader.feedsMatrixInstruction && !thread.vendor.canCopyAsync(kWidestAccess) &&
         !thread.vendor.matrixAccess(reader.layout, shared) &&
         runAlong(1 - access->fastDim) > runAlong(access->fastDim);
}

void StagedTile::chooseReads() {
  reads = shared.vectorAccess(reader.layout);
  if (reader.feedsMatrixInstruction)
    reads = thread.vendor.matrixAccess(reader.layout, shared).value_or(reads);
}

void StagedTile::adopt(const SharedLayout &layout, Address address) {
  shared = layout;
  start = address;
  chooseReads();
}

Words StagedTile::beginFetch(Value toSlot, Value enabled) const {
  const std::array<int64_t, 2> &dims = reader.dims;
  const int64_t width = countOf(fetches.moved);
  if (!access) {
    const Digits registers = values.layoutOf(tile).renamed(dims).registers;
    return packAll(thread, rearrange(values.piecesOf(tile), registers, writes.registers()), width);
  }
  const Layout instructions = fetches.addresses.keeping(dims);
  Window window(thread, *access, values, instructions);
  if (enabled)
    window.requireAlong(dims[0] == kDepth ? 0 : 1, enabled);
  SharedAddresses targets(thread, shared, writes, start, toSlot);
  const Type wordType = thread.wordType(access->elementType, width);
  Words words;
  int64_t instruction = 0;
  for (const Window::Place &place : window.places(instructions)) {
    if (copiesAsync)
      thread.vendor.copyAsync(thread.builder, targets.of(instruction++), place.address,
                              writes.bytes, place.inBounds);
    else
      words.append(thread.vendor.load(thread.builder, {.from = place.address,
                                                       .wordType = wordType,
                                                       .words = fetches.bytes / bytesOf(wordType),
                                                       .predicate = place.inBounds,
                                                       .otherwise = thread.constant(0, wordType),
                                                       .isReadOnly = true}));
  }
  return words;
}

void StagedTile::finishFetch(const Words &words, Value toSlot) const {
  if (copiesAsync)
    return;
  SharedAddresses targets(thread, shared, writes, start, toSlot);
  if (fetches.registers() == writes.registers() && fetches.moved == writes.moved)
    return targets.write(words);
  const Pieces elements = thread.unpack(words, access->elementType);
  targets.write(packAll(thread, rearrange(elements, fetches.registers(), writes.registers()),
                        countOf(writes.moved)));
}

Words StagedTile::read(const Digits &further) const {
  return SharedAddresses(thread, shared, reads, start, slot)
      .read(getElementTypeOrSelf(tile), further);
}

Pieces StagedTile::unpack(const Words &words) const {
  return rearrange(thread.unpack(words, getElementTypeOrSelf(tile)), reads.registers(),
                   reader.layout.registers);
}

Pieces StagedTile::readElements(const Digits &further) const { return unpack(read(further)); }

/// For its addresses, the step is just more bits of the thread's number.
Pieces StagedTile::readElements(const Digits &steps, Value step) const {
  CodeBuilder &builder = thread.builder;
  Thread stepping = thread;
  stepping.id = arith::OrIOp::create(
      builder, thread.id,
      arith::ShLIOp::create(builder, step, thread.i32(thread.block.threadBits())));
  SharedAccess all = reads;
  all.addresses.threads = reads.addresses.threads + steps;
  return unpack(
      SharedAddresses(stepping, shared, all, start, slot).read(getElementTypeOrSelf(tile)));
}

Words StagedTile::readPacked(const Digits &packed, const Digits &further) const {
  if (!llvm::equal(ArrayRef(reads.moved).take_front(packed.size()), packed))
    return packFirst(thread, readElements(further), reader.layout.registers, packed);
  return rearrange(read(further), without(reads.registers(), packed),
                   without(reader.layout.registers, packed));
}

int64_t TileGroup::bytes() const {
  int64_t sum = 0;
  for (const StagedTile *tile : tiles)
    sum += tile->bytes();
  return sum;
}

bool TileGroup::copiesAsync() const {
  return llvm::any_of(tiles, std::mem_fn(&StagedTile::isAsync));
}

void TileGroup::placeAt(Address start) const {
  for (StagedTile *tile : tiles) {
    tile->placeAt(start);
    start.offset += tile->bytes();
  }
}

void TileGroup::selectSlot(Value slot) const {
  for (StagedTile *tile : tiles)
    tile->selectSlot(slot);
}

TileGroup::Held TileGroup::beginFetch(Value slot, Value enabled) const {
  Held held;
  for (const StagedTile *tile : tiles)
    held.push_back(tile->beginFetch(slot, enabled));
  if (copiesAsync())
    thread->vendor.commitCopies(thread->builder);
  return held;
}

void TileGroup::finishFetch(const Held &held, Value slot) const {
  for (auto [tile, words] : llvm::zip(tiles, held))
    tile->finishFetch(words, slot);
}

void TileGroup::await(int64_t fetchesLeft) const {
  if (copiesAsync())
    thread->vendor.awaitCopies(thread->builder, fetchesLeft);
  thread->vendor.barrier(thread->builder);
}

Pipeline::Pipeline(const Thread &thread, TileGroup group, Loop range, Address start)
    : thread(thread), tiles(std::move(group)), loop(std::move(range)) {
  tiles.placeAt(start);
  for (int64_t stage = 0; stage < loop.stages - 1; ++stage) {
    const Value slot = thread.i32(stage * tiles.bytes());
    tiles.finishFetch(beginFetch(loop.lower, stage, slot), slot);
  }
}

TileGroup::Held Pipeline::beginFetch(Value position, int64_t ahead, Value slot) const {
  CodeBuilder &builder = thread.builder;
  position = builder.createOrFold<arith::AddIOp>(
      position, arith::ConstantIndexOp::create(builder, ahead * loop.step));
  loop.enterIteration(position);
  return tiles.beginFetch(
      slot, builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, position, loop.upper));
}

TileGroup::Held Pipeline::beginFetchAhead(Value position, Value slot) const {
  return beginFetch(position, loop.stages - 1, slot);
}

Value Pipeline::cycle(Value slot, int64_t end, int64_t step, int64_t restart) const {
  CodeBuilder &builder = thread.builder;
  const Value isAtEnd =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, slot, thread.i32(end));
  const Value moved = arith::AddIOp::create(builder, slot, thread.i32(step));
  return arith::SelectOp::create(builder, isAtEnd, thread.i32(restart), moved);
}

Value Pipeline::slotBefore(Value slot) const { return cycle(slot, 0, -tiles.bytes(), lastSlot()); }
Value Pipeline::slotAfter(Value slot) const { return cycle(slot, lastSlot(), tiles.bytes(), 0); }

void Pipeline::advanceTo(Value position) const {
  CodeBuilder &builder = thread.builder;
  const Value trips = builder.createOrFold<arith::DivUIOp>(
      builder.createOrFold<arith::SubIOp>(position, loop.lower),
      arith::ConstantIndexOp::create(builder, loop.step));
  const Value stage = builder.createOrFold<arith::RemUIOp>(
      builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(), trips),
      thread.i32(loop.stages));
  const Value slot = builder.createOrFold<arith::MulIOp>(stage, thread.i32(tiles.bytes()));
  await();
  beginFetchAhead(position, slotBefore(slot));
  tiles.selectSlot(slot);
}

void Pipeline::drain() const {
  if (tiles.copiesAsync())
    thread.vendor.awaitCopies(thread.builder, 0);
}

} // namespace tw::simt
