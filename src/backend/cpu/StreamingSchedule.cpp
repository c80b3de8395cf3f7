#include "backend/cpu/Schedules.h"

using namespace mlir;

namespace tw::cpu {
namespace {

/// A body that costs more than this has enough independent work without being unrolled.
constexpr int64_t kCheapBody = 12;
/// The side of a block of a transpose, in tiles: its lines are used whole while they are in L1.
constexpr int64_t kTransposeBlock = 4;
/// With rows a multiple of this apart, they share too few sets of the cache, and a block is packed.
constexpr int64_t kCollidingBytes = 1024;
constexpr int64_t kRowsAtOnce = 8;
/// Rows of up to this many vectors are taken several at a time, so that they share the work of
/// reducing lanes, and their last tile wastes little.
constexpr int64_t kShortRow = 24;

struct Access {
  Shape strides;
  kernel::AxisSet gathered = 0; // the axes that its shift varies along

  bool isGatheredAlong(int axis) const { return (gathered & kernel::axisBit(axis)) != 0; }

  /// For each element, to bring it into vectors along `axis`.
  double cyclesToRearrange(int axis) const {
    constexpr double kToReverse = 0.1;
    constexpr double kToPick = 0.75;
    if (!isGatheredAlong(axis) && (strides[axis] == 0 || strides[axis] == 1))
      return 0;
    return !isGatheredAlong(axis) && strides[axis] == -1 ? kToReverse : kToPick;
  }
};

class StreamingPlanner {
public:
  StreamingPlanner(const kernel::Kernel &kernel, const Machine &machine, std::vector<Axis> assumed)
      : kernel(kernel), axes(std::move(assumed)), machine(machine),
        lanes(lanesOf(kernel, machine.chip)), tiles(axes.size(), 1) {
    for (kernel::ReadOp read : kernel.reads())
      accesses.push_back({read.getAt().getSizes(), kernel.axesOf(read.getShift())});
    accesses.push_back({kernel.write().getAt().getSizes()});
    bodyCost = kernel.writtenAxes() == kernel.outerAxes() && !kernel.reduces().empty()
                   ? 1
                   : 1 + kernel.cost(kernel.write().getValue());
    for (kernel::ReduceOp reduce : kernel.reduces())
      bodyCost += 1 + kernel.cost(reduce.getInput());
    if (kernel::ScanOp scan = kernel.scan())
      bodyCost += 2 + kernel.cost(scan.getInput());
  }

  Schedule plan() {
    for (int axis = 1; axis < std::ssize(axes); ++axis)
      if (cyclesAlong(axis) <= cyclesAlong(vector))
        vector = axis;
    chooseTile();

    schedule.vectorAxis = axes[vector].name;
    cycles = static_cast<double>(bodyCost) / static_cast<double>(2 * lanes);
    for (auto [axis, tile] : llvm::zip(axes, tiles))
      if (axis.isReduced)
        cycles *= static_cast<double>(estimate(axis));
      else
        outer.push_back({&axis, estimate(axis), tile});
    // The axes along which a tile extends are walked last.
    std::ranges::stable_partition(outer, [](const OuterAxis &axis) { return axis.tile == 1; });

    if (sumsLongRows())
      planColumnSums();
    else if (isTransposing && axes.size() == outer.size() && rowsCollide())
      planPackedTranspose();
    else
      planTiles();
    return schedule;
  }

private:
  bool hasOnePass() const { return !kernel.reduces().empty() && !kernel.space().hasSeveralPasses; }

  int64_t sumsAtOnce() const { return hasOnePass() ? std::ssize(kernel.reduces()) : 1; }

  bool sumsLongRows() const {
    return hasOnePass() && std::ssize(axes) == kernel.outerCount() + 1 && !axes[vector].isReduced &&
           !isTransposing && estimate(axes[vector]) > 2 * tiles[vector] &&
           estimate(axes.back()) > 2 * kRowsAtOnce;
  }

  /// How many parts a reduction should be cut into, if its outer axes give `programs` programs.
  int64_t partsBeside(int64_t programs) const {
    double results = 1;
    for (const OuterAxis &axis : outer)
      results *= static_cast<double>(axis.size);
    const bool isLong =
        !axes[kernel.outerCount()].size.constant() || results * cycles > 8 * kCyclesForAProgram;
    return isLong && programs < 2 * machine.threads && programs % machine.threads != 0
               ? machine.threads
               : 1;
  }

  int64_t countTiles() const {
    int64_t count = 1;
    for (const OuterAxis &axis : outer)
      count = llvm::SaturatingMultiply<uint32_t>(
          count, std::min<int64_t>(ceilDiv(axis.size, axis.tile), INT32_MAX));
    return count;
  }

  /// A program has the least work that is worth one, unless the call turns out to have much more.
  void lengthenSymbolicPrograms() {
    if (schedule.nest.loops.empty())
      return;
    if (Loop &loop = schedule.nest.loops.back();
        !axes[*kernel.space().find(loop.axis)].size.constant()) {
      loop.shares = machine.threads;
      loop.unit = std::exchange(loop.step, loop.step * kProgramsForAThread);
    }
  }

  void planTiles() {
    const int64_t parts = hasOnePass() ? partsBeside(countTiles()) : 1;
    if (parts > 1) {
      const int64_t tile = tiles[kernel.outerCount()];
      addSplitLoop(schedule.nest, axes[kernel.outerCount()], parts, tile,
                   8 * kTermsInABlock * tile);
    } else {
      addParallelLoops(schedule.nest, outer, cycles, machine.threads);
      lengthenSymbolicPrograms();
    }
    for (const OuterAxis &axis : outer)
      if (isTransposing && kernel.reduces().empty())
        schedule.nest.loops.push_back(
            {axis.axis->name,
             axis.tile == 1 ? 1
                            : axis.tile * kTransposeBlock * (axis.axis == &axes[vector] ? 4 : 1)});
    for (const OuterAxis &axis : outer)
      schedule.nest.loops.push_back({axis.axis->name, axis.tile});
    // Only the first pass would wait for memory, and it has the least to do meanwhile.
    if (kernel.space().hasSeveralPasses && !kernel.scan() && !outer.empty() &&
        axes[vector].isReduced &&
        volumeOf({Shape(axes.size(), 1)}) * machine.chip.vectorBytes >
            static_cast<double>(machine.chip.level2Bytes * lanes))
      schedule.nest.loops.back().prefetch = true;
    addAllReductionLoops(schedule.nest, axes, tiles);
  }

  bool rowsCollide() const {
    const int64_t bytes = machine.chip.vectorBytes / lanes;
    return accesses.back().strides[vector] == 1 && estimate(axes[vector]) >= 64 &&
           llvm::any_of(accesses, [&](const Access &access) {
             return llvm::any_of(outer, [&](const OuterAxis &axis) {
               const SizeExpr &stride = access.strides[axis.axis - axes.data()];
               return axis.tile > 1 && stride != 0 &&
                      (stride * bytes).divisor() % kCollidingBytes == 0;
             });
           });
  }

  /// Copies two cache lines of many rows into L1, transposed, and then streams.
  void planPackedTranspose() {
    const int64_t height = 4 * lanes;
    const int64_t width = machine.chip.level1Bytes / 4 / machine.chip.vectorBytes;
    std::ranges::stable_partition(
        outer, [&](const OuterAxis &axis) { return axis.axis != &axes[vector]; });
    for (OuterAxis &axis : outer)
      axis.tile = axis.axis == &axes[vector] ? width : axis.tile > 1 ? height : 1;
    addParallelLoops(schedule.nest, outer, cycles, machine.threads);
    std::vector<Loop> &loops = schedule.nest.loops;
    for (const OuterAxis &axis : outer)
      loops.push_back({axis.axis->name, axis.tile});
    loops.back().pack = {Packed::Transposed};
    for (const OuterAxis &axis : outer)
      loops.push_back({axis.axis->name, axis.axis == &axes[vector] ? 4 * lanes : 1});
  }

  /// Walking down a few columns defeats the prefetcher. So this reads a few rows at a time from end
  /// to end, into sums that stay in L1.
  void planColumnSums() {
    const int64_t width =
        std::exchange(outer.back().tile, machine.chip.level1Bytes / 2 / sumsAtOnce() /
                                             machine.chip.vectorBytes * lanes);
    if (outer.back().axis->size.constant())
      outer.back().tile = std::min(outer.back().tile, roundUp(outer.back().size, width));
    std::vector<Loop> &loops = schedule.nest.loops;
    addParallelLoops(schedule.nest, outer, cycles, machine.threads);
    addSplitLoop(schedule.nest, axes.back(), partsBeside(countTiles()), kRowsAtOnce,
                 kRowsAtOnce * kTermsInABlock);
    for (const OuterAxis &axis : outer)
      loops.push_back({axis.axis->name, axis.tile});
    loops.back().buffer = true;
    loops.push_back({axes.back().name, kRowsAtOnce});
    loops.push_back({axes[vector].name, std::min(width, 4 * lanes)});
    // Several sums leave no registers for the terms of several rows.
    const bool isLean = bodyCost <= kCheapBody && sumsAtOnce() == 1;
    loops.push_back({.axis = axes.back().name, .unroll = isLean ? kRowsAtOnce / 2 : 1});
  }

  double volumeOf(const Access &access) const {
    double volume = 1;
    for (auto [number, axis] : llvm::enumerate(axes))
      if (access.strides[number] != 0 || access.isGatheredAlong(static_cast<int>(number)))
        volume *= static_cast<double>(estimate(axis));
    return volume;
  }

  /// For the whole kernel, if its vectors lie along `axis`.
  double cyclesAlong(int axis) const {
    const auto size = static_cast<double>(estimate(axes[axis]));
    const double all = volumeOf({Shape(axes.size(), 1)});
    double total = all / size * std::ceil(size / static_cast<double>(lanes)) *
                   static_cast<double>(bodyCost) / 2;
    // A symbolic axis along which nothing is contiguous is most often a batch, which may be 1.
    if (!axes[axis].size.constant() &&
        llvm::none_of(accesses, [&](const Access &it) { return it.strides[axis] == 1; }))
      total *= 2;
    for (const Access &access : accesses)
      total += volumeOf(access) * access.cyclesToRearrange(axis);
    return total + (axes[axis].isReduced ? all / size * kCyclesToReduceLanes : 0);
  }

  /// The axis along which an access is contiguous, if that is not so along the vectors.
  std::optional<int> crossAxis() const {
    for (const auto &[strides, gathered] : accesses)
      if (std::abs(strides[vector].constant().value_or(INT64_MAX)) > 1)
        for (int axis = 0; axis < std::ssize(axes); ++axis)
          if (strides[axis] == 1)
            return axis;
    return std::nullopt;
  }

  void chooseTile() {
    const bool sumsColumns = !kernel.reduces().empty() && !axes[vector].isReduced;
    const int64_t vectors = sumsColumns && bodyCost <= kCheapBody && sumsAtOnce() == 1
                                ? 8
                                : 4; // enough to cover the latency
    const std::optional<int> cross = crossAxis();
    const int64_t height =
        cross ? std::min<int64_t>(lanes, llvm::PowerOf2Ceil(estimate(axes[*cross]))) : 0;
    isTransposing = cross && lanes * height <= maxTileElements(machine.chip);
    const int64_t needed = ceilDiv(estimate(axes[vector]), lanes);
    tiles[vector] = lanes * std::min(needed, isTransposing ? 1 : vectors);
    if (needed == 1)
      tiles[vector] = std::min<int64_t>(lanes, llvm::PowerOf2Ceil(estimate(axes[vector])));
    if (isTransposing)
      tiles[*cross] = height;
    else if (axes[vector].isReduced && kernel.outerCount() > 0 && needed <= kShortRow) {
      tiles[vector] = std::min(tiles[vector], lanes);
      tiles[kernel.outerCount() - 1] = vectors;
    }
  }

  const kernel::Kernel &kernel;
  std::vector<Axis> axes;
  const Machine &machine;
  int64_t lanes;
  std::vector<Access> accesses;
  int64_t bodyCost;
  int vector = 0;
  std::vector<int64_t> tiles;
  bool isTransposing = false;
  std::vector<OuterAxis> outer;
  double cycles = 0; // for each result
  Schedule schedule;
};

} // namespace

std::vector<GuardedSchedule> streamingSchedules(const kernel::Kernel &kernel,
                                                const Machine &machine) {
  std::vector<GuardedSchedule> schedules;
  const Schedule general = StreamingPlanner(kernel, machine, kernel.axes()).plan();
  if (const Axis &row = kernel.axes().back(); row.isReduced && !row.size.constant() &&
                                              kernel.outerCount() > 0 &&
                                              general.vectorAxis == row.name) {
    // Short rows have tiles of their own, and rows that are not long need no blocks of sums.
    const int64_t lanes = lanesOf(kernel, machine.chip);
    for (const auto [typical, longest] : {std::pair(kShortRow * lanes / 2, kShortRow * lanes),
                                          {kTypicalSize, 2 * kTermsInABlock * 4 * lanes}}) {
      std::vector<Axis> axes = kernel.axes();
      axes.back().size = typical;
      schedules.push_back({{{Guard::Kind::AtMost, row.size, longest}},
                           StreamingPlanner(kernel, machine, axes).plan()});
    }
  }
  schedules.push_back({{}, general});
  return schedules;
}

} // namespace tw::cpu
