#include "backend/nvidia/warpgroup/AttentionPlan.h"

#include "backend/simt/Schedules.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

/// The scores, the weights of the tile before and the second dot's sums may take this many.
constexpr int64_t kMostTileRegisters = 176;
constexpr int64_t kMostDefaultStages = 3;

/// Programs must differ only in their numbers, and their warps need nothing from each other.
bool isStraight(func::FuncOp function, scf::ForOp loop) {
  const auto isAllowed = [&](Operation *op) {
    if (isa<tile::StoreOp>(op))
      return !loop->isAncestor(op) && !simt::isRead(simt::Access(op).buffer());
    if (op->getNumRegions() == 0)
      return !isa<tile::ScratchOp, tile::ScanOp>(op);
    return op == function || op == loop || (isa<tile::ParallelOp>(op) && op->isAncestor(loop));
  };
  return !function
              .walk([&](Operation *op) {
                return isAllowed(op) ? WalkResult::advance() : WalkResult::interrupt();
              })
              .wasInterrupted();
}

/// The second dot can lag behind the rest only if nothing else looks at its sums.
bool keepsSumsApart(AttentionPlan plan) {
  if (!plan.correction || !plan.correction->hasOneUse() || !plan.valuesDot->hasOneUse())
    return false;
  const auto sums = dyn_cast<BlockArgument>(plan.correction.getLhs());
  return sums && sums.getOwner() == plan.loop.getBody() && sums.hasOneUse() &&
         plan.loop.getTiedLoopYieldedValue(sums)->get() == plan.valuesDot;
}

bool addStream(AttentionPlan &plan, Value tile) {
  const std::optional<Tensor> tensor =
      tile.getDefiningOp<tile::LoadOp>() ? Tensor::ofLoaded(tile) : std::nullopt;
  if (tensor)
    plan.streams.push_back({tile, *tensor});
  return tensor.has_value();
}

bool findStreams(AttentionPlan &plan) {
  const std::array<Value, 3> factors{plan.scoresDot.getLhs(), plan.scoresDot.getRhs(),
                                     plan.valuesDot.getRhs()};
  for (const Value factor : factors)
    if (!getElementTypeOrSelf(factor).isFloat(16) || !addStream(plan, factor))
      return false;
  // Threads load for themselves what the copy engine cannot take.
  for (tile::LoadOp load : plan.loop.getOps<tile::LoadOp>())
    if (!llvm::is_contained(factors, load.getResult()) &&
        load.getType().getShape() == plan.scoresDot.getType().getShape())
      addStream(plan, load);
  const Tensor &queries = plan.streams.front().tensor;
  return llvm::all_of(queries.indices,
                      [&](Value index) { return plan.loop.isDefinedOutsideOfLoop(index); }) &&
         plan.loop.isDefinedOutsideOfLoop(tile::ViewOp(queries.view));
}

std::optional<AttentionPlan> match(func::FuncOp function) {
  SmallVector<tile::DotOp> dots = allOps<tile::DotOp>(function);
  auto loop = dots.size() == 2 ? dyn_cast<scf::ForOp>(dots[0]->getParentOp()) : scf::ForOp();
  if (!loop || dots[1]->getParentOp() != loop || !isStraight(function, loop))
    return std::nullopt;
  AttentionPlan plan{.loop = loop,
                     .scoresDot = dots[0],
                     .valuesDot = dots[1],
                     .correction = dots[1].getAccumulator().getDefiningOp<arith::MulFOp>()};
  if (!matchPattern(plan.scoresDot.getAccumulator(), m_PosZeroFloat()) ||
      plan.valuesDot.getLhs().getType().getShape() != plan.scoresDot.getType().getShape() ||
      !keepsSumsApart(plan) || !findStreams(plan))
    return std::nullopt;

  SmallVector<tile::StoreOp> stores = allOps<tile::StoreOp>(function);
  llvm::erase_if(stores, [&](tile::StoreOp store) {
    return store.getValue().getType().getShape() != plan.valuesDot.getType().getShape();
  });
  if (stores.size() == 1) {
    plan.store = stores.front();
    plan.result = ResultStore::tensorOf(plan.store);
  }
  return plan;
}

/// Gives the bytes that the plan then needs.
int64_t placeRings(AttentionPlan &plan, int64_t queryStages, int64_t stages) {
  int64_t end = 0;
  for (auto [number, stream] : llvm::enumerate(plan.streams)) {
    stream.ring = {number == AttentionPlan::kQueries ? queryStages : stages,
                   roundUp(stream.tensor.tileBytes(), kSwizzleAlignment), end};
    end = stream.ring.end();
  }
  if (plan.result)
    end += plan.warps * plan.resultBuffers * plan.result->boxBytes();
  for (AttentionPlan::Stream &stream : plan.streams) {
    stream.ring.barrierStart = end;
    end = stream.ring.barrierEnd();
  }
  return end;
}

/// What the stages leave goes to buffers for the result, then to the next program's queries, and
/// then to further stages.
void fitSharedMemory(AttentionPlan &plan, int64_t stages, int64_t mostStages, int64_t room) {
  if (plan.result)
    plan.resultBuffers = plan.result->shape[1] / plan.result->panelWidth();
  while (plan.resultBuffers > 0 && placeRings(plan, 1, stages) > room)
    plan.resultBuffers /= 2;
  if (plan.resultBuffers == 0)
    plan.result.reset();
  const int64_t queryStages = placeRings(plan, 2, stages) <= room ? 2 : 1;
  while (stages < mostStages && placeRings(plan, queryStages, stages + 1) <= room)
    ++stages;
  placeRings(plan, queryStages, stages);
}

} // namespace

Result<std::optional<AttentionPlan>> AttentionPlan::of(const TiledKernel &kernel,
                                                       const NvidiaChip &chip) {
  const Schedule &schedule = kernel.schedule;
  std::optional<AttentionPlan> plan;
  if (multiplierFor(chip, schedule) == Multiplier::Wgmma)
    plan = match(kernel.function);
  if (!plan)
    return plan;

  const auto [depth, columns] = plan->streams[kKeys].tensor.shape;
  const int64_t rows = plan->streams[kQueries].tensor.shape[0];
  const int64_t width = plan->streams[kValues].tensor.shape[1];
  plan->warps = schedule.knob(simt::kWarpsKnob, rows / kRowsPerWarp);
  if ((plan->warps != kWarpsPerWarpgroup && plan->warps != kMostConsumerWarps) ||
      rows != plan->warps * kRowsPerWarp || std::min({depth, columns, width}) < kNarrowestSide ||
      columns / 2 + columns / 4 + width / 2 > kMostTileRegisters)
    return std::nullopt;

  TW_TRY(const int64_t overlap, knobWithin(schedule, kOverlapKnob, kMostOverlap, 0, kMostOverlap));
  plan->overlap =
      std::min(Overlap(overlap),
               plan->warps == kMostConsumerWarps ? Overlap::AllProducts : Overlap::OwnProducts);
  TW_TRY(plan->group, knobWithin(schedule, kGroupKnob, 0, 0, kLargestGroup));
  TW_TRY(const int64_t stages, knobWithin(schedule, simt::kStagesKnob, 2, 1, kMostStages));
  const int64_t room = chip.limits.sharedBytesPerGroup;
  fitSharedMemory(*plan, stages, schedule.knob(simt::kStagesKnob, kMostDefaultStages), room);
  // The ordinary path needs no second stage, and takes as many as fit.
  if (stages < 2 || plan->sharedBytes() > room)
    return std::nullopt;
  return plan;
}

} // namespace tw::nvidia
