// Schedules for a reduction of dots, and for attention.
//
// With many rows, the vectors lie along them. A row's maximum and sums then need no shuffle, and
// only the few rows of a tile are packed: keys and values are broadcast from where they lie. With
// few rows, as one query against a long cache has, the vectors lie along the depth.
#include "backend/cpu/RegisterTile.h"
#include "backend/cpu/SearchSpace.h"

#include <numeric>

using namespace mlir;

namespace tw::cpu {
namespace {

/// A block's scores, and the values that they weigh, stay in L1.
constexpr int64_t kKeysInABlock = 96;
/// Few rows read each key and value once. Short blocks keep both of those streams going.
constexpr int64_t kKeysForFewRows = 16;
/// Keys and values that take this many times a core's L2 are worth prefetching.
constexpr double kCachesWorthAPrefetch = 16;
/// Beyond this many they come from memory, which is fastest when it is read in order. Then a block
/// has only a few keys, so that the arithmetic of several rows overlaps with the loads.
constexpr double kCachesBeyondReach = 88;
constexpr int64_t kElementsFromMemory = 256; // of a block's keys
/// A longer row is split, so that no sum adds too many blocks in a row.
constexpr int64_t kLongestRow = kKeysInABlock * kTermsInABlock;
constexpr int64_t kMostBlocksInARow = 4 * kTermsInABlock;
/// A symbolic depth up to this is packed.
constexpr int64_t kPackedDepth = 1024;
/// Beyond this many, the values' columns are cut into blocks, each of which computes the scores.
constexpr int64_t kMostValueColumns = 1024;

class NestedPlanner {
public:
  NestedPlanner(const kernel::Kernel &kernel, const Machine &machine, std::optional<int64_t> rows,
                bool isDepthBounded)
      : kernel(kernel), machine(machine), axes(kernel.axes()), inner(kernel.innerDot()),
        rowAxis(inner ? inner->row : kernel.online()->values->row), row(axes[rowAxis]),
        column(axes[kernel.outerCount()]), rows(rows.value_or(estimate(row))),
        lanes(machine.chip.vectorBytes /
              graph::storageBytes(kernel::ReduceOp(kernel.reduces().front()).getType())),
        isDepthBounded(isDepthBounded) {
    if (kernel.space().valueAxis)
      value = &axes[*kernel.space().valueAxis];
  }

  Schedule plan() { return plan(rows > lanes / 2 && isDepthBounded); }

  Schedule plan(bool isAlongRows) {
    schedule = {};
    keysInABlock = kKeysInABlock;
    prefetches = false;
    if (isAlongRows)
      planAlongRows();
    else
      planFewRows();
    return schedule;
  }

private:
  Loop &addLoop(const Axis &axis, int64_t step) {
    return schedule.nest.loops.emplace_back(Loop{axis.name, step});
  }

  int64_t depth() const { return inner ? estimate(axes[inner->depth]) : 0; }
  double cyclesForARow() const {
    const int64_t terms = depth() + (value != nullptr ? estimate(*value) : 0) + 16;
    return static_cast<double>(estimate(column)) * static_cast<double>(terms) /
           static_cast<double>(2 * lanes);
  }

  int64_t batches() const {
    int64_t count = 1;
    for (const Axis &axis : ArrayRef(axes).take_front(rowAxis))
      count =
          llvm::SaturatingMultiply<uint32_t>(count, std::min<int64_t>(estimate(axis), INT32_MAX));
    return count;
  }

  /// How many times the keys and values would fill a core's L2.
  double cachesFilled() const {
    const double elements = static_cast<double>(batches()) * static_cast<double>(estimate(column)) *
                            static_cast<double>(depth() + estimate(*value));
    return elements *
           static_cast<double>(graph::storageBytes(kernel::ReadOp(inner->rhs).getType())) /
           static_cast<double>(machine.chip.level2Bytes);
  }

  /// Spreads the batches and blocks of rows over the threads. Leaves one batch to the loops below.
  void addProgramLoops(int64_t rowBlock) {
    std::vector<OuterAxis> outer;
    for (const Axis &axis : ArrayRef(axes).take_front(rowAxis))
      outer.push_back({&axis, estimate(axis), 1});
    outer.push_back({&row, rows, rowBlock});
    addParallelLoops(schedule.nest, outer, cyclesForARow(), machine.threads);
    const int64_t programs = batches() * ceilDiv(rows, rowBlock);
    if ((!kernel.online() || value != nullptr) && programs < 8 * machine.threads &&
        programs % machine.threads != 0 && row.size.constant().value_or(rows) <= rowBlock * 4 &&
        cyclesForARow() * static_cast<double>(rows) > 8 * kCyclesForAProgram)
      addSplitLoop(schedule.nest, column, machine.threads, kKeysInABlock, 16 * kKeysInABlock);
    else if (const int64_t longest = std::min(kLongestRow, keysInABlock * kMostBlocksInARow);
             value != nullptr && column.size.constant().value_or(0) > 2 * longest)
      addSplitLoop(schedule.nest, column, 1, keysInABlock, longest);
    for (const Axis &axis : ArrayRef(axes).take_front(rowAxis))
      addLoop(axis, 1);
    if (value != nullptr && value->size.constant().value_or(INT64_MAX) > kMostValueColumns)
      addLoop(*value, kMostValueColumns);
  }

  /// The loops over the reduced axis, and over the values' columns.
  void addColumnLoops(int64_t tile, int64_t valueTile) {
    if (!kernel.online())
      return addReductionLoops(schedule.nest, column, tile, 1);
    const int64_t keys = column.size.constant().value_or(0) > 0 ? estimate(column) : kKeysInABlock;
    addLoop(column,
            roundUp(ceilDiv(keys, std::max<int64_t>((keys + keysInABlock / 2) / keysInABlock, 1)),
                    tile))
        .prefetch = prefetches;
    addLoop(column, tile);
    if (value != nullptr)
      addLoop(*value, valueTile);
  }

  void planAlongRows() {
    schedule.vectorAxis = row.name;
    const int64_t width = ceilDiv(rows, lanes);
    // Two vectors leave the most registers to what follows the dot.
    const RegisterTile tile =
        chooseRegisterTile(machine.chip, roundUp(kTypicalSize, 24),
                           std::min<int64_t>(width, machine.chip.vectorRegisters / 8), false);
    const int64_t rowTile = tile.vectors * lanes;

    // Each step along the depth would touch another cache line, and often the same set.
    const bool packsColumns = inner && rows > 4 * rowTile &&
                              (kernel::strideOf(inner->rhs, inner->depth) != 1 ||
                               inner->rhsFactor != kernel::ReadOp(inner->rhs));
    const int64_t fitting =
        roundUp(machine.chip.level2Bytes / 2 / std::max<int64_t>(depth(), 1) / sizeof(float) + 1,
                tile.rows);
    const bool fits =
        column.size.constant().value_or(INT64_MAX) <= (kernel.online() ? 8 : 1) * fitting;
    if (packsColumns && (fits || !kernel.online())) {
      const int64_t parts = batches() >= 8 * machine.threads
                                ? 1
                                : machine.threads / std::gcd<int64_t>(batches(), machine.threads);
      const int64_t block = roundUp(ceilDiv(rows, parts), rowTile);
      addProgramLoops(block);
      addLoop(row, block);
      if (!fits)
        addLoop(column, fitting);
      schedule.nest.loops.back().pack = {Packed::Rhs};
    } else {
      addProgramLoops(rowTile);
    }
    addLoop(row, rowTile);
    if (inner)
      schedule.nest.loops.back().pack = {Packed::Lhs};
    // Scores that are read, and not computed, are transposed in squares.
    addColumnLoops(inner ? tile.rows : lanes, tile.rows);
    if (inner)
      addReductionLoops(schedule.nest, axes[inner->depth], 1, 4);
  }

  void planFewRows() {
    const int64_t rowTile = std::min<int64_t>(rows, 4);
    int64_t vectors = std::bit_floor<uint64_t>(machine.chip.vectorRegisters * 3 / 4 / rowTile);
    const bool isAlongDepth = inner && kernel::strideOf(inner->rhs, inner->depth) == 1;
    schedule.vectorAxis = isAlongDepth ? axes[inner->depth].name : column.name;
    if (isAlongDepth && value != nullptr && column.size.constant()) {
      prefetches = cachesFilled() > kCachesWorthAPrefetch;
      keysInABlock = kKeysForFewRows;
      if (rowTile > 1 && cachesFilled() > kCachesBeyondReach) {
        keysInABlock = std::clamp<int64_t>(kElementsFromMemory / depth(), 2, kKeysForFewRows);
        vectors = std::min<int64_t>(vectors, std::bit_floor<uint64_t>(keysInABlock));
      }
    }
    const int64_t tile =
        isAlongDepth ? std::min(vectors, lanes) : std::min<int64_t>(vectors, 4) * lanes;
    addProgramLoops(rowTile);
    addLoop(row, rowTile);
    addColumnLoops(tile, vectors * lanes);
    if (inner)
      addReductionLoops(schedule.nest, axes[inner->depth], isAlongDepth ? lanes : 1,
                        keysInABlock < kKeysForFewRows ? 8 : 2);
  }

  const kernel::Kernel &kernel;
  const Machine &machine;
  const std::vector<Axis> &axes;
  const std::optional<kernel::Contraction> &inner;
  int rowAxis;
  const Axis &row;
  const Axis &column;
  const Axis *value = nullptr;
  int64_t rows;
  int64_t lanes;
  bool isDepthBounded;
  int64_t keysInABlock = kKeysInABlock;
  bool prefetches = false;
  Schedule schedule;
};

} // namespace

std::vector<Schedule> nestedForms(const kernel::Kernel &kernel, const Machine &machine) {
  NestedPlanner planner(kernel, machine, std::nullopt, true);
  return {planner.plan(true), planner.plan(false)};
}

std::vector<GuardedSchedule> nestedSchedules(const kernel::Kernel &kernel, const Machine &machine) {
  const std::optional<kernel::Contraction> &inner = kernel.innerDot();
  const SizeExpr &rows = kernel.axes()[inner ? inner->row : kernel.online()->values->row].size;
  const SizeExpr depth = inner ? kernel.axes()[inner->depth].size : 0;
  auto plan = [&](std::optional<int64_t> rowCount, bool isDepthBounded) {
    return NestedPlanner(kernel, machine, rowCount, isDepthBounded).plan();
  };
  std::vector<GuardedSchedule> schedules;
  if (!rows.constant() && kernel.space().valueAxis)
    schedules.push_back({{{Guard::Kind::AtMost, rows, 4}}, plan(1, false)});
  if (!depth.constant())
    schedules.push_back({{{Guard::Kind::AtMost, depth, kPackedDepth}}, plan(std::nullopt, true)});
  schedules.push_back(
      {{}, plan(std::nullopt, depth.constant().value_or(INT64_MAX) <= 64 * kPackedDepth)});
  return schedules;
}

} // namespace tw::cpu
