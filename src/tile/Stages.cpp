#include "tile/Stages.h"

#include "tile/Completion.h"
#include "tile/Packing.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// The costliest value that both the last reduction and the write compute, as softmax's exp.
Value valueWorthKeeping(const kernel::Kernel &kernel) {
  constexpr int64_t kCostOfKeeping = 10;
  if (kernel.reduces().empty() || kernel.writtenAxes() == kernel.outerAxes())
    return {};
  const Value written = kernel.write().getValue();
  const SetVector<Operation *> inWrite = kernel::formulaOf(written);
  Value best;
  for (Operation *op : kernel::formulaOf(kernel::ReduceOp(kernel.reduces().back()).getInput())) {
    const Value value = op->getResult(0);
    if (inWrite.contains(op) && value.getType() == written.getType() &&
        kernel.axesOf(value) == kernel.writtenAxes() &&
        kernel.cost(value) > (best ? kernel.cost(best) : kCostOfKeeping))
      best = value;
  }
  return best;
}

} // namespace

Stages::Stages(const kernel::Kernel &kernel, int vectorAxis, const TilingPolicy &policy,
               IndexBuilder &builder, LoopEmitter &loops)
    : kernel(kernel), axes(kernel.axes()), vectorAxis(vectorAxis), policy(policy), builder(builder),
      loops(loops), written(kernel.write().getValue()),
      kept(policy.keepsCostlyValues ? valueWorthKeeping(kernel) : Value()) {}

Dims Stages::dimsOf(const Nest &leaf, kernel::AxisSet wanted) const {
  const bool isDot = formsDot(leaf, kernel, vectorAxis);
  Dims dims;
  for (int axis = 0; axis < static_cast<int>(axes.size()); ++axis) {
    const auto &dot = kernel.contraction();
    const bool isKept = tileStep(leaf, axes[axis]) > 1 ||
                        (isDot && llvm::is_contained({dot->row, dot->column, dot->depth}, axis));
    if (isKept && (wanted & kernel::axisBit(axis)) != 0)
      dims.push_back(axis);
  }
  std::stable_partition(dims.begin(), dims.end(), [&](int axis) { return axis != vectorAxis; });
  return dims;
}

Formulas Stages::enter(Rest rest, Formulas formulas) {
  if (!policy.packs || !status)
    return formulas;
  for (const Packed operand : rest.loops.front().pack) {
    const kernel::Contraction &dot = *kernel.contraction();
    const Axis &own = axes[operand == Packed::Lhs ? dot.row : dot.column];
    PackRequest request{operand, vectorAxis};
    if (const int64_t width = tileStep(*rest.nest, own);
        rest.isLeaf() && llvm::all_of(rest.next().loops, [&](const Loop &loop) {
          return loop.axis != own.name || loop.step % width == 0;
        }))
      request.panelWidth = width;
    if (status)
      status = packOperand(builder, loops, kernel, policy, request, formulas);
  }
  return formulas;
}

void Stages::emitTile(Rest rest, const Formulas &outer, const UnfinishedSums *sums) {
  Formulas formulas = outer.at(outer.ranges(), dimsOf(*rest.nest, kernel.outerAxes()));
  for (kernel::ReduceOp reduce : kernel.reduces()) {
    const Value total = emitReduction(reduce, rest, formulas);
    if (sums != nullptr)
      return addToSums(reduce, total, formulas, *sums);
    formulas.define(reduce, total);
  }
  formulas.readUnpacked();
  formulas.hoist(written);
  const bool walksAgain = kernel.writtenAxes() != kernel.outerAxes();
  loops.emitAll(walksAgain ? rest.loops : std::span<const Loop>(), formulas.ranges(),
                [&](const Ranges &ranges) {
                  Formulas here = formulas.at(ranges, dimsOf(*rest.nest, kernel.writtenAxes()));
                  if (kept)
                    here.define(kept, here.load(here.arrayOf(kernel.write()), here.dims()));
                  here.store(here.evaluate(written), here.arrayOf(kernel.write()));
                });
}

Value Stages::progressOf(const Ranges &ranges) {
  Value progress = builder.valueOf(0);
  for (const Range &range : ArrayRef(ranges).drop_front(kernel.outerCount()))
    progress = builder.add(progress, range.start);
  return progress;
}

void Stages::addToSums(kernel::ReduceOp reduce, Value part, Formulas &formulas,
                       const UnfinishedSums &sums) {
  const Value isFirst =
      builder.compare(arith::CmpIPredicate::eq, progressOf(formulas.ranges()), sums.start);
  auto joined = [&] { return join(reduce, formulas.load(sums.array, formulas.dims()), part); };
  formulas.store(builder.choose(isFirst, [&] { return part; }, joined), sums.array);
}

Value Stages::join(kernel::ReduceOp reduce, Value total, Value term) {
  const Value joined =
      kernel::combine(builder, builder.getLoc(), reduce.getCombiner(), total, term);
  if (auto sum = joined.getDefiningOp<arith::AddFOp>())
    sum.setFastmath(arith::FastMathFlags::contract);
  return joined;
}

Value Stages::emitReduction(kernel::ReduceOp reduce, Rest rest, Formulas &formulas) {
  const TypedAttr identity = kernel::identityOf(reduce.getCombiner(), reduce.getType());
  if (formsDot(*rest.nest, kernel, vectorAxis))
    return accumulate(reduce, rest, formulas, formulas.constant(identity));

  // Each lane of the reduced axes accumulates by itself, and they meet once, at the end.
  formulas.hoist(reduce.getInput());
  Ranges ranges = formulas.ranges();
  const Dims dims = dimsOf(*rest.nest, ~kernel::AxisSet{0});
  SmallVector<int64_t> reducedDims;
  for (auto [dim, axis] : llvm::enumerate(dims))
    if (axes[axis].isReduced) {
      ranges[axis].tileSize = loops.tileSizeFor(tileStep(*rest.nest, axes[axis]));
      reducedDims.push_back(static_cast<int64_t>(dim));
    }
  Formulas wide = formulas.at(ranges, dims);
  const Value lanes = accumulate(reduce, rest, wide, wide.constant(identity));
  if (reducedDims.empty())
    return lanes;
  return ReduceOp::create(builder, formulas.constant(identity).getType(), reduce.getCombiner(),
                          lanes, reducedDims);
}

Value Stages::accumulate(kernel::ReduceOp reduce, Rest rest, const Formulas &formulas,
                         Value total) {
  const bool isDot = formsDot(*rest.nest, kernel, vectorAxis);
  if (rest.loops.empty())
    return isDot ? emitDot(formulas, total) : join(reduce, total, emitTerm(reduce, formulas));
  Loop loop = rest.loops.front();
  // A masked edge runs seldom, and its code is the longest.
  if (policy.peelEdges && llvm::any_of(formulas.ranges(), std::mem_fn(&Range::isMasked)))
    loop.unroll = 1;
  const Edge edge = LoopEmitter::edgeOf(rest.loops, isDot ? Edge::Shrinks : Edge::KeepsSize);
  const bool startsAfresh =
      loop.buffer && !formulas.ranges()[axisOf(loop.axis)].isOneStepOf(loop.step);
  return loops.emit(loop, edge, formulas.ranges(), total, [&](const Ranges &ranges, Value sofar) {
    Formulas inner = enter(rest, formulas.at(ranges, formulas.dims()));
    if (!startsAfresh)
      return accumulate(reduce, rest.next(), inner, sofar);
    const Value fresh = arith::ConstantOp::create(
        builder,
        DenseElementsAttr::get(cast<ShapedType>(total.getType()),
                               kernel::identityOf(reduce.getCombiner(), reduce.getType())));
    return join(reduce, sofar, accumulate(reduce, rest.next(), inner, fresh));
  });
}

/// A reduction's input, with the identity past the end of each reduced axis.
Value Stages::emitTerm(kernel::ReduceOp reduce, Formulas formulas) {
  const TypedAttr identity = kernel::identityOf(reduce.getCombiner(), reduce.getType());
  if (kept && reduce == kernel.reduces().back())
    formulas.store(formulas.evaluate(kept), formulas.arrayOf(kernel.write()));
  // Padding in the loads is free. It is enough for a plain read, and for a product of two.
  SmallVector<Value> reads{reduce.getInput()};
  if (const auto &dot = kernel.contraction())
    reads = {dot->lhsFactor, dot->rhsFactor};
  const bool loadsPad = llvm::all_of(reads, [&](Value value) {
    if (auto widening = value.getDefiningOp<arith::ExtFOp>())
      value = widening.getIn();
    return value.getDefiningOp<kernel::ReadOp>() &&
           (formulas.maskedReducedAxes() & ~kernel.axesOf(value)) == 0;
  });
  return loadsPad ? formulas.evaluate(reduce.getInput(), identity)
                  : formulas.padded(formulas.evaluate(reduce.getInput()), identity);
}

Value Stages::emitDot(Formulas formulas, Value accumulator) {
  kernel::Contraction dot = *kernel.contraction();
  const Type narrow = dot.lhs.getType();
  const bool takesNarrow = narrow == dot.rhs.getType() && dot.reduce.getType().isF32() &&
                           (narrow.isF16() || narrow.isBF16());
  formulas = formulas.at(formulas.ranges(), {dot.row, dot.column, dot.depth});
  auto operand = [&](kernel::ReadOp read, Value factor, const Dims &dims) {
    const Value tile =
        formulas.load(formulas.arrayOf(read), dims, builder.getZeroAttr(read.getType()));
    return takesNarrow || factor == read ? tile : formulas.apply(factor.getDefiningOp(), tile);
  };
  // With the rows along the vectors, the tile is that of the transposed product.
  if (vectorAxis == dot.row) {
    std::swap(dot.lhs, dot.rhs);
    std::swap(dot.lhsFactor, dot.rhsFactor);
    std::swap(dot.row, dot.column);
  }
  const Value lhs = operand(dot.lhs, dot.lhsFactor, {dot.row, dot.depth});
  const Value rhs = operand(dot.rhs, dot.rhsFactor, {dot.depth, dot.column});
  const bool isTf32 = policy.allowTf32 && getElementTypeOrSelf(lhs).isF32();
  return DotOp::create(builder, lhs, rhs, accumulator, isTf32);
}

} // namespace tw::tile
