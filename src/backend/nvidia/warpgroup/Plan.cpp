#include "backend/nvidia/warpgroup/Plan.h"

#include "backend/simt/DotPlan.h"
#include "backend/simt/Schedules.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

/// Code for plain sm_90 is to load in drivers from before this version.
constexpr int kPtxWithTma = 80;
constexpr int64_t kMostDefaultStages = 8;
/// The tiles that run at one time should span about this many rows.
constexpr int64_t kRowsPerGroup = 2048;

/// Null unless there is exactly one.
template <typename Op>
Op theOnly(func::FuncOp function) {
  const SmallVector<Op> found = allOps<Op>(function);
  return found.size() == 1 ? found.front() : Op();
}

/// 8-bit floats are widened on their way to a dot, and 16-bit ones are not.
std::optional<Tensor> tensorOf(Value operand) {
  const Value load = simt::stagedLoadOf(operand);
  if (!load || !load.hasOneUse() || !operand.hasOneUse() ||
      !getElementTypeOrSelf(load).isFloat(load == operand ? 16 : 8))
    return std::nullopt;
  return Tensor::ofLoaded(operand);
}

bool isPlainLoop(const WarpgroupPlan &plan) {
  scf::ForOp loop = plan.loop;
  tile::DotOp dot = plan.dot;
  const auto isNeeded = [&](Operation &op) {
    const Value result = op.getResult(0);
    return &op == dot || !isa<TensorType>(result.getType()) ||
           llvm::any_of(dot->getOperands().take_front(2), [&](Value factor) {
             return result == factor || result == simt::stagedLoadOf(factor);
           });
  };
  return loop.getNumResults() == 1 && dot.getAccumulator() == loop.getRegionIterArg(0) &&
         loop.getYieldedValues().front() == dot && !loop->isAncestor(tile::StoreOp(plan.store)) &&
         getConstantIntValue(loop.getStep()) == plan.depth &&
         llvm::all_of(loop.getBody()->without_terminator(), isNeeded);
}

/// Programs must differ only in their numbers, and their warps need nothing from each other.
bool isStraight(func::FuncOp function, const WarpgroupPlan &plan) {
  Operation *sum = plan.loop ? static_cast<Operation *>(plan.loop) : plan.dot;
  const auto isAllowed = [&](Operation *op) {
    if (op->getNumRegions() == 0)
      return !isa<tile::ScratchOp, tile::ReduceOp, tile::ScanOp>(op);
    return op == function || op == sum || (isa<tile::ParallelOp>(op) && op->isAncestor(sum)) ||
           (isa<scf::IfOp>(op) && op->getNumResults() == 0 && !op->isAncestor(sum));
  };
  const WalkResult walked = function.walk([&](Operation *op) {
    return isAllowed(op) ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !walked.wasInterrupted() && !simt::isRead(simt::Access(plan.store).buffer());
}

std::optional<WarpgroupPlan> match(func::FuncOp function) {
  auto dot = theOnly<tile::DotOp>(function);
  auto store = theOnly<tile::StoreOp>(function);
  if (!dot || !store || store.getValue().getType().getShape() != dot.getType().getShape())
    return std::nullopt;
  const std::optional<Tensor> lhs = tensorOf(dot.getLhs());
  const std::optional<Tensor> rhs = tensorOf(dot.getRhs());
  if (!lhs || !rhs || lhs->elementBytes != rhs->elementBytes || !getElementTypeOrSelf(dot).isF32())
    return std::nullopt;
  WarpgroupPlan plan{.dot = dot,
                     .loop = dyn_cast<scf::ForOp>(dot->getParentOp()),
                     .store = store,
                     .lhs = *lhs,
                     .rhs = *rhs,
                     .rows = lhs->shape[0],
                     .columns = rhs->shape[1],
                     .depth = lhs->shape[1]};
  if ((plan.loop && !isPlainLoop(plan)) || !isStraight(function, plan) ||
      plan.columns < kNarrowestSide || plan.depth * lhs->elementBytes < kInstructionDepthBytes)
    return std::nullopt;
  return plan;
}

/// Of floats of 8 bits, wgmma transposes none.
bool isDepthContiguous(const WarpgroupPlan &plan) {
  return plan.lhs.fastDim == 1 && plan.rhs.fastDim == 0;
}

bool keepsSwizzlesAligned(const WarpgroupPlan &plan) {
  return plan.lhs.tileBytes() % kSwizzleAlignment == 0 &&
         plan.rhs.tileBytes() % kSwizzleAlignment == 0;
}

/// The copy engine is slow to fill whole lines with zeros, and no result depends on those rows.
void fetchOnlyRealRows(WarpgroupPlan &plan) {
  if (const std::optional<int64_t> rows = plan.lhs.sizes[0].constant();
      rows && plan.lhs.fastDim == 1)
    plan.lhs.boxLines = std::clamp<int64_t>(*rows, 1, plan.rows);
}

/// False if wgmma cannot take the tiles.
bool adaptToWgmma(WarpgroupPlan &plan) {
  if (plan.rowsPerWarpgroup() < kInstructionRows ||
      (plan.lhs.elementBytes == 1 && !(isDepthContiguous(plan) && plan.dot.getTf32())))
    return false;
  plan.result = ResultStore::tensorOf(plan.store);
  fetchOnlyRealRows(plan);
  return true;
}

/// False if tcgen05 cannot take the tiles. Two warpgroups share the columns of all but the tallest.
bool adaptToTensorMemory(WarpgroupPlan &plan) {
  const int64_t warpgroups = plan.warps / kWarpsPerWarpgroup;
  const int64_t warpColumns = plan.columns / (plan.rows > 2 * kInstructionRows ? 1 : warpgroups);
  plan.result = ResultStore::tensorOf(plan.store, warpColumns);
  fetchOnlyRealRows(plan);
  return plan.rows >= kInstructionRows && warpColumns >= kNarrowestSide &&
         keepsSwizzlesAligned(plan) &&
         std::min(plan.lhs.lineBytes(), plan.rhs.lineBytes()) >= kInstructionDepthBytes;
}

/// False if mma.sync cannot take the tiles.
bool adaptToMmaSync(WarpgroupPlan &plan) {
  const auto [rows, columns] = plan.warpTile();
  // Bytes that have to be transposed give the sums another layout.
  if (plan.lhs.elementBytes > 1 || isDepthContiguous(plan))
    plan.result = ResultStore::tensorOf(plan.store, columns);
  return std::min(rows, columns) >= kNarrowestSide && keepsSwizzlesAligned(plan);
}

bool adaptToMultiplier(WarpgroupPlan &plan) {
  if (plan.multiplier == Multiplier::TensorMemory)
    return adaptToTensorMemory(plan);
  return plan.multiplier == Multiplier::Wgmma ? adaptToWgmma(plan) : adaptToMmaSync(plan);
}

Status readKnobs(WarpgroupPlan &plan, const Schedule &schedule, const NvidiaChip &chip) {
  TW_TRY(plan.teams, knobWithin(schedule, kTeamsKnob, 1, 1, 2));
  if (plan.multiplier == Multiplier::TensorMemory)
    plan.teams = 1; // Two stages of sums do the work of a second.
  TW_TRY(plan.cluster, knobWithin(schedule, kClusterKnob, 1, 1, 2));
  TW_TRY(plan.group, knobWithin(schedule, kGroupKnob, kRowsPerGroup / plan.rows, 1, kLargestGroup));
  TW_TRY(const int64_t promotes, knobWithin(schedule, kPromoteKnob, 1, 0, 1));
  plan.promotes = promotes != 0 && plan.lhs.elementBytes == 1;
  plan.warps = schedule.knob(simt::kWarpsKnob, plan.teams == 1 && plan.rows > kInstructionRows
                                                   ? kMostConsumerWarps
                                                   : kWarpsPerWarpgroup);
  if (plan.teams > 1 && plan.warps != kWarpsPerWarpgroup)
    return fail(ErrorKind::Schedule, "two {} need {} {} each, not {}", kTeamsKnob,
                kWarpsPerWarpgroup, simt::kWarpsKnob, plan.warps);
  if (plan.cluster > 1 && !chip.hasMulticast)
    return fail(ErrorKind::Schedule, "{} must be 1, not {}: {} has no multicast", kClusterKnob,
                plan.cluster, chip.name);
  return {};
}

/// Takes as many stages as leave each warp two buffers for the result, and then as many buffers as
/// fit.
Status fitSharedMemory(WarpgroupPlan &plan, const Schedule &schedule, const NvidiaChip &chip) {
  const int64_t room = chip.limits.sharedBytesPerGroup - plan.lastBytes();
  const int64_t boxes =
      plan.result ? plan.result->tileBytes() / plan.result->boxBytes() / plan.warps : 0;
  const auto stagesBeside = [&](int64_t buffers) {
    plan.resultBuffers = std::min(buffers, boxes);
    return (room - plan.consumerWarps() * plan.resultBytesPerWarp()) /
           (plan.stageBytes() + 2 * kMbarrierBytes);
  };
  TW_TRY(plan.stages,
         knobWithin(schedule, simt::kStagesKnob,
                    std::clamp<int64_t>(stagesBeside(2), 1, kMostDefaultStages), 1, kMostStages));
  int64_t buffers = boxes;
  while (buffers > 0 && stagesBeside(buffers) < plan.stages)
    buffers /= 2;
  plan.resultBuffers = buffers;
  if (buffers == 0)
    plan.result.reset();
  return {};
}

} // namespace

std::optional<Multiplier> multiplierFor(const NvidiaChip &chip, const Schedule &schedule) {
  const bool wantsMmaSync = schedule.knob(chip.hasTcgen05 ? kTcgen05Knob : kWgmmaKnob, 1) == 0;
  if (!chip.hasTma || chip.lowestPtx < kPtxWithTma ||
      schedule.knob(kTmaKnob, wantsMmaSync ? 0 : 1) == 0)
    return std::nullopt;
  if (chip.hasTcgen05 && !wantsMmaSync)
    return Multiplier::TensorMemory;
  return chip.hasWgmma && !wantsMmaSync ? Multiplier::Wgmma : Multiplier::MmaSync;
}

int64_t mostSumsPerThread(Multiplier multiplier, int64_t consumerWarps) {
  // Nine warps have 168 registers in each thread, and mma.sync needs some for its operands.
  return multiplier == Multiplier::MmaSync && consumerWarps == kMostConsumerWarps ? 64 : 128;
}

Result<int64_t> knobWithin(const Schedule &schedule, const char *name, int64_t otherwise,
                           int64_t least, int64_t most) {
  const int64_t value = schedule.knob(name, otherwise);
  if (value < least || value > most)
    return fail(ErrorKind::Schedule, "{} must be from {} to {}, not {}", name, least, most, value);
  return value;
}

std::array<int64_t, 2> WarpgroupPlan::warpTile() const {
  std::array<int64_t, 2> tile{rows, columns};
  for (int64_t parts = 1; parts < warps; parts *= 2)
    tile[tile[1] > tile[0] ? 1 : 0] /= 2;
  return tile;
}

Result<std::optional<WarpgroupPlan>> WarpgroupPlan::of(const TiledKernel &kernel,
                                                       const NvidiaChip &chip) {
  const Schedule &schedule = kernel.schedule;
  const std::optional<Multiplier> multiplier = multiplierFor(chip, schedule);
  std::optional<WarpgroupPlan> plan = multiplier ? match(kernel.function) : std::nullopt;
  if (!plan)
    return plan;

  plan->multiplier = *multiplier;
  TW_CHECK(readKnobs(*plan, schedule, chip));
  if ((plan->warps != kWarpsPerWarpgroup && plan->warps != kMostConsumerWarps) ||
      plan->rows * plan->columns >
          mostSumsPerThread(*multiplier, plan->consumerWarps()) * kLanes * plan->warps ||
      !adaptToMultiplier(*plan))
    return std::nullopt;
  if (plan->lhs.sizes[0].constant().value_or(INT64_MAX) <= plan->rows)
    plan->cluster = 1;
  plan->group = roundUp(plan->group, plan->cluster);
  plan->rhs.boxLines /= plan->cluster;

  TW_CHECK(fitSharedMemory(*plan, schedule, chip));
  // The ordinary path needs no second stage, and explains what does not fit.
  if (plan->stages < 2 || plan->sharedBytes() > chip.limits.sharedBytesPerGroup)
    return std::nullopt;
  return plan;
}

} // namespace tw::nvidia
