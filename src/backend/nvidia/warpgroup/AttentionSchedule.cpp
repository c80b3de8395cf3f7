// The default schedule of attention on warpgroups: the largest tiles that registers and shared
// memory hold, unless those leave cores idle.
#include "backend/nvidia/warpgroup/AttentionPlan.h"
#include "backend/nvidia/warpgroup/Schedules.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/Thread.h"

using namespace mlir;
using namespace tw::simt;
using tw::kernel::axisBit;

namespace tw::nvidia {
namespace {

constexpr int64_t kWidestHead = 256;
constexpr int64_t kElementBytes = 2;
/// A longer online sum would lose accuracy.
constexpr int64_t kLongestPart = 1 << 15;
/// A shorter part would not repay its sums and a second launch.
constexpr int64_t kShortestPart = 1024;

class Planner {
public:
  Planner(const Workload &workload, const NvidiaChip &chip)
      : workload(workload), kernel(workload.kernel), limits(chip.limits),
        scores(*kernel.innerDot()), values(*kernel.online()->values),
        queries(workload.sizes[scores.row]), keys(workload.sizes[scores.column]),
        depth(ceilPowerOfTwo(workload.sizes[scores.depth])),
        width(ceilPowerOfTwo(workload.sizes[values.column])) {
    rows = queries > kInstructionRows && 2 * programsFor(2 * kInstructionRows) > limits.typicalCores
               ? 2 * kInstructionRows
               : kInstructionRows;
    columns = width == kWidestHead || sharedBytesFor(128) > limits.sharedBytesPerGroup ? 64 : 128;
  }

  bool applies() const {
    const auto isHead = [&](int axis, int64_t side) {
      return !workload.isSymbolic(axis) && side >= kNarrowestSide && side <= kWidestHead;
    };
    const auto canFetch = [&](kernel::ReadOp mask) {
      return canCopy(workload, mask, scores.row, scores.column);
    };
    return takesWgmma(scores) && takesWgmma(values) && isHead(scores.depth, depth) &&
           isHead(values.column, width) && queries >= kInstructionRows && keys > columns &&
           canCopy(workload, scores.lhs, scores.row, scores.depth) &&
           canCopy(workload, scores.rhs, scores.depth, scores.column) &&
           canCopy(workload, values.rhs, values.depth, values.column) &&
           llvm::all_of(masks(), canFetch) && sharedBytesFor(columns) <= limits.sharedBytesPerGroup;
  }

  GuardedSchedule plan() const {
    std::vector<Loop> nest;
    const auto walk = [&](int axis, int64_t step, bool isParallel) {
      nest.push_back({kernel.axes()[axis].name, step, isParallel});
    };
    for (int batch = 0; batch < scores.row; ++batch)
      walk(batch, 1, true);
    if (parts() > 1)
      walk(scores.column, roundUp(ceilDiv(keys, parts()), columns), true);
    walk(scores.row, rows, true);
    walk(values.column, width, true);
    walk(scores.column, columns, false);
    walk(scores.depth, depth, false);
    return guarded({.nest = {nest},
                    .knobs = {{kWarpsKnob, rows / kRowsPerWarp}, {kOverlapKnob, kMostOverlap}}},
                   workload, scores.row, scores.column);
  }

private:
  static bool takesWgmma(const kernel::Contraction &dot) {
    const MatrixTypes types = matrixTypesOf(dot, false);
    return types.lhs.isFloat(16) && types.lhs == types.rhs && types.sums.isF32();
  }

  /// The reads that have an element for each score.
  SmallVector<kernel::ReadOp> masks() const {
    const kernel::AxisSet both = axisBit(scores.row) | axisBit(scores.column);
    return llvm::filter_to_vector(
        kernel.reads(), [&](kernel::ReadOp read) { return (kernel.axesOf(read) & both) == both; });
  }

  int64_t programsFor(int64_t height) const {
    return workload.countOf(axisBit(scores.row) - 1) * ceilDiv(queries, height);
  }

  /// With two stages.
  int64_t sharedBytesFor(int64_t length) const {
    constexpr int64_t kBytesOfBarriers = 1024;
    int64_t bytesPerKey = kElementBytes * (depth + width);
    for (kernel::ReadOp mask : masks())
      bytesPerKey += rows * simt::bytesOf(mask.getType());
    return kElementBytes * rows * depth + 2 * length * bytesPerKey + kBytesOfBarriers;
  }

  /// Of the keys, each with programs of its own.
  int64_t parts() const {
    if (workload.isSymbolic(scores.column))
      return 1;
    return std::max(std::min(limits.typicalCores / std::max<int64_t>(programsFor(rows), 1),
                             keys / kShortestPart),
                    ceilDiv(keys, kLongestPart));
  }

  const Workload &workload;
  const kernel::Kernel &kernel;
  const GpuLimits &limits;
  kernel::Contraction scores;
  kernel::Contraction values;
  int64_t queries;
  int64_t keys;
  /// The tile: scores are rows x columns x depth, and values columns x width.
  int64_t depth;
  int64_t width;
  int64_t rows = 0;
  int64_t columns = 0;
};

} // namespace

std::optional<GuardedSchedule> warpgroupAttention(const Workload &workload,
                                                  const NvidiaChip &chip) {
  const kernel::Kernel &kernel = workload.kernel;
  if (!chip.hasWgmma || !kernel.innerDot() || !kernel.online() || !kernel.online()->values)
    return std::nullopt;
  const Planner planner(workload, chip);
  return planner.applies() ? std::optional(planner.plan()) : std::nullopt;
}

} // namespace tw::nvidia
