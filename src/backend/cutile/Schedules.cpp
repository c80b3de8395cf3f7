#include "backend/cutile/Schedules.h"

#include "backend/SearchSpace.h"
#include "backend/cutile/Views.h"
#include "backend/simt/Schedules.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw::cutile {
namespace {

struct Knob {
  const char *name;
  std::string_view hint;
  std::vector<int64_t> values;
  Version since;
};

const Knob kBlocks{"blocks_per_tile", "num_cta_in_cga", {1, 2, 4, 8, 16}};
const Knob kWarps{"worker_warps", "num_worker_warps_per_cta", {4, 8}, {13, 3}};
const Knob kOccupancy{"occupancy", "occupancy", {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}};

bool hasDots(const kernel::Kernel &kernel) {
  return simt::isNested(kernel) || simt::isMatmul(kernel);
}

/// A window's planner copies a patch to shared memory, and walks it in tiles. Here each of those
/// tiles is a program, and neighbours meet in the cache.
void dropPatches(Schedule &schedule, const IterationSpace &space) {
  std::vector<Loop> &loops = schedule.nest.loops;
  if (llvm::all_of(loops, [](const Loop &loop) { return loop.pack.empty(); }))
    return;
  std::vector<Loop> tiles;
  for (const Axis &axis : space.axes) {
    const int64_t step = simt::ceilPowerOfTwo(rangeAt(schedule, loops.size(), axis));
    tiles.push_back({axis.name, step, !axis.isReduced});
  }
  loops = tiles;
}

void adapt(Schedule &schedule, const kernel::Kernel &kernel, const NvidiaChip &chip) {
  dropPatches(schedule, kernel.space());
  const int64_t warps = schedule.knob(simt::kWarpsKnob, 0);
  std::erase_if(schedule.knobs, [](const auto &knob) { return knob.first != simt::kFlattenKnob; });
  if (warps >= 8)
    schedule.knobs[kWarps.name] = 8;
}

/// Under these, each symbolic size and stride suits a tensor view and the copy engine.
std::vector<Guard> viewGuardsOf(const kernel::Kernel &kernel) {
  llvm::SmallVector<SizeExpr> extents;
  for (const Axis &axis : kernel.axes())
    extents.push_back(axis.size);
  for (kernel::ReadOp read : kernel.reads())
    if (read.isPlain())
      llvm::append_range(extents, llvm::drop_end(read.getAt().getSizes()));
  llvm::append_range(extents, llvm::drop_end(kernel.write().getAt().getSizes()));
  std::vector<Guard> guards;
  for (const SizeExpr &extent : extents)
    if (!extent.constant() && !isKnownExtent(extent, guards))
      llvm::append_range(guards, guardsOfExtent(extent));
  return guards;
}

} // namespace

std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel, const NvidiaChip &chip,
                                              const simt::Vendor &vendor, bool allowTf32) {
  std::vector<GuardedSchedule> schedules = simt::defaultSchedules(kernel, vendor, allowTf32);
  OwningOpRef<func::FuncOp> flat = simt::rewriteFor(schedules.back().schedule, kernel);
  const kernel::Kernel tiled(flat ? *flat : kernel.function());
  for (GuardedSchedule &choice : schedules)
    adapt(choice.schedule, tiled, chip);
  if (!hasDots(tiled))
    return schedules;

  // All but the last get tensor views. If that is also the usual one, it comes twice.
  const std::vector<Guard> guards = viewGuardsOf(tiled);
  const bool lastIsUsual = llvm::none_of(schedules, [](const GuardedSchedule &choice) {
    return llvm::is_contained(llvm::map_range(choice.guards, std::mem_fn(&Guard::kind)),
                              Guard::Kind::MultipleOf);
  });
  if (!guards.empty() && lastIsUsual && chip.hasTma)
    schedules.push_back(schedules.back());
  for (GuardedSchedule &choice : llvm::drop_end(schedules))
    llvm::append_range(choice.guards, guards);
  return schedules;
}

void addKnobs(SearchSpace &space, const kernel::Kernel &kernel, const NvidiaChip &chip) {
  space.knobs[kWarps.name] = kWarps.values;
  space.knobs[kOccupancy.name] = {1, 2, 4, 8};
  if (chip.hasClusters && (kernel.contraction() || simt::isNested(kernel)))
    space.knobs[kBlocks.name] = {1, 2, 4};
}

Result<std::vector<Hint>> hintsOf(const Schedule &schedule, std::string_view kernel) {
  std::vector<Hint> hints;
  for (const Knob *knob : {&kBlocks, &kWarps, &kOccupancy}) {
    const auto given = schedule.knobs.find(knob->name);
    if (given == schedule.knobs.end())
      continue;
    if (!llvm::is_contained(knob->values, given->second))
      return fail(ErrorKind::Schedule, "in the schedule of {}: {} must be one of {}, not {}",
                  kernel, knob->name, fmt::join(knob->values, ", "), given->second);
    hints.push_back({knob->hint, given->second, knob->since});
  }
  return hints;
}

} // namespace tw::cutile
