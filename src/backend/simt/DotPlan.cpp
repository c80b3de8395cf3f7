#include "backend/simt/DotPlan.h"

#include "backend/simt/Staging.h"
#include "graph/Kernel.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// With fewer sums than these, a warp or a thread spends its time on reading fragments.
constexpr int64_t kFewSumsPerWarp = 512;
constexpr int64_t kFewSumsPerThread = 16;

/// The lanes that share a row which stays within its warp, without matrix instructions.
constexpr int64_t kLanesPerRow = 8;

Type stagedTypeOf(Value operand) {
  const Value load = stagedLoadOf(operand);
  return getElementTypeOrSelf(load ? load : operand);
}

bool isFastAlong(Value operand, int dim) {
  const Value load = stagedLoadOf(operand);
  return load && Access(load.getDefiningOp()).fastDim == dim;
}

} // namespace

Value stagedLoadOf(Value operand) {
  const Value stored = kernel::beforeWidening(operand);
  return isStageable(stored.getDefiningOp()) ? stored : Value();
}

bool feedsReduction(tile::DotOp dot) {
  return dot->getParentOfType<func::FuncOp>()
      .walk([](tile::ReduceOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

DotPlan::DotPlan(tile::DotOp dot, const Vendor &vendor, ThreadBlock block,
                 std::optional<std::array<int64_t, 2>> warpTile)
    : shape{dot.getType().getDimSize(0), dot.getType().getDimSize(1),
            dot.getLhs().getType().getDimSize(1)} {
  chooseInstruction(dot, vendor);
  if (instruction && warpTile)
    planRepeats(digitsBetween(kRow, (*warpTile)[kRow], shape[kRow]) +
                    digitsBetween(kColumn, (*warpTile)[kColumn], shape[kColumn]),
                instruction->shape, *warpTile);
  else if (instruction)
    planMatrices(block, feedsReduction(dot), vendor.blockLoads() != nullptr);
  else
    planFma(block, std::max<int64_t>(bytesOf(dot.getType().getElementType()), 4),
            feedsReduction(dot));
}

void DotPlan::chooseInstruction(tile::DotOp dot, const Vendor &vendor) {
  const MatrixTypes types{.lhs = stagedTypeOf(dot.getLhs()),
                          .rhs = stagedTypeOf(dot.getRhs()),
                          .sums = dot.getType().getElementType(),
                          .isUnsigned = {dot.getLhs().getDefiningOp<arith::ExtUIOp>() != nullptr,
                                         dot.getRhs().getDefiningOp<arith::ExtUIOp>() != nullptr},
                          .allowsTf32 = dot.getTf32(),
                          .isLhsInRegisters = !stagedLoadOf(dot.getLhs())};
  for (const MatrixInstruction &candidate : vendor.matrixInstructions(types))
    if (!instruction && candidate.shape[kDepth] <= shape[kDepth])
      instruction = candidate;
  if (!instruction || bytesOf(types.lhs) > 1 ||
      !vendor.matrixAccess(instruction->rhs, {digitsBetween(kDepth, 1, shape[kDepth]), 1}))
    return;
  if (isFastAlong(dot.getLhs(), 0))
    interleave(kRow);
  if (isFastAlong(dot.getRhs(), 1))
    interleave(kColumn);
}

/// Matrices are transposed in pairs of bytes, which gives each thread two neighbours along `dim`.
/// Which row or column an instruction takes for which is ours to choose, so they can stay there.
void DotPlan::interleave(int dim) {
  constexpr int64_t kSpan = kWidestAccess;
  if (shape[dim] < kSpan)
    return;
  for (Layout *layout : {&instruction->lhs, &instruction->rhs, &instruction->accumulator})
    for (Digits *digits : {&layout->registers, &layout->threads})
      for (Digit &digit : *digits)
        if (digit.dim == dim)
          digit.step = 2 * digit.step == kSpan ? 1 : 2 * digit.step;
  if (std::exchange(instruction->shape[dim], kSpan) < kSpan)
    repeats.push_back({dim, 1});
}

Layout DotPlan::expand(const Layout &own, const Digits &furtherThreads, int absent) const {
  // A tile that is smaller than the instruction has its rows or columns repeated.
  auto isInside = [&](Digit digit) {
    return !digit.isReplicated() && digit.step < shape[digit.dim];
  };
  Layout layout{own.registers + repeats, own.threads + furtherThreads};
  std::erase_if(layout.registers,
                [&](Digit digit) { return !isInside(digit) || digit.dim == absent; });
  for (Digit &digit : layout.threads)
    if (!isInside(digit) || (digit.dim == absent && absent != kDepth))
      digit = {};
  return layout;
}

void DotPlan::planMatrices(ThreadBlock block, bool keepsRowsWhole, bool isContiguous) {
  std::array<int64_t, 3> covered = instruction->shape; // by the instruction and the warps so far
  std::array<int64_t, 3> perWarp = shape;
  auto canSplit = [&](int dim) { return covered[dim] < shape[dim]; };
  Digits warps;
  while (countOf(warps) < block.warps) {
    int dim = !canSplit(kRow) || (canSplit(kColumn) && perWarp[kColumn] >= perWarp[kRow]) ? kColumn
                                                                                          : kRow;
    if (!canSplit(dim) || (perWarp[kRow] * perWarp[kColumn] <= kFewSumsPerWarp &&
                           perWarp[kDepth] >= 4 * instruction->shape[kDepth]))
      dim = kDepth;
    if (keepsRowsWhole && (canSplit(kRow) || canSplit(kColumn)))
      dim = canSplit(kRow) ? kRow : kColumn;
    warps.push_back({dim, covered[dim]});
    covered[dim] *= 2;
    perWarp[dim] /= 2;
  }
  if (!isContiguous)
    return planRepeats(warps, covered, {shape[kRow], shape[kColumn]});
  for (Digit &digit : warps)
    if (digit.dim != kDepth)
      digit.step *= shape[digit.dim] / covered[digit.dim];
  planRepeats(warps, {instruction->shape[kRow], instruction->shape[kColumn], covered[kDepth]},
              {perWarp[kRow], perWarp[kColumn]});
}

void DotPlan::planRepeats(const Digits &warps, std::array<int64_t, 3> covered,
                          std::array<int64_t, 2> ends) {
  repeats = repeats + digitsBetween(kColumn, covered[kColumn], ends[kColumn]) +
            digitsBetween(kRow, covered[kRow], ends[kRow]);
  steps = digitsBetween(kDepth, covered[kDepth], shape[kDepth]);
  lhs = expand(instruction->lhs, warps, kColumn);
  rhs = expand(instruction->rhs, warps, kRow);
  sums = expand(instruction->accumulator, warps, kDepth);
}

void DotPlan::planFma(ThreadBlock block, int64_t elementBytes, bool keepsRowsWhole) {
  const auto [rows, columns, depth] = shape;
  const int64_t threads = block.threads();
  const int64_t width = kWidestAccess / elementBytes;
  keepsRowsWhole &= rows * kLanesPerRow >= threads && columns >= kLanesPerRow;
  const int64_t slices =
      keepsRowsWhole
          ? 1
          : std::max(
                {int64_t{1}, std::min(threads / (rows * columns), depth),
                 std::min({threads, threads * kFewSumsPerThread / (rows * columns), depth / 16})});

  // Each thread's sums form a block that is as square as can be.
  int64_t ownRows = keepsRowsWhole ? rows * kLanesPerRow / threads : 1;
  int64_t ownColumns = keepsRowsWhole ? columns / kLanesPerRow : 1;
  while (ownRows * ownColumns * threads < rows * columns * slices)
    (ownRows == rows || (ownColumns <= ownRows && ownColumns < columns) ? ownColumns : ownRows) *=
        2;

  // Along each dimension come a vector's worth of registers, then threads, then the other
  // registers.
  std::array<Digits, 3> across;
  for (const auto [dim, own] : {std::pair{kColumn, ownColumns}, {kRow, ownRows}}) {
    const int64_t run = std::min(own, width);
    const int64_t end = run * shape[dim] / own;
    across[dim] = digitsBetween(dim, run, end);
    repeats = repeats + digitsBetween(dim, 1, run) + digitsBetween(dim, end, shape[dim]);
  }
  const int64_t run = std::min(width, depth / slices);
  repeats = repeats + digitsBetween(kDepth, 1, run);
  across[kDepth] = digitsBetween(kDepth, run, run * slices);
  steps = digitsBetween(kDepth, run * slices, depth);

  // The lanes of a warp cover a whole row of banks along the columns, and share the rest by rows.
  Digits first =
      without(across[kColumn], digitsBetween(kColumn, kBankRowBytes / elementBytes, columns));
  if (keepsRowsWhole)
    first = across[kColumn];
  Digits all = first + across[kRow] + without(across[kColumn], first) + across[kDepth];
  all.resize(block.threadBits());
  lhs = expand({}, all, kColumn);
  rhs = expand({}, all, kRow);
  sums = expand({}, all, kDepth);
}

} // namespace tw::simt
