#include "tile/sort/Network.h"

#include "graph/Kernel.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::tile {
namespace {

constexpr int64_t kBlockBytes = 128;

template <typename FloatOp, typename IntegerOp>
Expr extreme(const Expr &a, const Expr &b) {
  if (!a.isFloat())
    return a.apply<IntegerOp>(b);
  const arith::FastMathFlags flags = arith::FastMathFlags::nnan | arith::FastMathFlags::nsz;
  return {a.builder(), FloatOp::create(a.builder(), a.value(), b.value(), flags)};
}
constexpr auto kLesser = extreme<arith::MinNumFOp, arith::MinSIOp>;
constexpr auto kGreater = extreme<arith::MaxNumFOp, arith::MaxSIOp>;

Expr exchange(const Expr &block, int64_t bits) {
  return {block.builder(), ExchangeOp::create(block.builder(), block.value(), bits)};
}

} // namespace

SortingNetwork::SortingNetwork(IndexBuilder &builder, const Expr &length, int64_t limit, Type type)
    : builder(builder), type(type), width(kBlockBytes / graph::storageBytes(type)),
      end((length + (width - 1)) & -width),
      cells(builder, builder.scratch(2 * roundUp(limit, width), type)) {
  const TypedAttr last = kernel::identityOf(kernel::Combiner::Min, type);
  cells.store(end - width, repeated({builder, arith::ConstantOp::create(builder, last)}, width));
}

void SortingNetwork::sortEntries() const {
  changeEachBlock([&](Expr block) {
    for (int64_t run = 1; run < width; run *= 2)
      block = mergeLanes(compareLanes(block, 2 * run - 1), run);
    return block;
  });
  const Expr merges = 64 - (end / width - 1).apply<math::CountLeadingZerosOp>();
  Span{builder, 0, merges}.forEach([&](Expr merge) {
    const Expr run = width << merge;
    compareBlocks(run, /*isMirrored=*/true);
    Span{builder, 0, merge}.forEach(
        [&](Expr step) { compareBlocks(run >> (step + 1), /*isMirrored=*/false); });
    changeEachBlock([&](Expr block) { return mergeLanes(block, width); });
  });
}

void SortingNetwork::changeEachBlock(llvm::function_ref<Expr(Expr)> change) const {
  Span{builder, 0, end, width}.forEach(
      [&](Expr first) { cells.store(first, change(cells.tile(first, width))); });
}

/// Compares the halves of each span of twice `gap`. A mirrored half is left with its lanes
/// reversed, which makes no difference to the rest of a merge.
void SortingNetwork::compareBlocks(const Expr &gap, bool isMirrored) const {
  const Expr rest = end & (gap * 2 - 1);
  const Expr pairs = ((end - rest) >> 1) + maximum(rest - gap, 0);
  Span{builder, 0, pairs, width}.forEach([&](Expr pair) {
    const Expr upper = pair + (pair & -gap) + gap;
    const Expr lower = upper ^ (isMirrored ? gap * 2 - width : gap);
    const Expr a = cells.tile(lower, width);
    const Expr b = exchange(cells.tile(upper, width), isMirrored ? width - 1 : 0);
    cells.store(lower, kLesser(a, b));
    cells.store(upper, kGreater(a, b));
  });
}

/// Compares the lanes whose numbers differ in `bits`.
Expr SortingNetwork::compareLanes(const Expr &block, int64_t bits) const {
  const Type integer = builder.getIntegerType(type.getIntOrFloatBitWidth());
  const Expr lanes(builder, IotaOp::create(builder, RankedTensorType::get(width, integer)));
  const Expr other = exchange(block, bits);
  const Expr lesser = kLesser(block, other);
  const Expr greater = kGreater(block, other);
  return select(lanes < (lanes ^ bits), lesser, greater);
}

/// Sorts each `span` lanes, which are bitonic.
Expr SortingNetwork::mergeLanes(Expr block, int64_t span) const {
  for (int64_t gap = span / 2; gap > 0; gap /= 2)
    block = compareLanes(block, gap);
  return block;
}

} // namespace tw::tile
