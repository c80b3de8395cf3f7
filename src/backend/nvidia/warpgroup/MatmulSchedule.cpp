// The default schedule of a warpgroup matmul: the tile, teams and parts that should take least
// time.
#include "backend/nvidia/warpgroup/Plan.h"
#include "backend/nvidia/warpgroup/Schedules.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/Thread.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

/// No sum adds more products than this in a row.
constexpr int64_t kLongestRun = 1 << 15;
constexpr int64_t kShortestPart = 256;
/// The lines of the cache, and of the widest swizzle, in bytes.
constexpr int64_t kLineBytes = 128;

// What one core does in a cycle, and what else takes cycles. They are fitted to an H200, and count
// elements of 16 bits.
constexpr double kProductsPerCycle = 2048;
constexpr double kProductsPerCycleOfMmaSync = 512;  // as specified for GeForce chips
constexpr double kProductsPerCycleOfTcgen05 = 4096; // as specified for a B200
constexpr double kSharedElementsPerCycle = 64;
constexpr double kFetchedElementsPerCycle = 32;
constexpr double kStraddlingElementsPerCycle = 20; // where rows do not start cache lines
constexpr double kMemoryElementsPerCycle = 8;      // while all cores read main memory
constexpr double kStoredElementsPerCycle = 32;
constexpr double kInstructionsPerCycle = 128; // of single threads
/// Fetching slows the products a little even where it keeps up with them.
constexpr double kUnhiddenShareOfFetching = 0.15;
constexpr double kCyclesPerTile = 400;
constexpr double kCyclesPerCluster = 700;
constexpr double kCyclesPerLaunch = 5000;

struct Choice {
  int64_t rows;
  int64_t columns;
  int64_t teams;
  int64_t cluster;
  int64_t parts; // of the depth, each with programs of its own

  int64_t warps() const {
    return teams == 1 && rows > kInstructionRows ? kMostConsumerWarps : kWarpsPerWarpgroup;
  }
};

/// About how many instructions a thread spends on each result.
int64_t epilogueCost(const kernel::Kernel &kernel) {
  int64_t cost = 0;
  kernel.function()->walk([&](Operation *op) {
    if (isa<math::MathDialect>(op->getDialect()) || isa<arith::DivFOp>(op))
      cost += 16;
    else if (op->hasTrait<OpTrait::Elementwise>() && !isa<arith::ExtFOp, arith::TruncFOp>(op))
      ++cost;
  });
  return cost;
}

class Planner {
public:
  Planner(const Workload &workload, const NvidiaChip &chip, Multiplier multiplier)
      : workload(workload), chip(chip), multiplier(multiplier), dot(*workload.kernel.contraction()),
        rows(workload.sizes[dot.row]), columns(workload.sizes[dot.column]),
        depth(workload.sizes[dot.depth]), cores(workload.vendor.limits().typicalCores),
        epilogue(epilogueCost(workload.kernel)),
        bytes(simt::bytesOf(kernel::ReadOp(dot.lhs).getType())), lineElements(kLineBytes / bytes) {}

  bool applies() const {
    return hasTypesAndLayouts() && canCopy(workload, dot.lhs, dot.row, dot.depth) &&
           canCopy(workload, dot.rhs, dot.column, dot.depth) &&
           std::ssize(workload.sizes) == workload.kernel.outerCount() + 1 &&
           columns * bytes >= 2 * kNarrowestSide && depth * bytes >= kInstructionDepthBytes &&
           // Without wgmma, tiles of fewer rows are to be had.
           (multiplier != Multiplier::MmaSync || 2 * rows > kInstructionRows) &&
           !isManySmallProducts();
  }

  Schedule plan() const {
    const Choice choice = best();
    const int64_t step = depthOf(choice);
    std::vector<Loop> nest;
    const auto walk = [&](int axis, int64_t length, bool isParallel) {
      nest.push_back({workload.kernel.axes()[axis].name, length, isParallel});
    };
    for (int batch = 0; batch < dot.row; ++batch)
      walk(batch, 1, true);
    if (choice.parts > 1)
      walk(dot.depth, roundUp(ceilDiv(depth, choice.parts), step), true);
    walk(dot.row, choice.rows, true);
    walk(dot.column, choice.columns, true);
    walk(dot.depth, step, false);
    return {.nest = {nest},
            .knobs = {{kWarpsKnob, choice.warps()},
                      {kTeamsKnob, choice.teams},
                      {kClusterKnob, choice.cluster}}};
  }

private:
  /// One block on a core would take them one by one, where ordinary blocks overlap.
  bool isManySmallProducts() const {
    constexpr int64_t kFewOperandElements = 1 << 14;
    return workload.countOf(kernel::axisBit(dot.row) - 1) > cores &&
           (rows + columns) * depth < kFewOperandElements;
  }

  bool hasTypesAndLayouts() const {
    const MatrixTypes types = matrixTypesOf(dot, false);
    if (!types.sums.isF32())
      return false;
    if (!types.lhs.isFloat(8) || !types.rhs.isFloat(8))
      return types.lhs.isFloat(16) && types.lhs == types.rhs;
    // wgmma cannot transpose bytes.
    return multiplier != Multiplier::Wgmma ||
           (kernel::strideOf(dot.lhs, dot.depth) == 1 && kernel::strideOf(dot.rhs, dot.depth) == 1);
  }

  /// A line, unless fewer than four stages would fit. A small tile goes deeper.
  int64_t depthOf(const Choice &choice) const {
    const int64_t sides = choice.rows + choice.columns;
    int64_t step = sides <= 128 && depth >= 16 * lineElements ? 2 * lineElements : lineElements;
    if (4 * sides * step * bytes > chip.limits.sharedBytesPerGroup)
      step /= 2;
    return std::min(step, ceilPowerOfTwo(depth));
  }

  bool fitsThreads(const Choice &choice) const {
    const int64_t most = mostSumsPerThread(multiplier, choice.teams * choice.warps());
    return choice.rows * choice.columns <= most * kLanes * choice.warps();
  }

  double tilesOf(const Choice &choice) const {
    return static_cast<double>(workload.countOf(kernel::axisBit(dot.row) - 1)) *
           static_cast<double>(roundUp(ceilDiv(rows, choice.rows), choice.cluster)) *
           static_cast<double>(ceilDiv(columns, choice.columns));
  }

  double cyclesToFetch(kernel::ReadOp read, int64_t elements) const {
    const auto startsLines = [&](const SizeExpr &stride) {
      return stride == 1 || stride.constant().value_or(0) % lineElements == 0;
    };
    return static_cast<double>(elements) / (llvm::all_of(read.getAt().getSizes(), startsLines)
                                                ? kFetchedElementsPerCycle
                                                : kStraddlingElementsPerCycle);
  }

  /// For one term of each sum: the products themselves, or reading their factors.
  double cyclesToMultiply(const Choice &choice) const {
    const bool hasTensorMemory = multiplier == Multiplier::TensorMemory;
    const int64_t rowsAtOnce = hasTensorMemory ? 2 * kInstructionRows : kInstructionRows;
    const auto columnsRead = static_cast<double>(ceilDiv(choice.rows, rowsAtOnce) * choice.columns);
    const double productsPerCycle = hasTensorMemory                     ? kProductsPerCycleOfTcgen05
                                    : multiplier == Multiplier::MmaSync ? kProductsPerCycleOfMmaSync
                                                                        : kProductsPerCycle;
    return std::max(columnsRead * rowsAtOnce / productsPerCycle,
                    (choice.rows + columnsRead) / kSharedElementsPerCycle);
  }

  double cyclesOf(const Choice &choice) const {
    const int64_t terms = depth * bytes / 2; // bytes go twice as fast
    const auto sums = static_cast<double>(choice.rows * choice.columns);
    const double fetching = cyclesToFetch(dot.lhs, std::min(rows, choice.rows)) +
                            cyclesToFetch(dot.rhs, choice.columns / choice.cluster);
    const double products =
        (std::max(cyclesToMultiply(choice), fetching) + kUnhiddenShareOfFetching * fetching) *
        static_cast<double>(ceilDiv(terms, choice.parts));
    // A second team hides the stores. It was measured not to hide arithmetic, which in the last
    // epilogue has only half the warps. Tensor memory hides both.
    const double storing = kCyclesPerTile + sums / kStoredElementsPerCycle;
    const double arithmetic = sums * epilogue / kInstructionsPerCycle;
    const double further =
        multiplier == Multiplier::TensorMemory
            ? std::max(products, storing + arithmetic)
            : arithmetic + (choice.teams == 1 ? products + storing : std::max(products, storing));
    const double waves = std::ceil(tilesOf(choice) * choice.parts / cores);
    const double work = products + choice.teams * (storing + arithmetic) + (waves - 1) * further;
    const double memory =
        static_cast<double>(rows + columns) * terms / kMemoryElementsPerCycle / cores;
    return std::max(work, memory + kUnhiddenShareOfFetching * work) +
           (choice.cluster > 1 ? kCyclesPerCluster : 0) +
           (choice.parts > 1 ? kCyclesPerLaunch + waves * sums / 4 : 0);
  }

  Choice best() const {
    const int64_t fewestParts = ceilDiv(depth, kLongestRun);
    const bool isFixed = !workload.isSymbolic(dot.depth) && !workload.isSymbolic(dot.column);
    std::vector<Choice> choices;
    for (const int64_t height : {128, 256, 64})
      for (int64_t width = std::min<int64_t>(256, ceilPowerOfTwo(columns));
           width >= std::min<int64_t>(64, columns); width /= 2)
        for (const int64_t teams : {1, 2})
          for (const int64_t cluster : {1, 2}) {
            Choice choice{height, width, teams, cluster, fewestParts};
            if (!fitsThreads(choice) || (teams > 1 && multiplier == Multiplier::TensorMemory) ||
                (cluster > 1 && (rows <= height || !chip.hasMulticast)) ||
                (height > kInstructionRows && height >= 2 * rows))
              continue;
            choices.push_back(choice);
            choice.parts = std::min<int64_t>(cores / tilesOf(choice), depth / kShortestPart);
            if (isFixed && choice.parts > fewestParts)
              choices.push_back(choice);
          }
    return std::ranges::min(choices, {}, [&](const Choice &choice) { return cyclesOf(choice); });
  }

  const Workload &workload;
  const NvidiaChip &chip;
  Multiplier multiplier;
  kernel::Contraction dot;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t cores;
  int64_t epilogue;
  int64_t bytes; // of an operand's element
  int64_t lineElements;
};

} // namespace

std::optional<GuardedSchedule> warpgroupMatmul(const Workload &workload, const NvidiaChip &chip,
                                               bool allowTf32) {
  const kernel::Contraction &dot = *workload.kernel.contraction();
  // wgmma's sums of 8-bit floats have fewer bits than an f32.
  if (chip.hasWgmma && !allowTf32 && matrixTypesOf(dot, false).lhs.isFloat(8))
    return std::nullopt;
  const Planner planner(workload, chip, *multiplierFor(chip));
  if (!planner.applies())
    return std::nullopt;
  return guarded(planner.plan(), workload, dot.row, dot.column);
}

} // namespace tw::nvidia
