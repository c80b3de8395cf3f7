// The default schedule of a warpgroup kernel: the tile, teams and parts that should take least
// time.
#include "backend/nvidia/warpgroup/Kernel.h"
#include "backend/nvidia/warpgroup/Plan.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/Workload.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

constexpr int64_t kFewestColumns = 16;
/// No sum adds more products than this in a row.
constexpr int64_t kLongestRun = 1 << 15;
constexpr int64_t kShortestPart = 256;
/// The lines of the cache, and of the widest swizzle, in elements.
constexpr int64_t kLineElements = 64;

// What one core does in a cycle, and what else takes cycles. They are fitted to an H200.
constexpr double kProductsPerCycle = 2048;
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
  explicit Planner(const Workload &workload)
      : workload(workload), dot(*workload.kernel.contraction()), rows(workload.sizes[dot.row]),
        columns(workload.sizes[dot.column]), depth(workload.sizes[dot.depth]),
        cores(workload.vendor.limits().typicalCores), epilogue(epilogueCost(workload.kernel)) {}

  bool applies() const {
    const Type type = kernel::ReadOp(dot.lhs).getType();
    return (type.isF16() || type.isBF16()) && type == kernel::ReadOp(dot.rhs).getType() &&
           kernel::ReduceOp(dot.reduce).getType().isF32() && canCopy(dot.lhs, dot.row) &&
           canCopy(dot.rhs, dot.column) &&
           std::ssize(workload.sizes) == workload.kernel.outerCount() + 1 &&
           columns >= kFewestColumns && depth >= kInstructionDepth &&
           std::max({rows, columns, depth}) <= runtime::TensorMap::kLargestSize &&
           !isManySmallProducts();
  }

  Schedule plan() const {
    const Choice choice = best();
    const bool isSmall = choice.rows + choice.columns <= 128 && depth >= 16 * kLineElements;
    const int64_t step =
        std::min(isSmall ? 2 * kLineElements : kLineElements, ceilPowerOfTwo(depth));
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

  bool canCopy(kernel::ReadOp read, int side) const {
    const Stream stream = Stream::of(read, workload.kernel);
    const auto isForward = [](const SizeExpr &stride) {
      return stride.constantTerm() >= 0 &&
             llvm::all_of(stride.symbolicTerms(), [](auto &term) { return term.coefficient > 0; });
    };
    return read.isPlain() && workload.isWide(stream) && llvm::all_of(stream.at, isForward) &&
           llvm::is_contained({side, dot.depth}, stream.axes.front()) && stream.at[side] != 0 &&
           stream.at[dot.depth] != 0;
  }

  double tilesOf(const Choice &choice) const {
    return static_cast<double>(workload.countOf(kernel::axisBit(dot.row) - 1)) *
           static_cast<double>(roundUp(ceilDiv(rows, choice.rows), choice.cluster)) *
           static_cast<double>(ceilDiv(columns, choice.columns));
  }

  double cyclesToFetch(kernel::ReadOp read, int64_t elements) const {
    const auto startsLines = [](const SizeExpr &stride) {
      return stride == 1 || stride.constant().value_or(0) % kLineElements == 0;
    };
    return static_cast<double>(elements) / (llvm::all_of(read.getAt().getSizes(), startsLines)
                                                ? kFetchedElementsPerCycle
                                                : kStraddlingElementsPerCycle);
  }

  double cyclesOf(const Choice &choice) const {
    const auto sums = static_cast<double>(choice.rows * choice.columns);
    const double fetching = cyclesToFetch(dot.lhs, std::min(rows, choice.rows)) +
                            cyclesToFetch(dot.rhs, choice.columns / choice.cluster);
    const double reading = (choice.rows + sums / kInstructionRows) / kSharedElementsPerCycle;
    const double products = (std::max({sums / kProductsPerCycle, reading, fetching}) +
                             kUnhiddenShareOfFetching * fetching) *
                            static_cast<double>(ceilDiv(depth, choice.parts));
    // A second team hides the stores. It was measured not to hide arithmetic, which in the last
    // epilogue has only half the warps.
    const double storing = kCyclesPerTile + sums / kStoredElementsPerCycle;
    const double arithmetic = sums * epilogue / kInstructionsPerCycle;
    const double further =
        arithmetic + (choice.teams == 1 ? products + storing : std::max(products, storing));
    const double waves = std::ceil(tilesOf(choice) * choice.parts / cores);
    const double work = products + choice.teams * (storing + arithmetic) + (waves - 1) * further;
    const double memory =
        static_cast<double>(rows + columns) * depth / kMemoryElementsPerCycle / cores;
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
            if (height * width > kMostSumsPerThread * kLanes * choice.warps() ||
                (cluster > 1 && rows <= height) ||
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
  kernel::Contraction dot;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t cores;
  int64_t epilogue;
};

} // namespace

void preferWarpgroups(std::vector<GuardedSchedule> &schedules, const kernel::Kernel &given,
                      const Vendor &vendor) {
  const OwningOpRef<func::FuncOp> flat = rewriteFor(schedules.back().schedule, given);
  const kernel::Kernel kernel(flat ? *flat : given.function());
  if (isNested(kernel) || !isMatmul(kernel))
    return;
  const kernel::Contraction &dot = *kernel.contraction();
  Workload workload = usualMatmul(kernel, vendor);
  const Planner planner(workload);
  if (!planner.applies())
    return;
  const auto usual = std::ranges::find(schedules, workload.guards, &GuardedSchedule::guards);
  if (usual == schedules.end())
    return;
  GuardedSchedule preferred{workload.guards, planner.plan()};
  if (flat)
    preferred.schedule.knobs[kFlattenKnob] = 1;
  const SizeExpr sides = kernel.axes()[dot.row].size + kernel.axes()[dot.column].size;
  if (!sides.constant())
    preferred.guards.push_back({Guard::Kind::AtMost, sides, runtime::TensorMap::kLargestSize});
  if (usual->guards.empty() && !preferred.guards.empty())
    schedules.insert(usual, preferred);
  else
    *usual = preferred;
}

} // namespace tw::nvidia
