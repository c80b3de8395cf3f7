#include "backend/cpu/Schedules.h"

#include "backend/cpu/IndirectSchedule.h"
#include "graph/KernelConstants.h"

using namespace mlir;

namespace tw::cpu {

/// A part of a symbolic reduction is at least one in so many of the longest.
constexpr int64_t kShortestPart = 8;

std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel,
                                              const Machine &machine) {
  if (auto schedules = indirectSchedules(kernel, machine); !schedules.empty())
    return schedules;
  if (kernel.innerDot() || kernel.online())
    return nestedSchedules(kernel, machine);
  if (std::optional<Schedule> schedule = windowSchedule(kernel, machine))
    return {{.schedule = *schedule}};
  if (!kernel.contraction())
    return streamingSchedules(kernel, machine);
  if (std::optional<Schedule> schedule = batchSchedule(kernel, machine))
    return {{.schedule = *schedule}};
  return matmulSchedules(kernel, machine);
}

int64_t estimate(const Axis &axis) {
  return std::max<int64_t>(
      axis.size.constant().value_or(std::max(kTypicalSize, axis.size.divisor())), 1);
}

int64_t maxTileElements(const CpuChip &chip) { return chip.vectorBytes * chip.vectorRegisters / 2; }

int64_t lanesOf(const kernel::Kernel &kernel, const CpuChip &chip) {
  int64_t widest = graph::storageBytes(kernel.write().getValue().getType());
  for (Operation &op : kernel.function().front())
    if (op.getNumResults() == 1 && kernel.axesOf(op.getResult(0)) != 0)
      widest = std::max(widest, graph::storageBytes(op.getResult(0).getType()));
  return chip.vectorBytes / widest;
}

bool comesFromMemory(kernel::ReadOp operand, int64_t elements, const CpuChip &chip) {
  return kernel::readsConstant(operand) &&
         elements > chip.level2Bytes / 2 / graph::storageBytes(operand.getType());
}

void addParallelLoops(Nest &nest, std::span<const OuterAxis> axes, double cyclesPerElement,
                      int threads) {
  double inner = 1;
  bool isFixed = true;
  for (const OuterAxis &axis : axes) {
    inner *= static_cast<double>(axis.size);
    isFixed &= axis.axis->size.constant().has_value();
  }
  double grain = kCyclesForAProgram / cyclesPerElement;
  if (isFixed && (threads == 1 || inner < 2 * grain))
    return;
  // Small work gets one program for each thread. Claiming more would cost as much as they take.
  const double programs =
      inner / grain < kProgramsForAThread * threads ? threads : kProgramsForAThread * threads;
  if (isFixed)
    grain = std::max(grain, inner / programs);
  for (const OuterAxis &axis : axes) {
    inner /= static_cast<double>(axis.size);
    const int64_t step = roundUp(static_cast<int64_t>(std::ceil(grain / inner)), axis.tile);
    nest.loops.push_back({.axis = axis.axis->name, .step = step, .parallel = true});
    if (inner * static_cast<double>(axis.tile) <= grain)
      return;
    grain /= static_cast<double>(std::min(step, axis.size));
  }
}

void addSplitLoop(Nest &nest, const Axis &axis, int64_t parts, int64_t unit, int64_t longest) {
  int64_t step = longest;
  if (const std::optional<int64_t> size = axis.size.constant()) {
    step = roundUp(ceilDiv(*size, roundUp(std::max<int64_t>(ceilDiv(*size, longest), 1), parts)),
                   unit);
    if (step >= *size)
      return;
  }
  Loop &loop = nest.loops.emplace_back(Loop{.axis = axis.name, .step = step, .parallel = true});
  if (!axis.size.constant() && longest % (kShortestPart * unit) == 0) {
    loop.shares = parts;
    loop.unit = longest / kShortestPart;
  }
}

void addReductionLoops(Nest &nest, const Axis &axis, int64_t tile, int64_t unroll) {
  int64_t length = axis.size.constant().value_or(INT64_MAX);
  for (const Loop &loop : nest.loops)
    length = loop.axis == axis.name ? loop.step : length;
  for (const int64_t block : {kTermsInABlock * kTermsInABlock * tile, kTermsInABlock * tile})
    if (length > 2 * block)
      nest.loops.push_back({.axis = axis.name, .step = block, .buffer = true});
  nest.loops.push_back({.axis = axis.name, .step = tile, .unroll = unroll});
}

void addAllReductionLoops(Nest &nest, std::span<const Axis> axes, std::span<const int64_t> tiles) {
  for (auto [axis, tile] : llvm::zip_equal(axes, tiles))
    if (axis.isReduced) {
      addReductionLoops(nest, axis, tile, 1);
      nest.loops.back().buffer = &axis != &axes.back();
    }
}

} // namespace tw::cpu
