// Each block computes one tile of the result, and walks the depth in a pipeline.
#include "backend/simt/Schedules.h"
#include "backend/simt/Thread.h"
#include "backend/simt/Workload.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::simt {
namespace {

/// No sum adds more products than this in a row.
constexpr int64_t kLongestRun = 1 << 15;
/// Symbolic row counts up to this have a kernel of their own.
constexpr int64_t kFewRows = 16;
/// Blocks that start together cover this many row tiles, and so share operands in the cache.
constexpr int64_t kRowTilesPerGroup = 8;
constexpr int64_t kMaxWarps = 8;

class MatmulPlanner {
public:
  MatmulPlanner(const Workload &workload, bool allowTf32)
      : workload(workload), limits(workload.vendor.limits()), dot(*workload.kernel.contraction()),
        lhs(Stream::of(dot.lhs, workload.kernel)), rhs(Stream::of(dot.rhs, workload.kernel)),
        sumType(dot.reduce.getType()), tile(workload.sizes.size(), 1) {
    const auto instructions = workload.vendor.matrixInstructions(matrixTypesOf(dot, allowTf32));
    if (!instructions.empty())
      instructionDepth = instructions.front().shape[kDepth];
  }

  GuardedSchedule plan() {
    chooseRowsAndColumns();
    warps = std::max<int64_t>(1, sums() / sumsPerThread() / limits.lanesPerSubgroup);
    // Loads through registers take many instructions, and only other warps can hide their waits.
    if (!isAsync(lhs) || !isAsync(rhs))
      warps = std::min(2 * warps, kMaxWarps);
    chooseDepth();
    // Small tiles still take a few warps, as long as each has something to multiply.
    warps =
        std::max(warps, std::clamp<int64_t>(sums() * std::max<int64_t>(depth(), 8) / 4096, 1, 4));
    fitStages();
    return {workload.guards,
            {.nest = {loops()}, .knobs = {{kWarpsKnob, warps}, {kStagesKnob, stages}}}};
  }

private:
  int64_t &depth() { return tile[dot.depth]; }
  int64_t sums() const { return tile[dot.row] * tile[dot.column]; }
  int64_t bytesPerDepth() const { return tile[dot.row] * lhs.bytes + tile[dot.column] * rhs.bytes; }
  bool isAsync(const Stream &stream) const {
    return workload.vendor.canCopyAsync(workload.widthOf(stream) * stream.bytes);
  }
  bool blocksItsSums() const {
    return isa<FloatType>(sumType) &&
           llvm::any_of(workload.reducedLoops(std::vector<int64_t>(tile.size(), 1), kLongestRun),
                        std::mem_fn(&Loop::buffer));
  }

  /// As many as leave registers for the fragments, the addresses and the operands on their way.
  int64_t sumsPerThread() const {
    const bool isLean = workload.isWide(lhs) && workload.isWide(rhs) &&
                        kernel::ReadOp(dot.lhs).isPlain() && kernel::ReadOp(dot.rhs).isPlain();
    const int64_t most = workload.vendor.registersForSums();
    int64_t registers = ceilPowerOfTwo(most / 2);
    if (instructionDepth > 0 && isLean)
      registers = floorPowerOfTwo(most);
    else if (instructionDepth == 0 && !isa<FloatType>(sumType)) // Products take registers too.
      registers = floorPowerOfTwo(most / 2);
    const int64_t halves = blocksItsSums() ? 2 : 1;
    return registers * 4 / std::max<int64_t>(bytesOf(sumType), 4) / halves;
  }

  double blocksFor(int64_t height, int64_t width) const {
    return static_cast<double>(workload.countOf(axisBit(dot.row) - 1)) *
           static_cast<double>(ceilDiv(workload.sizes[dot.row], height)) *
           static_cast<double>(ceilDiv(workload.sizes[dot.column], width));
  }

  /// In the time that a core takes for one product.
  double timeFor(int64_t height, int64_t width, int64_t partCount) const {
    constexpr int64_t kProductsPerOperandElement = 48;
    constexpr int64_t kProductsPerPartialSum = 4 * kProductsPerOperandElement;
    const int64_t productsPerLaunch = instructionDepth > 0 ? 6 << 20 : 2 << 20;
    const auto terms = static_cast<double>(ceilDiv(workload.sizes[dot.depth], partCount));
    const double waves = std::ceil(blocksFor(height, width) * partCount / limits.typicalCores);
    const double time =
        waves * terms * (height * width + kProductsPerOperandElement * (height + width));
    return partCount == 1 ? time
                          : time + productsPerLaunch + height * width * kProductsPerPartialSum;
  }

  /// As many parts of the depth as would give the idle cores work.
  int64_t mostPartsFor(int64_t height, int64_t width) const {
    constexpr int64_t kShortestPart = 256;
    if (workload.isSymbolic(dot.depth) || workload.isSymbolic(dot.column))
      return 1;
    const auto parts = static_cast<int64_t>(limits.typicalCores / blocksFor(height, width));
    return std::max<int64_t>(1, std::min(parts, workload.sizes[dot.depth] / kShortestPart));
  }

  /// Weighs the operands that small tiles read again against the padding and idle cores of large.
  void chooseRowsAndColumns() {
    const bool isGuess = workload.isSymbolic(dot.row) || workload.isSymbolic(dot.column);
    const int64_t longest = isGuess || !isAsync(lhs) ? 128 : 256;
    const int64_t mostSums = sumsPerThread() * limits.lanesPerSubgroup * kMaxWarps;
    auto candidates = [&](int64_t size) {
      SmallVector<int64_t> sides{std::min(ceilPowerOfTwo(size), longest)};
      while (sides.back() > 32)
        sides.push_back(sides.back() / 2);
      return sides;
    };
    double least = std::numeric_limits<double>::infinity();
    for (const int64_t width : candidates(workload.sizes[dot.column]))
      for (const int64_t height : candidates(workload.sizes[dot.row]))
        for (const int64_t partCount : {int64_t{1}, mostPartsFor(height, width)})
          if (const double time = timeFor(height, width, partCount);
              height * width <= mostSums && time < least) {
            least = time;
            tile[dot.row] = height;
            tile[dot.column] = width;
            parts = partCount;
          }
  }

  /// Rows of a whole cache line for matrix instructions. A small tile goes deeper, so that enough
  /// bytes are on their way.
  void chooseDepth() {
    constexpr int64_t kStageBytes = 16 << 10;
    constexpr int64_t kFmasPerStage = 1 << 15; // more only make the code longer
    const int64_t shallowest = 64 / std::max<int64_t>(bytesOf(sumType), 4);
    depth() = std::min<int64_t>(floorPowerOfTwo(kStageBytes / bytesPerDepth()), 256);
    if (instructionDepth > 0)
      depth() = std::max(depth(), kBankRowBytes / lhs.bytes);
    else if (isa<FloatType>(sumType))
      depth() = std::max(std::min(depth(), kFmasPerStage / sums()), shallowest);
    else // LLVM reorders integer sums, and may hold all of their factors in registers.
      depth() = shallowest;
    depth() =
        std::max(std::min(depth(), ceilPowerOfTwo(workload.sizes[dot.depth])), instructionDepth);
  }

  /// What a thread needs for one stage: the data itself unless it is copied asynchronously, and an
  /// address for each instruction unless they lie a fixed way apart.
  int64_t registersToFetch() {
    int64_t registers = 0;
    for (auto [stream, axis] : {std::pair{&lhs, dot.row}, {&rhs, dot.column}}) {
      const int64_t width = workload.widthOf(*stream);
      const bool isFixed = stream->at[axis].constant() && stream->at[dot.depth].constant();
      const int64_t data = isAsync(*stream) ? 0 : ceilDiv(width * stream->bytes, 4);
      registers += tile[axis] * depth() / width * std::max<int64_t>(1, data + (isFixed ? 0 : 1));
    }
    return registers / (warps * limits.lanesPerSubgroup);
  }

  void fitStages() {
    const int64_t mostToFetch = workload.vendor.registersForSums() / 2 - 16;
    stages = isAsync(lhs) || isAsync(rhs) ? 3 : 2;
    // Few warps cannot hide each other's waits, so two such blocks have to fit on a core.
    const int64_t room =
        warps == kMaxWarps ? limits.sharedBytesPerGroup : limits.sharedBytesPerGroup / 2;
    while (depth() > std::max<int64_t>(instructionDepth, 4) &&
           (stages * depth() * bytesPerDepth() > room || registersToFetch() > mostToFetch))
      depth() /= 2;
    // Short stages need one more to cover the same latency.
    if (stages == 3 && instructionDepth > 0 && depth() * lhs.bytes < kBankRowBytes &&
        4 * depth() * bytesPerDepth() <= room)
      stages = 4;
  }

  std::vector<Loop> loops() {
    const std::vector<Axis> &axes = workload.kernel.axes();
    std::vector<Loop> nest;
    auto spread = [&](int axis, int64_t step) { nest.push_back({axes[axis].name, step, true}); };
    for (int batch = 0; batch < dot.row; ++batch)
      spread(batch, 1);
    // The groups are made equal, since the blocks that the last one lacks start all the same.
    const int64_t rowTiles = ceilDiv(workload.sizes[dot.row], tile[dot.row]);
    spread(dot.row, tile[dot.row] * ceilDiv(rowTiles, ceilDiv(rowTiles, kRowTilesPerGroup)));
    spread(dot.column, tile[dot.column]);
    spread(dot.row, tile[dot.row]);
    if (parts > 1)
      spread(dot.depth, roundUp(ceilDiv(workload.sizes[dot.depth], parts), depth()));
    const int64_t longestRun = isa<FloatType>(sumType) ? kLongestRun / depth() : kNoLongestRun;
    llvm::append_range(nest, workload.reducedLoops(tile, longestRun));
    return nest;
  }

  const Workload &workload;
  const GpuLimits &limits;
  kernel::Contraction dot;
  Stream lhs;
  Stream rhs;
  Type sumType;
  int64_t instructionDepth = 0; // of the matrix instruction, if there is one
  std::vector<int64_t> tile;
  int64_t parts = 1; // of the depth, each with blocks of its own
  int64_t warps = 1;
  int64_t stages = 1;
};

} // namespace

bool isMatmul(const kernel::Kernel &kernel) {
  constexpr int64_t kFewSums = 32; // fewer than a warp has lanes
  const std::optional<kernel::Contraction> &dot = kernel.contraction();
  if (!dot || dot->lhsFactor.getType().isInteger(1))
    return false;
  const int64_t rows =
      std::min(kernel.axes()[dot->row].size.constant().value_or(kFewSums), kFewSums);
  const int64_t columns =
      std::min(kernel.axes()[dot->column].size.constant().value_or(kFewSums), kFewSums);
  return rows > 1 && columns > 1 && rows * columns >= kFewSums;
}

Workload usualMatmul(const kernel::Kernel &kernel, const Vendor &vendor) {
  constexpr int64_t kLargeGuess = 4096;
  const kernel::Contraction &dot = *kernel.contraction();
  Workload usual(kernel, vendor, kLargeGuess);
  for (int batch = 0; batch < dot.row; ++batch)
    usual.sizes[batch] = usual.isSymbolic(batch) ? kFewRows : usual.sizes[batch];
  usual.assumeAligned();
  if (usual.isSymbolic(dot.depth))
    usual.guards.push_back({Guard::Kind::AtMost, kernel.axes()[dot.depth].size, kLongestRun});
  return usual;
}

std::vector<GuardedSchedule> matmulSchedules(const kernel::Kernel &kernel, const Vendor &vendor,
                                             bool allowTf32) {
  constexpr int64_t kModestGuess = 512;
  const kernel::Contraction &dot = *kernel.contraction();
  const Workload usual = usualMatmul(kernel, vendor);

  std::vector<GuardedSchedule> schedules;
  if (usual.isSymbolic(dot.row)) {
    Workload skinny = usual;
    skinny.sizes[dot.row] = kFewRows;
    skinny.guards.push_back({Guard::Kind::AtMost, kernel.axes()[dot.row].size, kFewRows});
    schedules.push_back(MatmulPlanner(skinny, allowTf32).plan());
  }
  schedules.push_back(MatmulPlanner(usual, allowTf32).plan());
  if (!usual.guards.empty())
    schedules.push_back(MatmulPlanner(Workload(kernel, vendor, kModestGuess), allowTf32).plan());
  return schedules;
}

} // namespace tw::simt
