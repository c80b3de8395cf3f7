#include "tile/IndirectStages.h"
#include "tile/sort/Network.h"
#include "tile/sort/Radix.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// Of the tiles of keys that are ranked together.
constexpr int64_t kWidth = 16;
constexpr int64_t kPositionBits = 10;

int64_t longestCountedRow(indirect::SortOp sort) {
  return !sort.getGivesPositions() ? 16 : hasNarrowKeys(sort) ? 32 : 160;
}

/// Beyond this a radix sort is faster, and sooner for keys of few digits.
int64_t longestRowInNetwork(indirect::SortOp sort) {
  if (sort.getGivesPositions())
    return hasNarrowKeys(sort) ? 1 << kPositionBits : 0;
  return keyBitsOf(sort) <= 16 ? 1024 : hasNarrowKeys(sort) ? 8192 : 4096;
}

Type widenedKeyOf(const Row &row) {
  return row.stages.builder.getIntegerType(hasNarrowKeys(row.sort) ? 32 : 64);
}

/// For each of the `width` keys from `first` on, how many sort before it.
Expr ranksOf(IndexBuilder &builder, const Cells &keys, Expr length, Expr first, int64_t width) {
  const Expr own = keys.tile(first, width);
  const Type type = own.elementType();
  Expr ranks = own.like(0);
  const auto count = [&](Expr begin, Expr end, llvm::function_ref<Expr(Expr, Expr)> isBefore) {
    ranks = Span{builder, begin, end}.fold(ranks, [&](Expr other, Expr sofar) {
      return sofar + isBefore(other, repeated(keys[other], width)).to(type);
    });
  };
  const Expr lanes(builder, IotaOp::create(builder, own.value().getType()));
  const Expr end = minimum(first + width, length);
  count(0, first, [&](Expr, Expr key) { return key <= own; });
  count(first, end, [&](Expr other, Expr key) {
    return (key < own) | ((key == own) & (repeated((other - first).to(type), width) < lanes));
  });
  count(end, length, [&](Expr, Expr key) { return key < own; });
  return ranks;
}

void sortByCounting(Row row) {
  IndexBuilder &builder = row.stages.builder;
  const Type type = widenedKeyOf(row);
  const Value written = row.stages.kernel.write().getValue();
  const int64_t width = row.limit() <= kWidth / 2 ? kWidth / 2 : kWidth;
  const auto scratch = [&](Type element) {
    return Cells(builder, builder.scratch(roundUp(row.limit(), width), element));
  };
  const Cells keys = scratch(type);
  const Cells values = scratch(written.getType());
  const Cells ranks = scratch(type);
  row.forEachTile([&](Formulas &here) {
    here.store(row.tiedKeys(here).to(type).value(), row.arrayIn(keys, 0));
    here.define(row.sort,
                (row.sort.getGivesPositions() ? row.positions(here) : row.keys(here)).value());
    here.store(here.evaluate(written), row.arrayIn(values, 0));
  });
  const Expr length = row.length();
  Span{builder, 0, length, width}.forEach(
      [&](Expr first) { ranks.store(first, ranksOf(builder, keys, length, first, width)); });

  Array target = row.formulas.arrayOf(row.stages.kernel.write());
  const Value stride = builder.valueOf(std::exchange(target.strides[row.along], 0));
  Span{builder, 0, length}.forEach([&](Expr place) {
    target.shift = builder.mul(toIndex(builder, ranks[place]), stride);
    row.formulas.store(SplatOp::create(builder, RankedTensorType::get({}, written.getType()),
                                       values[place].value()),
                       target);
  });
}

void sortKeysByNetwork(const Row &row) {
  const SortingNetwork network(row.stages.builder, row.length(), row.limit(), widenedKeyOf(row));
  const Expr first = row.length().like(0);
  row.storeKeys(network.entries(), first);
  network.sortEntries();
  row.writeKeys(network.entries(), first, network.spare());
}

/// An entry holds a key above its position. It is a float, since every chip has a minimum of those,
/// and few have one of i64.
void sortPositionsByNetwork(const Row &row) {
  IndexBuilder &builder = row.stages.builder;
  const Type type = keyBitsOf(row.sort) <= 16 ? builder.getF32Type() : builder.getF64Type();
  const Type integer = builder.getIntegerType(type.getIntOrFloatBitWidth());
  // The bits near those of 2 are all of positive, normal numbers.
  const int64_t two = int64_t{1} << (type.getIntOrFloatBitWidth() - 2);
  const SortingNetwork network(builder, row.length(), row.limit(), type);
  const Array entries = row.arrayIn(network.entries(), 0);
  row.forEachTile([&](Formulas &here) {
    const Expr key = row.tiedKeys(here).to(integer) << kPositionBits;
    here.store((key + row.positions(here).to(integer) + two).bitcast(type).value(), entries);
  });
  network.sortEntries();
  row.write([&](Formulas &here) {
    const Expr entry(builder, here.load(entries, here.dims()));
    return entry.bitcast(integer) & ((1 << kPositionBits) - 1);
  });
}

} // namespace

std::array<int64_t, 2> rowLimitsOf(indirect::SortOp sort) {
  return {longestCountedRow(sort), std::max(longestRowInNetwork(sort), kLongestRowWithByteDigits)};
}

void emitSort(Stages &stages, Rest rest, const Formulas &outer, indirect::SortOp sort) {
  std::vector<Loop> rows;
  for (const int axis : outer.dims())
    rows.push_back({stages.axes[axis].name, 1});
  stages.loops.emitAll(rows, outer.ranges(), [&](const Ranges &ranges) {
    const Row row{stages, rest, outer.at(ranges, {}), sort};
    if (row.limit() <= longestCountedRow(sort))
      return sortByCounting(row);
    stages.builder.when((row.length() > 0).value(), [&] {
      if (row.limit() > longestRowInNetwork(sort))
        sortByDigits(row);
      else if (sort.getGivesPositions())
        sortPositionsByNetwork(row);
      else
        sortKeysByNetwork(row);
    });
  });
}

} // namespace tw::tile
