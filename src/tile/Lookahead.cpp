#include "tile/Lookahead.h"

using namespace mlir;

namespace tw::tile {

void prefetchRhs(const kernel::Contraction &dot, const Formulas &formulas) {
  kernel::ReadOp read = dot.rhs;
  if (!read || !read.isPlain() || formulas.redirectionOf(dot.rhsFactor.getDefiningOp()) != nullptr)
    return;
  const Array array = formulas.arrayOf(read);
  const bool liesAlongDepth = array.strides[dot.depth] == 1;
  formulas
      .at(formulas.ranges(),
          liesAlongDepth ? Dims{dot.column, dot.depth} : Dims{dot.depth, dot.column})
      .prefetch(array);
}

void prefetchAroundDot(const kernel::Kernel &kernel, Formulas &formulas) {
  for (kernel::ReadOp read : kernel.reads())
    if (read.isPlain() && kernel.axesOf(read) == kernel.outerAxes())
      formulas.prefetch(formulas.arrayOf(read));
  formulas.prefetch(formulas.arrayOf(kernel.write()));
}

Lookahead::Lookahead(IndexBuilder &builder, const Array &panels, const Ranges &block,
                     ArrayRef<int64_t> tiles)
    : block(block), outerCount(static_cast<int>(tiles.size())), width(tiles[panels.panelAxis]),
      terms(builder.valueOf(1)) {
  const Value one = builder.valueOf(1);
  const auto partsOf = [&](Value length, Value part) {
    return builder.createOrFold<arith::DivUIOp>(builder.add(length, builder.sub(part, one)), part);
  };
  Value turns = one;
  for (auto [axis, range] : llvm::enumerate(block)) {
    const Value length = builder.sub(range.end, range.start);
    if (axis >= tiles.size()) {
      terms = builder.mul(terms, length);
    } else if (panels.strides[axis] == 0) {
      const Value tile = builder.valueOf(tiles[axis]);
      repeats.push_back({static_cast<int>(axis), tile, partsOf(length, tile)});
      turns = builder.mul(turns, repeats.back().count);
    }
  }
  pace = partsOf(builder.valueOf(width), builder.max(turns, one));
}

void Lookahead::fetch(IndexBuilder &builder, const Array &panels, const Ranges &ranges) const {
  IndexBuilder &b = builder;
  const auto progress = [&](int axis) { return b.sub(ranges[axis].start, block[axis].start); };
  Value turn = b.valueOf(0);
  for (const auto &[axis, tile, count] : repeats)
    turn = b.add(b.mul(turn, count), b.createOrFold<arith::DivUIOp>(progress(axis), tile));
  // Once all of the panel has been asked for, the remaining tiles stay at its start.
  const Value ownPace = b.createOrFold<arith::SelectOp>(
      b.compare(arith::CmpIPredicate::slt, b.mul(turn, pace), b.valueOf(width)), pace,
      b.valueOf(0));

  Value first = b.valueOf(block[panels.panelAxis].ahead * panels.panelStride);
  Value term = b.mul(turn, terms);
  for (int axis = 0; axis < std::ssize(ranges); ++axis) {
    const int64_t stride =
        axis == panels.panelAxis ? panels.panelStride : *panels.strides[axis].constant();
    first =
        b.add(first, b.mul((axis < outerCount ? ranges : block)[axis].start, b.valueOf(stride)));
    if (axis >= outerCount)
      term = b.add(term, b.mul(progress(axis), b.valueOf(stride / width)));
  }
  PrefetchOp::create(b, panels.buffer, b.add(first, b.mul(term, ownPace)), 1);
}

} // namespace tw::tile
