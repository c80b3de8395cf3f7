// Attention, and dots that feed a row reduction. Each block takes a tile of rows, and walks the
// reduced axis with it. Each warp has rows of its own.
#include "backend/simt/Schedules.h"
#include "backend/simt/Thread.h"
#include "backend/simt/Workload.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::simt {
namespace {

constexpr int64_t kUsualWarps = 4;
/// No sum adds more tiles than this in a row.
constexpr int64_t kLongestRun = 256;
/// Symbolic row counts up to this have a kernel of their own.
constexpr int64_t kFewRows = 16;
/// What a symbolic depth, or a symbolic width of the values, is taken to be.
constexpr int64_t kUsualHead = 64;
constexpr int64_t kSumsBesideAnExp = 48;

std::optional<kernel::Contraction> valuesOf(const kernel::Kernel &kernel) {
  return kernel.online() ? kernel.online()->values : std::nullopt;
}

int rowAxisOf(const kernel::Kernel &kernel) {
  return kernel.innerDot() ? kernel.innerDot()->row : valuesOf(kernel)->row;
}

Workload guessedWorkload(const kernel::Kernel &kernel, const Vendor &vendor) {
  constexpr int64_t kLargeGuess = 4096;
  const int rowAxis = rowAxisOf(kernel);
  Workload any(kernel, vendor, kLargeGuess);
  for (int axis = 0; axis < std::ssize(any.sizes); ++axis)
    if (any.isSymbolic(axis) && axis != rowAxis && axis != kernel.outerCount())
      any.sizes[axis] = axis < rowAxis ? kFewRows : kUsualHead;
  return any;
}

class NestedPlanner {
public:
  NestedPlanner(const Workload &workload, bool allowTf32)
      : workload(workload), kernel(workload.kernel), limits(workload.vendor.limits()),
        scores(kernel.innerDot()), values(valuesOf(kernel)), rowAxis(rowAxisOf(kernel)),
        columnAxis(kernel.outerCount()) {
    for (const std::optional<kernel::Contraction> &dot : {scores, values}) {
      if (!dot)
        continue;
      const MatrixTypes types = matrixTypesOf(*dot, allowTf32);
      usesMatrices &= !workload.vendor.matrixInstructions(types).empty();
      bytes = std::max({bytes, bytesOf(types.lhs), bytesOf(types.rhs)});
      sumBytes = std::max(sumBytes, bytesOf(types.sums));
    }
    // Narrow accesses take a register for each address and for each element.
    isWide = llvm::all_of(std::array{scores, values}, [&](const auto &dot) {
      return !dot || (dot->rhs && workload.isWide(Stream::of(dot->rhs, kernel)));
    });
    const int64_t quarters = usesMatrices && bytes == 2 ? 5 : 3; // of what a matmul would take
    sumsPerThread = workload.vendor.registersForSums() * quarters / sumBytes / (isWide ? 1 : 2);
  }

  GuardedSchedule plan() {
    chooseDepthAndWidth();
    chooseRows();
    chooseColumns();
    // A thread with few registers cannot hold the f64 sums of 16 rows beside an exp's own values.
    if (!usesMatrices && values && sumBytes == 8 && sumsPerThread < kSumsBesideAnExp)
      warps *= 2;
    return {workload.guards,
            {.nest = {loops()}, .knobs = {{kWarpsKnob, warps}, {kStagesKnob, stages()}}}};
  }

private:
  int64_t rounded(int axis) const { return ceilPowerOfTwo(workload.sizes[axis]); }
  bool walksDepth() const {
    return scores && (workload.isSymbolic(scores->depth) || depth < rounded(scores->depth));
  }
  int64_t blocks() const {
    return workload.countOf(axisBit(rowAxis) - 1) * ceilDiv(workload.sizes[rowAxis], rows) *
           (values ? ceilDiv(workload.sizes[values->column], width) : 1);
  }
  /// A thread that has fewer rows than a matrix instruction holds sums for them all the same.
  int64_t sumsFor(int64_t across) const {
    return std::max(rows / warps, kFewRows) * across / limits.lanesPerSubgroup;
  }
  int64_t stages() const { return walksDepth() || warps < kUsualWarps || !values ? 3 : 2; }
  int64_t sharedBytes(int64_t slots) const {
    return bytes * (rows * depth * (walksDepth() ? slots : 1) + slots * columns * (depth + width) +
                    (bytes > 2 && values ? rows * columns : 0));
  }

  /// A depth that is one tile lets the left operand stay in shared memory. FMA code for it is long.
  void chooseDepthAndWidth() {
    if (values)
      width = std::clamp<int64_t>(rounded(values->column), 8, floorPowerOfTwo(sumsPerThread) * 2);
    if (!scores)
      return;
    const int64_t rowBytes = isWide ? 512 : floorPowerOfTwo(4 * workload.vendor.registersForSums());
    const int64_t longest = usesMatrices || values ? rowBytes / bytes : 32;
    depth = std::max<int64_t>(rounded(scores->depth), usesMatrices ? 16 : 1);
    if (depth > longest)
      depth = usesMatrices ? kBankRowBytes / bytes : 16;
  }

  /// Twice the rows halve the reads of shared memory, if registers and idle cores allow them.
  void chooseRows() {
    rows = std::min(rounded(rowAxis), 2 * kFewRows * kUsualWarps);
    warps = std::clamp<int64_t>(rows / kFewRows, 1, kUsualWarps);
    if (rows > kFewRows * warps && (sumsFor(width + (usesMatrices ? 32 : 64)) > sumsPerThread ||
                                    2 * blocks() < 3 * limits.typicalCores))
      rows /= 2;
    while (rows > kFewRows && sharedBytes(walksDepth() ? stages() : 1) > limits.sharedBytesPerGroup)
      rows /= 2;
    warps = std::clamp<int64_t>(rows / kFewRows, 1, warps);
  }

  void chooseColumns() {
    constexpr int64_t kFmasPerThread = 4096; // more only make the code longer
    columns = std::clamp<int64_t>(rounded(columnAxis), 16, values || !usesMatrices ? 64 : 128);
    // Few warps cannot hide each other's waits, so several blocks have to fit on a core.
    const int64_t room = limits.sharedBytesPerGroup / (warps == kUsualWarps ? 2 : 4);
    auto isTooLarge = [&] {
      return sumsFor(width + columns) > sumsPerThread ||
             (!usesMatrices &&
              rows * columns * (depth + width) > kFmasPerThread * warps * limits.lanesPerSubgroup);
    };
    while (columns > 16 &&
           (isTooLarge() || sharedBytes(stages()) > (columns > 32 ? room : 2 * room)))
      columns /= 2;
  }

  /// Where the rows leave cores idle, parts of the reduced axis give them work. They also keep a
  /// very long online sum accurate.
  std::optional<Loop> splitOverBlocks() const {
    constexpr int64_t kFewestTrips = 4; // that repay a second launch
    constexpr int64_t kLongestPart = 1 << 15;
    const int64_t size = workload.sizes[columnAxis];
    // Each part writes its sums, which should be little beside what it reads.
    const int64_t shortest =
        std::max(kFewestTrips * columns, std::min<int64_t>(rows, 4) * 192 / bytes);
    const int64_t wanted = limits.typicalCores * (warps == kUsualWarps ? 2 : 4);
    const bool fillsCores = warps == kUsualWarps && 2 * blocks() > limits.typicalCores;
    const int64_t parts = std::max(fillsCores ? 1 : std::min(wanted / blocks(), size / shortest),
                                   kernel.online() ? ceilDiv(size, kLongestPart) : 1);
    if (parts < 2)
      return std::nullopt;
    return Loop{kernel.axes()[columnAxis].name, roundUp(ceilDiv(size, parts), columns), true};
  }

  std::vector<Loop> loops() const {
    const std::vector<Axis> &axes = kernel.axes();
    std::vector<Loop> nest;
    nest.reserve(axes.size() + 1);
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      nest.push_back({axes[axis].name, axis < rowAxis ? 1 : axis == rowAxis ? rows : width, true});
    if (const std::optional<Loop> split = splitOverBlocks())
      nest.push_back(*split);
    if (!kernel.online()) // which keeps a long sum accurate
      nest.push_back(
          {.axis = axes[columnAxis].name, .step = columns * kLongestRun, .buffer = true});
    nest.push_back({axes[columnAxis].name, columns});
    if (scores)
      nest.push_back({axes[scores->depth].name, depth});
    return nest;
  }

  const Workload &workload;
  const kernel::Kernel &kernel;
  const GpuLimits &limits;
  std::optional<kernel::Contraction> scores;
  std::optional<kernel::Contraction> values;
  int rowAxis;
  int columnAxis;
  bool usesMatrices = true;
  bool isWide = true;
  int64_t sumBytes = 4;
  int64_t bytes = 1; // of an operand's element
  int64_t sumsPerThread = 0;
  /// The tile: scores are rows x columns x depth, and values columns x width.
  int64_t rows = 1;
  int64_t columns = 16;
  int64_t depth = 0;
  int64_t width = 0;
  int64_t warps = 1;
};

} // namespace

bool isNested(const kernel::Kernel &kernel) { return kernel.innerDot() || valuesOf(kernel); }

Workload usualNested(const kernel::Kernel &kernel, const Vendor &vendor) {
  Workload aligned = guessedWorkload(kernel, vendor);
  aligned.assumeAligned();
  return aligned;
}

std::vector<GuardedSchedule> nestedSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                             bool allowTf32) {
  const int rowAxis = rowAxisOf(kernel);
  const Workload any = guessedWorkload(kernel, vendor);
  const Workload aligned = usualNested(kernel, vendor);

  std::vector<GuardedSchedule> schedules;
  if (any.isSymbolic(rowAxis)) {
    Workload few = aligned;
    few.sizes[rowAxis] = kFewRows;
    few.guards.push_back({Guard::Kind::AtMost, kernel.axes()[rowAxis].size, kFewRows});
    schedules.push_back(NestedPlanner(few, allowTf32).plan());
  }
  schedules.push_back(NestedPlanner(aligned, allowTf32).plan());
  if (!aligned.guards.empty())
    schedules.push_back(NestedPlanner(any, allowTf32).plan());
  return schedules;
}

} // namespace tw::simt
