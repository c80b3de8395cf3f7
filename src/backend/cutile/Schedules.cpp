#include "backend/cutile/Schedules.h"

#include "backend/cutile/Views.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/SearchSpace.h"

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

bool hasHalves(const kernel::Contraction &dot) {
  const simt::MatrixTypes types = simt::matrixTypesOf(dot, false);
  return types.lhs == types.rhs && (types.lhs.isF16() || types.lhs.isBF16());
}

void dropSimtKnobs(Schedule &schedule) {
  schedule.knobs.erase(simt::kWarpsKnob);
  schedule.knobs.erase(simt::kStagesKnob);
}

/// Makes a SIMT planner's schedule ours. `kernel` is the one that its loops walk.
class Adapter {
public:
  Adapter(Schedule &schedule, const kernel::Kernel &kernel, const NvidiaChip &chip)
      : schedule(schedule), kernel(kernel), chip(chip), warps(schedule.knob(simt::kWarpsKnob, 0)) {}

  void run() {
    dropSimtKnobs(schedule);
    if (llvm::any_of(schedule.nest.loops, [](const Loop &loop) { return !loop.pack.empty(); }))
      dropPatches();
    else if (simt::isNested(kernel))
      adaptNested();
    else if (simt::isMatmul(kernel))
      adaptMatmul();
    if (warps >= kManyWarps)
      schedule.knobs[kWarps.name] = kManyWarps;
    // Or the stages would take all shared memory, and a few warps would have a core to themselves.
    else if (hasDots(kernel) && !schedule.knobs.contains(kBlocks.name))
      schedule.knobs[kOccupancy.name] = 2;
  }

private:
  static constexpr int64_t kManyWarps = 8;

  bool multipliesFromSharedMemory() const { return chip.hasWgmma || chip.hasTcgen05; }
  std::optional<int64_t> sizeOf(int axis) const { return kernel.axes()[axis].size.constant(); }
  size_t tileLoopOf(int axis) const {
    const std::vector<Loop> &loops = schedule.nest.loops;
    return loops.rend() -
           llvm::find_if(llvm::reverse(loops),
                         [&](const Loop &loop) { return loop.axis == kernel.axes()[axis].name; }) -
           1;
  }
  int64_t tileOf(int axis) const { return schedule.nest.loops[tileLoopOf(axis)].step; }
  /// As far as the axis is long.
  void grow(int axis, int64_t step) {
    step = std::min(step, simt::ceilPowerOfTwo(sizeOf(axis).value_or(step)));
    if (step > tileOf(axis))
      schedule = withStep(schedule, tileLoopOf(axis), step);
  }

  /// A window's planner copies a patch to shared memory, and walks it in tiles. Here each of those
  /// tiles is a program, and neighbours meet in the cache.
  void dropPatches() {
    std::vector<Loop> tiles;
    for (auto [number, axis] : llvm::enumerate(kernel.axes()))
      tiles.push_back({axis.name, simt::ceilPowerOfTwo(tileOf(number)), !axis.isReduced});
    schedule.nest.loops = tiles;
  }

  void adaptMatmul() {
    constexpr int64_t kPairedSide = 256;
    const kernel::Contraction &dot = *kernel.contraction();
    if (!multipliesFromSharedMemory() || !hasHalves(dot) || !kernel::ReadOp(dot.lhs).isPlain() ||
        tileOf(dot.row) * tileOf(dot.column) < 128 * 128)
      return;
    grow(dot.depth, 64);
    if (!chip.hasTcgen05)
      return;
    // The sums lie in tensor memory, so they need no more warps. Two cores can share a large tile.
    warps = 0;
    const int64_t rows = sizeOf(dot.row).value_or(0) / kPairedSide;
    const int64_t columns = sizeOf(dot.column).value_or(0) / kPairedSide;
    if (2 * rows * columns < chip.limits.typicalCores)
      return;
    grow(dot.row, kPairedSide);
    grow(dot.column, kPairedSide);
    schedule.knobs[kBlocks.name] = 2;
  }

  void adaptNested() {
    constexpr int64_t kTallTile = 128;
    const std::optional<kernel::Contraction> &scores = kernel.innerDot();
    if (!scores || tileOf(scores->row) < kTallTile / 2)
      return;
    if (tileOf(scores->row) >= kTallTile && !chip.hasTcgen05)
      warps = kManyWarps;
    const std::optional<int> values = kernel.space().valueAxis;
    if (values && hasHalves(*scores) && std::max(tileOf(scores->depth), tileOf(*values)) <= 128)
      grow(scores->column, multipliesFromSharedMemory() ? 128 : 64);
  }

  Schedule &schedule;
  const kernel::Kernel &kernel;
  const NvidiaChip &chip;
  int64_t warps;
};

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
    Adapter(choice.schedule, tiled, chip).run();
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

SearchSpace searchSpaceOf(const kernel::Kernel &kernel, const NvidiaChip &chip,
                          const simt::Vendor &vendor, bool allowTf32) {
  SearchSpace space = simt::searchSpaceOf(kernel, vendor, allowTf32, {});
  for (Schedule &start : space.starts) {
    OwningOpRef<func::FuncOp> flat = simt::rewriteFor(start, kernel);
    Adapter(start, kernel::Kernel(flat ? *flat : kernel.function()), chip).run();
  }
  for (auto &move : space.moves)
    move = [move](const Schedule &from) {
      std::vector<Schedule> found = move(from);
      llvm::for_each(found, dropSimtKnobs);
      return found;
    };
  space.knobs = {{kWarps.name, kWarps.values}, {kOccupancy.name, {1, 2, 4}}};
  if (chip.hasClusters && (kernel.contraction() || simt::isNested(kernel)))
    space.knobs[kBlocks.name] = {1, 2, 4};
  space.cost = [cost = space.cost](Schedule schedule) {
    schedule.knobs[simt::kWarpsKnob] =
        schedule.knob(kWarps.name, 4) * schedule.knob(kBlocks.name, 1);
    return cost(schedule);
  };
  return space;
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
