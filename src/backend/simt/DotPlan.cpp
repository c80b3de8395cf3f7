#include "backend/simt/DotPlan.h"

#include "backend/simt/Access.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// With fewer sums than these, a warp or a thread spends its time on reading fragments.
constexpr int64_t kFewSumsPerWarp = 512;
constexpr int64_t kFewSumsPerThread = 16;

} // namespace

tile::LoadOp stagedLoadOf(Value operand) {
  if (auto widening = operand.getDefiningOp<arith::ExtFOp>())
    operand = widening.getIn();
  auto load = operand.getDefiningOp<tile::LoadOp>();
  if (!load || !cast<FloatAttr>(load.getPadding()).getValue().isPosZero() ||
      isAccessedBy<tile::StoreOp>(load.getViewOp().getBuffer()))
    return {};
  return load;
}

Type stagedTypeOf(Value operand) {
  tile::LoadOp load = stagedLoadOf(operand);
  return getElementTypeOrSelf(load ? load.getResult() : operand);
}

DotPlan::DotPlan(tile::DotOp dot, const Vendor &vendor, ThreadBlock block)
    : shape{dot.getType().getDimSize(0), dot.getType().getDimSize(1),
            dot.getLhs().getType().getDimSize(1)} {
  const Type lhsType = stagedTypeOf(dot.getLhs());
  const Type rhsType = stagedTypeOf(dot.getRhs());
  if (lhsType == rhsType && dot.getType().getElementType().isF32() &&
      (!lhsType.isF32() || dot.getTf32()))
    for (const MatrixInstruction &candidate : vendor.matrixInstructions(lhsType))
      if (!instruction && candidate.shape[kDepth] <= shape[kDepth])
        instruction = candidate;
  if (instruction)
    planMatrices(block);
  else
    planFma(block, bytesOf(dot.getType().getElementType()));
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

void DotPlan::planMatrices(ThreadBlock block) {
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
    warps.push_back({dim, covered[dim]});
    covered[dim] *= 2;
    perWarp[dim] /= 2;
  }
  repeats = digitsBetween(kColumn, covered[kColumn], shape[kColumn]) +
            digitsBetween(kRow, covered[kRow], shape[kRow]);
  steps = digitsBetween(kDepth, covered[kDepth], shape[kDepth]);
  lhs = expand(instruction->lhs, warps, kColumn);
  rhs = expand(instruction->rhs, warps, kRow);
  sums = expand(instruction->accumulator, warps, kDepth);
}

void DotPlan::planFma(ThreadBlock block, int64_t elementBytes) {
  const auto [rows, columns, depth] = shape;
  const int64_t threads = block.threads();
  const int64_t width = kWidestAccess / elementBytes;
  const int64_t slices =
      std::max({int64_t{1}, std::min(threads / (rows * columns), depth),
                std::min({threads, threads * kFewSumsPerThread / (rows * columns), depth / 16})});

  // Each thread's sums form a block that is as square as can be.
  int64_t ownRows = 1;
  int64_t ownColumns = 1;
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
  Digits all = first + across[kRow] + without(across[kColumn], first) + across[kDepth];
  all.resize(block.threadBits());
  lhs = expand({}, all, kColumn);
  rhs = expand({}, all, kRow);
  sums = expand({}, all, kDepth);
}

} // namespace tw::simt
