#include "backend/nvidia/warpgroup/Plan.h"

#include "backend/nvidia/warpgroup/Kernel.h"
#include "backend/simt/Schedules.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

constexpr int64_t kLongestSide = 256;
constexpr int64_t kMostStages = 16;
constexpr int64_t kMostDefaultStages = 8;
/// The tiles that run at one time should span about this many rows.
constexpr int64_t kRowsPerGroup = 2048;

/// Null unless there is exactly one.
template <typename Op>
Op theOnly(func::FuncOp function) {
  SmallVector<Op> found;
  function.walk([&](Op op) { found.push_back(op); });
  return found.size() == 1 ? found.front() : Op();
}

std::optional<Tensor> tensorOf(Value operand) {
  auto load = operand.getDefiningOp<tile::LoadOp>();
  if (!load || !load->hasOneUse() || load.getType().getElementTypeBitWidth() != 16 ||
      !isa<FloatType>(load.getType().getElementType()) ||
      !cast<FloatAttr>(load.getPadding()).getValue().isPosZero())
    return std::nullopt;
  return Tensor::of(simt::Access(load));
}

bool isPlainLoop(const WarpgroupPlan &plan) {
  scf::ForOp loop = plan.loop;
  tile::DotOp dot = plan.dot;
  const auto isNeeded = [&](Operation &op) {
    return &op == dot || llvm::is_contained(dot->getOperands().take_front(2), op.getResult(0)) ||
           !isa<TensorType>(op.getResult(0).getType());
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
  if (!lhs || !rhs || getElementTypeOrSelf(dot.getLhs()) != getElementTypeOrSelf(dot.getRhs()))
    return std::nullopt;
  WarpgroupPlan plan{.dot = dot,
                     .loop = dyn_cast<scf::ForOp>(dot->getParentOp()),
                     .store = store,
                     .lhs = *lhs,
                     .rhs = *rhs,
                     .result = Tensor::of(simt::Access(store)),
                     .rows = lhs->shape[0],
                     .columns = rhs->shape[1],
                     .depth = lhs->shape[1]};
  if ((plan.loop && !isPlainLoop(plan)) || !isStraight(function, plan) ||
      std::min(plan.columns, plan.depth) < kInstructionDepth ||
      std::max({plan.rows, plan.columns, plan.depth}) > kLongestSide)
    return std::nullopt;
  if (plan.result && plan.result->fastDim == 1 && plan.result->hasWholeChunks &&
      (plan.result->elementBytes == 2 || plan.result->elementBytes == 4))
    plan.result->boxLines = kRowsPerWarp;
  else
    plan.result.reset();
  return plan;
}

Result<int64_t> knobUpTo(const Schedule &schedule, const char *name, int64_t otherwise,
                         int64_t most) {
  const int64_t value = schedule.knob(name, otherwise);
  if (value < 1 || value > most)
    return fail(ErrorKind::Schedule, "{} must be from 1 to {}, not {}", name, most, value);
  return value;
}

/// Takes as many stages as leave each warp two buffers for the result, and then as many buffers as
/// fit.
Status fitSharedMemory(WarpgroupPlan &plan, const Schedule &schedule, const NvidiaChip &chip) {
  const int64_t room = chip.limits.sharedBytesPerGroup;
  const int64_t boxes =
      plan.result ? plan.result->tileBytes() / plan.result->boxBytes() / plan.warps : 0;
  const auto stagesBeside = [&](int64_t buffers) {
    plan.resultBuffers = std::min(buffers, boxes);
    return (room - plan.consumerWarps() * plan.resultBytesPerWarp()) /
           (plan.stageBytes() + 2 * kMbarrierBytes);
  };
  TW_TRY(plan.stages,
         knobUpTo(schedule, simt::kStagesKnob,
                  std::clamp<int64_t>(stagesBeside(2), 1, kMostDefaultStages), kMostStages));
  int64_t buffers = boxes;
  while (buffers > 0 && stagesBeside(buffers) < plan.stages)
    buffers /= 2;
  plan.resultBuffers = buffers;
  if (buffers == 0)
    plan.result.reset();
  return {};
}

} // namespace

Result<std::optional<WarpgroupPlan>> WarpgroupPlan::of(const TiledKernel &kernel,
                                                       const NvidiaChip &chip) {
  const Schedule &schedule = kernel.schedule;
  std::optional<WarpgroupPlan> plan;
  if (hasWarpgroups(chip) && schedule.knob(kWgmmaKnob, 1) != 0)
    plan = match(kernel.function);
  if (!plan)
    return plan;

  TW_TRY(plan->teams, knobUpTo(schedule, kTeamsKnob, 1, 2));
  TW_TRY(plan->cluster, knobUpTo(schedule, kClusterKnob, 1, 2));
  TW_TRY(plan->group, knobUpTo(schedule, kGroupKnob, kRowsPerGroup / plan->rows, 1024));
  plan->warps = schedule.knob(simt::kWarpsKnob, plan->teams == 1 && plan->rows > kInstructionRows
                                                    ? kMostConsumerWarps
                                                    : kWarpsPerWarpgroup);
  if (plan->teams > 1 && plan->warps != kWarpsPerWarpgroup)
    return fail(ErrorKind::Schedule, "two {} need {} {} each, not {}", kTeamsKnob,
                kWarpsPerWarpgroup, simt::kWarpsKnob, plan->warps);
  if ((plan->warps != kWarpsPerWarpgroup && plan->warps != kMostConsumerWarps) ||
      plan->rowsPerWarpgroup() < kInstructionRows ||
      plan->rows * plan->columns > kMostSumsPerThread * kLanes * plan->warps)
    return std::nullopt;
  if (plan->lhs.sizes[0].constant().value_or(INT64_MAX) <= plan->rows)
    plan->cluster = 1;
  plan->group = roundUp(plan->group, plan->cluster);
  plan->rhs.boxLines /= plan->cluster;
  // The copy engine is slow to fill whole lines with zeros, and no result depends on those rows.
  if (const std::optional<int64_t> rows = plan->lhs.sizes[0].constant();
      rows && plan->lhs.fastDim == 1)
    plan->lhs.boxLines = std::clamp<int64_t>(*rows, 1, plan->rows);

  TW_CHECK(fitSharedMemory(*plan, schedule, chip));
  // The ordinary path needs no second stage, and explains what does not fit.
  if (plan->stages < 2 || plan->sharedBytes() > chip.limits.sharedBytesPerGroup)
    return std::nullopt;
  return plan;
}

} // namespace tw::nvidia
