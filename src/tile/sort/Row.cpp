#include "tile/sort/Row.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// A range of keys that count as equal.
struct Tie {
  int64_t least;
  int64_t greatest;

  Expr has(const Expr &key) const { return (key >= least) & (key <= greatest); }
};

SmallVector<Tie> tiesOf(indirect::SortOp sort) {
  SmallVector<Tie> ties;
  for (ArrayRef<int64_t> ends = sort.getTies(); !ends.empty(); ends = ends.drop_front(2))
    ties.push_back({ends[0], ends[1]});
  return ties;
}

/// The first place in a sorted row whose key is not `isBefore`, or the row's end.
Expr search(const Row &row, const Cells &cells, const Expr &first,
            llvm::function_ref<Expr(Expr)> isBefore) {
  const Expr steps = 64 - row.length().apply<math::CountLeadingZerosOp>();
  const Expr end = first + row.length();
  return Span{row.stages.builder, 0, steps}.fold(first, [&](Expr step, Expr passed) {
    const Expr further = minimum(passed + (1 << (steps - 1 - step)), end);
    return select(isBefore(cells[further - 1]), further, passed);
  });
}

void restoreOrderOf(Tie tie, const Row &row, const Cells &cells, const Expr &first,
                    const Expr &spare) {
  IndexBuilder &builder = row.stages.builder;
  const Expr begin = search(row, cells, first, [&](Expr key) { return key < tie.least; });
  const Expr end = search(row, cells, first, [&](Expr key) { return key <= tie.greatest; });
  builder.when((begin < end).value(), [&] {
    builder.when((cells[begin] != cells[end - 1]).value(), [&] {
      row.storeKeys(cells, spare);
      Span{builder, spare, spare + row.length()}.fold(begin, [&](Expr place, Expr next) {
        const Expr key = cells[place];
        cells.store(select(tie.has(key), next, place), key);
        return next + tie.has(key).to(next.elementType());
      });
    });
  });
}

} // namespace

void Row::forEachTile(llvm::function_ref<void(Formulas &)> body) const {
  stages.loops.emitAll(rest.loops, formulas.ranges(), [&](const Ranges &ranges) {
    Formulas here = formulas.at(ranges, {along});
    body(here);
  });
}

Expr Row::tiedKeys(Formulas &here) const {
  Expr key = keys(here);
  for (const Tie tie : tiesOf(sort))
    key = select(tie.has(key), tie.least, key);
  return key;
}

Array Row::arrayIn(const Cells &cells, const Expr &first, int64_t stride) const {
  Array array{.buffer = cells.buffer(),
              .strides = Shape(stages.axes.size() + 1),
              .shift = toIndex(stages.builder, first)};
  array.strides[along] = stride;
  return array;
}

void Row::storeKeys(const Cells &cells, const Expr &first) const {
  forEachTile([&](Formulas &here) {
    here.store(keys(here).to(getElementTypeOrSelf(cells.buffer())).value(), arrayIn(cells, first));
  });
}

void Row::write(llvm::function_ref<Expr(Formulas &)> result) const {
  forEachTile([&](Formulas &here) {
    here.define(sort, result(here).to(sort.getType()).value());
    stages.emitWrites(here);
  });
}

void Row::writeKeys(const Cells &cells, const Expr &first, const Expr &spare) const {
  for (const Tie tie : tiesOf(sort))
    restoreOrderOf(tie, *this, cells, first, spare);
  write([&](Formulas &here) {
    return Expr(stages.builder, here.load(arrayIn(cells, first), here.dims()));
  });
}

} // namespace tw::tile
