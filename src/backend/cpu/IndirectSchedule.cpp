#include "backend/cpu/IndirectSchedule.h"

#include "tile/IndirectStages.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr double kCyclesToSort = 20;  // for each key
constexpr double kCyclesToUpdate = 1; // for each element
/// A longer row of symbolic length is sorted in the workspace.
constexpr int64_t kLongestRowInScratch = 1 << 18;

/// `width` is the tile along the last outer axis, and `step` that along the reduced one.
Schedule inRows(const kernel::Kernel &kernel, const Machine &machine, double cycles, int64_t width,
                int64_t step) {
  const Axis &along = kernel.axes().back();
  std::vector<OuterAxis> outer;
  for (const Axis &axis : ArrayRef(kernel.axes()).drop_back())
    outer.push_back({&axis, estimate(axis), &axis + 1 == &along ? width : 1});
  Schedule schedule;
  schedule.vectorAxis = width > 1 ? outer.back().axis->name : along.name;
  addParallelLoops(schedule.nest, outer, cycles * static_cast<double>(estimate(along)),
                   machine.threads);
  for (const OuterAxis &axis : outer)
    schedule.nest.loops.push_back({axis.axis->name, axis.tile});
  schedule.nest.loops.push_back({along.name, step});
  return schedule;
}

Schedule scatterSchedule(const kernel::Kernel &kernel, const Machine &machine) {
  const int last = kernel.outerCount() - 1;
  int64_t width = 1;
  if (last >= 0 && kernel::strideOf(kernel.write(), last) == 1) {
    const int64_t vectors = kernel.axes()[last].size.constant() ? 8 : 2;
    width = std::min(estimate(kernel.axes()[last]),
                     vectors * machine.chip.vectorBytes /
                         graph::storageBytes(kernel.write().getValue().getType()));
  }
  return inRows(kernel, machine, kCyclesToUpdate, width, 1);
}

std::vector<GuardedSchedule> sortSchedules(const kernel::Kernel &kernel, indirect::SortOp sort,
                                           const Machine &machine) {
  const Schedule schedule =
      inRows(kernel, machine, kCyclesToSort, 1, machine.chip.vectorBytes / sizeof(int32_t));
  std::vector<GuardedSchedule> schedules;
  // The tiler picks its method from a guard's bound.
  const auto [brief, medium] = tile::rowLimitsOf(sort);
  if (const SizeExpr &length = kernel.axes().back().size; !length.constant())
    for (const int64_t longest : {brief, medium, kLongestRowInScratch})
      schedules.push_back({{{Guard::Kind::AtMost, length, longest}}, schedule});
  schedules.push_back({{}, schedule});
  return schedules;
}

} // namespace

std::vector<GuardedSchedule> indirectSchedules(const kernel::Kernel &kernel,
                                               const Machine &machine) {
  Operation *op = indirect::findIn(kernel.function());
  if (op == nullptr)
    return {};
  if (auto sort = dyn_cast<indirect::SortOp>(op))
    return sortSchedules(kernel, sort, machine);
  return {{{}, scatterSchedule(kernel, machine)}};
}

} // namespace tw::cpu
