#include "backend/simt/StagedLoop.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// For the conversions between layouts.
constexpr int64_t kSpareBytes = 8 << 10;

} // namespace

bool isLeftToDots(Operation *op) {
  return isa<tile::LoadOp, tile::GatherOp, arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op) &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           if (isa<tile::DotOp>(use.getOwner()))
             return use.getOperandNumber() < 2 && stagedLoadOf(use.get());
           return !isa<tile::GatherOp>(use.getOwner()) && isLeftToDots(use.getOwner());
         });
}

StagedLoop::StagedLoop(const Thread &thread, SharedMemory &shared, const Values &values,
                       scf::ForOp loop, Pipeline::Loop range)
    : thread(thread), shared(shared), values(values), range(std::move(range)), invariants(thread) {
  for (tile::DotOp op : loop.getOps<tile::DotOp>()) {
    const Dot &dot = dots.try_emplace(op, thread, shared, op, values).first->second;
    for (const BlockOperand *operand : dot.blockOperands())
      if (!loop.isDefinedOutsideOfLoop(operand->value()))
        blocks.push_back(operand);
  }
  keepInvariants(loop);
  startPipeline(loop);
  if (!pipeline && !invariants.empty())
    invariants.await(0);
}

int64_t StagedLoop::roomWith(function_ref<bool(const StagedTile &)> placed) {
  int64_t most = kSpareBytes;
  for (auto &[op, dot] : dots) {
    int64_t bytes = 0;
    for (const StagedTile *tile : dot.stagedOperands())
      bytes += tile->isPlaced() || placed(*tile) ? 0 : tile->bytes();
    most = std::max(most, bytes);
  }
  return shared.room() - most;
}

Address StagedLoop::keep(int64_t bytes) {
  keptBytes += bytes;
  return shared.keep(bytes);
}

void StagedLoop::keepInvariants(scf::ForOp loop) {
  auto isInvariant = [&](const StagedTile &tile) {
    return loop.isDefinedOutsideOfLoop(tile.value());
  };
  TileGroup found(thread);
  for (const tile::DotOp op : loop.getOps<tile::DotOp>())
    for (StagedTile *tile : dotFor(op).stagedOperands())
      if (isInvariant(*tile))
        found.add(*tile);
  if (found.empty() || found.bytes() > roomWith(isInvariant))
    return;
  found.placeAt(keep(found.bytes()));
  found.finishFetch(found.beginFetch());
  invariants = found;
}

void StagedLoop::startPipeline(scf::ForOp loop) {
  auto isPrefetched = [&](const StagedTile &tile) { return tile.isAsync() && !tile.isPlaced(); };
  TileGroup tiles(thread);
  for (Operation &op : *loop.getBody()) {
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      for (StagedTile *tile : dotFor(dot).stagedOperands())
        if (isPrefetched(*tile))
          tiles.add(*tile);
    } else if (isStageable(&op) && !isLeftToDots(&op)) {
      const Value loaded = op.getResult(0);
      const StagedTile tile(thread, values, loaded, true, {kResultDims, values.layoutOf(loaded)});
      if (tile.isAsync())
        tiles.add(loads.emplace(&op, tile).first->second);
    }
  }
  if (tiles.empty())
    return;
  range.stages = std::min(range.stages, roomWith(isPrefetched) / tiles.bytes());
  if (range.stages > 1)
    pipeline.emplace(thread, tiles, range, keep(range.stages * tiles.bytes()));
}

void StagedLoop::enterIteration(Value position) const {
  if (pipeline)
    pipeline->advanceTo(position);
  if (!blocks.empty() && range.stages > 1)
    prefetchBlocks(position);
}

void StagedLoop::prefetchBlocks(Value position) const {
  CodeBuilder &builder = thread.builder;
  const Value ahead = arith::AddIOp::create(
      builder, position, arith::ConstantIndexOp::create(builder, (range.stages - 1) * range.step));
  const Value exists =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, ahead, range.upper);
  auto branch = scf::IfOp::create(builder, exists, /*withElseRegion=*/false);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  range.enterIteration(ahead);
  for (const BlockOperand *operand : blocks)
    operand->prefetch();
}

Pieces StagedLoop::read(Value loaded) const {
  const auto found = loads.find(loaded.getDefiningOp());
  if (!pipeline || found == loads.end())
    return {};
  return found->second.readElements();
}

void StagedLoop::finish() {
  if (pipeline)
    pipeline->drain();
  shared.release(keptBytes);
}

} // namespace tw::simt
