#include "tile/Stages.h"

#include "tile/Completion.h"
#include "tile/IndirectStages.h"
#include "tile/Lookahead.h"
#include "tile/Packing.h"
#include "tile/PaddedTaps.h"
#include "tile/Windows.h"

using namespace mlir;
using tw::kernel::axisBit;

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
      kept(policy.keepsCostlyValues ? valueWorthKeeping(kernel) : Value()),
      wordForm(wordFormOf(kernel, policy.wordDots)) {}

Dims Stages::dimsOf(const Nest &leaf, kernel::AxisSet wanted) const {
  kernel::AxisSet ofDots = 0;
  auto keep = [&](const kernel::Contraction &dot) {
    ofDots |= axisBit(dot.row) | axisBit(dot.column) | axisBit(dot.depth);
  };
  if (formsDot(leaf, kernel, vectorAxis))
    keep(kernel.innerDot() ? *kernel.innerDot() : *kernel.contraction());
  if (kernel.space().valueAxis)
    keep(*kernel.online()->values);
  Dims dims;
  for (int axis = 0; axis < static_cast<int>(axes.size()); ++axis)
    if ((tileStep(leaf, axes[axis]) > 1 || (ofDots & axisBit(axis)) != 0) &&
        (wanted & axisBit(axis)) != 0)
      dims.push_back(axis);
  std::stable_partition(dims.begin(), dims.end(), [&](int axis) { return axis != vectorAxis; });
  return dims;
}

bool Stages::takesWords(const Nest &leaf) const {
  return wordForm && formsDot(leaf, kernel, vectorAxis) &&
         tileStep(leaf, axes[kernel.contraction()->depth]) % wordForm->group() == 0;
}

/// Only dots can read words, and only in tiles that start where a word does.
bool Stages::packsWords(Rest rest, Packed operand) const {
  return rest.isLeaf() && takesWords(*rest.nest) &&
         llvm::count(rest.loops.front().pack, operand) == 1 &&
         llvm::all_of(rest.next().loops, [&](const Loop &loop) {
           return !llvm::is_contained(loop.pack, operand) &&
                  (axisOf(loop.axis) != kernel.contraction()->depth ||
                   loop.step % wordForm->group() == 0);
         });
}

Formulas Stages::enter(Rest rest, Formulas formulas) {
  if (!status)
    return formulas;
  for (const Packed operand : rest.loops.front().pack) {
    if (!policy.packs && (operand != Packed::Padded || !policy.hasNearScratch ||
                          formsDot(rest.firstLeaf(), kernel, vectorAxis)))
      continue;
    if (operand == Packed::Padded || operand == Packed::Transposed) {
      status = status.and_then([&] {
        return packWindows(builder, loops, kernel, policy,
                           operand == Packed::Padded ? std::nullopt : std::optional(vectorAxis),
                           formulas);
      });
      continue;
    }
    const kernel::Contraction &dot = kernel.innerDot() ? *kernel.innerDot() : *kernel.contraction();
    const Axis &own = axes[operand == Packed::Lhs ? dot.row : dot.column];
    PackRequest request{dot, operand, vectorAxis};
    if (const int64_t width = tileStep(*rest.nest, own);
        rest.isLeaf() && llvm::all_of(rest.next().loops, [&](const Loop &loop) {
          return loop.axis != own.name || loop.step % width == 0;
        }))
      request.panelWidth = width;
    request.isWidened = isa<FloatType>(dot.lhsFactor.getType()) && !takesWords(rest.firstLeaf());
    for (const Axis &axis : ArrayRef(axes).take_front(kernel.outerCount()))
      request.tiles.push_back(tileStep(rest.firstLeaf(), axis));
    if (packsWords(rest, operand))
      request.words = wordForm;
    if (status)
      status = packOperand(builder, loops, kernel, policy, request, formulas);
  }
  if (!status)
    status.error().message =
        fmt::format("'pack' on the loop over '{}' with step {}: {}", rest.loops.front().axis,
                    rest.loops.front().step, status.error().message);
  return formulas;
}

Rest Stages::takeInnerLoops(Rest rest, Formulas &formulas) {
  if (!kernel.innerDot())
    return rest;
  const size_t count = llvm::count_if(
      rest.loops, [&](const Loop &loop) { return !axes[axisOf(loop.axis)].isInner; });
  formulas.emitInnerDot = [this, inner = rest.next(count)](Formulas &here) {
    return emitPass(kernel.innerDot()->reduce, inner, here).front();
  };
  return rest.first(count);
}

/// Shares the arrays among the passes by their costs, so that memory is busy during all of them.
/// `stage` is a reduce or the write.
void Stages::prefetchFor(Operation *stage, Formulas &formulas) const {
  constexpr int64_t kCostOfAPass = 2;
  if (kernel.contraction() ||
      llvm::all_of(formulas.ranges(), [](const Range &range) { return range.ahead == 0; }))
    return;
  int64_t total = 0;
  std::pair<int64_t, int64_t> own;
  auto count = [&](Operation *op, int64_t cost) {
    own = op == stage ? std::pair(total, total + cost) : own;
    total += cost;
  };
  for (kernel::ReduceOp reduce : kernel.reduces())
    count(reduce, kCostOfAPass + kernel.cost(reduce.getInput()));
  if (kernel.reduces().empty() || kernel.space().hasSeveralPasses)
    count(kernel.write(), kCostOfAPass + kernel.cost(written) - (kept ? kernel.cost(kept) : 0));

  SmallVector<Array> arrays;
  for (kernel::ReadOp read : kernel.reads())
    if (read.isPlain() && kernel.axesOf(read) == (kernel.outerAxes() | kernel.reducedAxes()))
      arrays.push_back(formulas.arrayOf(read));
  arrays.push_back(formulas.arrayOf(kernel.write()));
  for (auto [number, array] : llvm::enumerate(arrays)) {
    const int64_t place = total * (2 * static_cast<int64_t>(number) + 1) / (2 * std::ssize(arrays));
    if (own.first <= place && place < own.second)
      formulas.prefetch(array);
  }
}

void Stages::emitTile(Rest rest, const Formulas &outer, const UnfinishedSums *sums) {
  Formulas formulas = outer.at(outer.ranges(), dimsOf(*rest.nest, kernel.outerAxes()));
  Operation *mover = indirect::findIn(kernel.function());
  if (auto send = dyn_cast_if_present<indirect::SendOp>(mover))
    return emitScatter(*this, rest, formulas, send);
  if (auto sort = dyn_cast_if_present<indirect::SortOp>(mover))
    return emitSort(*this, rest, formulas, sort);
  if (kernel::ScanOp scan = kernel.scan()) {
    formulas.hoist(scan.getInput());
    emitScan(rest, formulas, {},
             formulas.constant(kernel::identityOf(scan.getCombiner(), scan.getType())));
    return;
  }
  if (kernel.contraction())
    prefetchAroundDot(kernel, formulas);
  rest = takeInnerLoops(rest, formulas);
  for (Pass left = kernel.reduces(); !left.empty();) {
    const Pass pass = kernel.space().hasSeveralPasses ? left.take_front() : left;
    const Tiles totals = emitPass(pass, rest, formulas);
    if (sums != nullptr)
      return addToSums(totals, formulas, *sums);
    for (auto [reduce, total] : llvm::zip_equal(pass, totals))
      formulas.define(kernel::ReduceOp(reduce), total);
    left = left.drop_front(pass.size());
  }
  if (kernel.space().isContraction)
    formulas.readUnpacked();
  formulas.hoist(written);
  const bool walksAgain = kernel.writtenAxes() != kernel.outerAxes();
  loops.emitAll(walksAgain ? rest.loops : std::span<const Loop>(), formulas.ranges(),
                [&](const Ranges &ranges) {
                  Formulas here = formulas.at(ranges, dimsOf(*rest.nest, kernel.writtenAxes()));
                  prefetchFor(kernel.write(), here);
                  if (kept)
                    here.define(kept, here.load(here.arrayOf(kernel.write()), here.dims()));
                  emitWrites(here);
                });
}

void Stages::emitWrites(Formulas &formulas) const {
  for (kernel::WriteOp write : kernel.writes())
    formulas.store(formulas.evaluate(write.getValue()), formulas.arrayOf(write));
}

Value Stages::progressOf(const Ranges &ranges) {
  Value progress = builder.valueOf(0);
  for (const Range &range : ArrayRef(ranges).drop_front(kernel.outerCount()))
    progress = builder.add(progress, range.start);
  return progress;
}

void Stages::addToSums(const Tiles &parts, Formulas &formulas, const UnfinishedSums &sums) {
  const Value isFirst =
      builder.compare(arith::CmpIPredicate::eq, progressOf(formulas.ranges()), sums.start);
  auto joined = [&] {
    Tiles sofar;
    for (const Array &array : sums.arrays)
      sofar.push_back(formulas.load(array, formulas.dims()));
    return joinAll(kernel.reduces(), sofar, parts);
  };
  const Tiles totals = builder.choose(isFirst, [&] { return parts; }, joined);
  for (auto [total, array] : llvm::zip_equal(totals, sums.arrays))
    formulas.store(total, array);
}

Tiles Stages::joinAll(Pass pass, const Tiles &totals, const Tiles &terms) {
  Tiles joined;
  for (auto [reduce, total, term] : llvm::zip_equal(pass, totals, terms))
    joined.push_back(join(kernel::ReduceOp(reduce).getCombiner(), total, term));
  return joined;
}

Value Stages::join(kernel::Combiner combiner, Value total, Value term) {
  const Value joined = kernel::combine(builder, builder.getLoc(), combiner, total, term);
  if (auto sum = joined.getDefiningOp<arith::AddFOp>())
    sum.setFastmath(arith::FastMathFlags::contract);
  return joined;
}

const kernel::Contraction *Stages::dotOf(kernel::ReduceOp reduce, const Nest &leaf) const {
  const auto &dot = reduce.getInner() ? kernel.innerDot() : kernel.contraction();
  return dot && formsDot(leaf, kernel, vectorAxis) ? &*dot : nullptr;
}

Tiles Stages::emitPass(Pass pass, Rest rest, Formulas &formulas) {
  auto start = [&](Formulas &here) {
    Tiles identities;
    for (const kernel::ReduceOp reduce : pass)
      identities.push_back(here.constant(identityOf(reduce)));
    return accumulate(pass, rest, here, identities);
  };
  kernel::ReduceOp first = pass.front();
  if (dotOf(first, *rest.nest) != nullptr)
    return start(formulas);
  for (kernel::ReduceOp reduce : pass)
    formulas.hoist(reduce.getInput());
  // An inner dot needs the registers, so each of its tiles is reduced at once.
  if (kernel.innerDot() && !first.getInner())
    return start(formulas);

  // Each lane of the reduced axes accumulates by itself, and they meet once, at the end.
  const kernel::AxisSet walked =
      first.getInner() ? axisBit(*kernel.innerAxis()) : kernel.reducedAxes();
  Ranges ranges = formulas.ranges();
  const Dims dims = dimsOf(*rest.nest, kernel.axesOf(first) | walked);
  for (const int axis : dims)
    if ((walked & axisBit(axis)) != 0)
      ranges[axis].tileSize = loops.tileSizeFor(tileStep(*rest.nest, axes[axis]));
  Formulas wide = formulas.at(ranges, dims);
  Tiles totals = start(wide);
  for (auto [reduce, lanes] : llvm::zip_equal(pass, totals))
    lanes = wide.reduceTile(kernel::ReduceOp(reduce).getCombiner(), lanes, walked);
  return totals;
}

Tiles Stages::accumulate(Pass pass, Rest rest, const Formulas &formulas, const Tiles &totals) {
  kernel::ReduceOp first = pass.front();
  const kernel::Contraction *dot = dotOf(first, *rest.nest);
  const bool reducesEachTile = kernel.innerDot() && !first.getInner();
  if (rest.loops.empty()) {
    if (dot != nullptr)
      return {takesWords(*rest.nest) ? emitWordDot(formulas, totals.front())
                                     : emitDot(*dot, formulas, totals.front())};
    Tiles terms;
    for (kernel::ReduceOp reduce : pass) {
      if (!reducesEachTile) {
        terms.push_back(emitTerm(reduce, formulas));
        continue;
      }
      Formulas wide = formulas.at(formulas.ranges(),
                                  dimsOf(*rest.nest, kernel.outerAxes() | kernel.reducedAxes()));
      terms.push_back(
          wide.reduceTile(reduce.getCombiner(), emitTerm(reduce, wide), kernel.reducedAxes()));
    }
    return joinAll(pass, totals, terms);
  }
  Loop loop = rest.loops.front();
  // The edges of symbolic axes run seldom, and are most of the code.
  if (policy.peelEdges && llvm::any_of(formulas.ranges(), [](const Range &range) {
        return range.isMasked || range.isOneOfMany;
      }))
    loop.unroll = 1;
  const Edge edge = LoopEmitter::edgeOf(
      rest.loops, dot != nullptr || reducesEachTile ? Edge::Shrinks : Edge::KeepsSize);
  const bool startsAfresh =
      loop.buffer && !formulas.ranges()[axisOf(loop.axis)].isOneStepOf(loop.step);
  auto body = [&](const Ranges &ranges, const Tiles &sofar) -> Tiles {
    const Formulas inner = enter(rest, formulas.at(ranges, formulas.dims()));
    if (!startsAfresh)
      return accumulate(pass, rest.next(), inner, sofar);
    Tiles fresh;
    for (auto [reduce, total] : llvm::zip_equal(pass, totals))
      fresh.push_back(arith::ConstantOp::create(
          builder, DenseElementsAttr::get(cast<ShapedType>(total.getType()), identityOf(reduce))));
    return joinAll(pass, sofar, accumulate(pass, rest.next(), inner, fresh));
  };
  if (policy.peelEdges && dot != nullptr && kernel.contraction() && edge != Edge::NotLast &&
      loop.step == 1 && loop.unroll == 1)
    return loops.emit(loop, edge,
                      withoutPaddedTaps(builder, kernel, formulas.ranges(), axisOf(loop.axis)),
                      totals, body);
  return loops.emit(loop, edge, formulas.ranges(), totals, body);
}

/// Writes the results of `rest`. Each gets `before`, if that is set, and `sofar`, which starts
/// afresh in each loop that buffers. Gives `sofar` with all of these terms.
Value Stages::emitScan(Rest rest, const Formulas &formulas, Value before, Value sofar) {
  kernel::ScanOp scan = kernel.scan();
  const kernel::Combiner combiner = scan.getCombiner();
  const TypedAttr identity = kernel::identityOf(combiner, scan.getType());
  auto earlier = [&](Value part) { return before ? join(combiner, before, part) : part; };
  if (rest.loops.empty()) {
    Formulas here = formulas.at(formulas.ranges(), dimsOf(*rest.nest, kernel.writtenAxes()));
    Value scanned = here.padded(here.evaluate(scan.getInput()), identity);
    Value total = scanned;
    if (const auto *dim = llvm::find(here.dims(), kernel.outerCount()); dim != here.dims().end()) {
      auto op = ScanOp::create(builder, scanned.getType(), sofar.getType(), combiner, scanned,
                               dim - here.dims().begin());
      scanned = op.getResult();
      total = op.getTotal();
    }
    here.define(scan, join(combiner, here.broadcast(earlier(sofar), formulas.dims()), scanned));
    emitWrites(here);
    return join(combiner, sofar, total);
  }
  auto body = [&](const Ranges &ranges, const Tiles &carried) -> Tiles {
    Formulas inner = formulas.at(ranges, formulas.dims());
    const Value part = carried.front();
    if (!rest.loops.front().buffer)
      return {emitScan(rest.next(), inner, before, part)};
    return {join(combiner, part,
                 emitScan(rest.next(), inner, earlier(part), inner.constant(identity)))};
  };
  const Edge edge = LoopEmitter::edgeOf(rest.loops, Edge::Shrinks);
  return loops.emit(rest.loops.front(), edge, formulas.ranges(), {sofar}, body).front();
}

/// A reduction's input, with the identity past the end of each reduced axis.
Value Stages::emitTerm(kernel::ReduceOp reduce, Formulas formulas) {
  const TypedAttr identity = identityOf(reduce);
  prefetchFor(reduce, formulas);
  if (kept && reduce == kernel.reduces().back())
    formulas.store(formulas.evaluate(kept), formulas.arrayOf(kernel.write()));
  // Padding in the loads is free. It is enough for a plain read, and for a product of two.
  SmallVector<Value> reads{reduce.getInput()};
  if (const auto &dot = reduce.getInner() ? kernel.innerDot() : kernel.contraction())
    reads = {dot->lhsFactor, dot->rhsFactor};
  const bool loadsPad = llvm::all_of(reads, [&](Value value) {
    if (auto widening = value.getDefiningOp<arith::ExtFOp>())
      value = widening.getIn();
    auto read = value.getDefiningOp<kernel::ReadOp>();
    // e4m3 has no infinity to pad with.
    return read && read.isPlain() && !isa<Float8E4M3FNType>(read.getType()) &&
           (formulas.maskedReducedAxes() & ~kernel.axesOf(value)) == 0;
  });
  return loadsPad ? formulas.evaluate(reduce.getInput(), identity)
                  : formulas.padded(formulas.evaluate(reduce.getInput()), identity);
}

Value Stages::emitDot(kernel::Contraction dot, const Formulas &formulas, Value accumulator,
                      Value lhs) {
  auto isNarrow = [&](Value factor) {
    const Type type = kernel::beforeWidening(factor).getType();
    return (type.isF16() || type.isBF16()) && factor.getType().isF32() &&
           formulas.redirectionOf(factor.getDefiningOp()) == nullptr;
  };
  const bool takesNarrow = isNarrow(dot.lhsFactor) && isNarrow(dot.rhsFactor) &&
                           kernel::beforeWidening(dot.lhsFactor).getType() ==
                               kernel::beforeWidening(dot.rhsFactor).getType();
  // With the rows along the vectors, the tile is that of the transposed product.
  const bool isTransposed = vectorAxis == dot.row;
  auto operand = [&](Value factor, Dims dims) {
    if (isTransposed)
      std::swap(dims[0], dims[1]);
    if (const Array *array = formulas.redirectionOf(kernel::beforeWidening(factor).getDefiningOp());
        array != nullptr && array->lookahead)
      array->lookahead->fetch(builder, *array, formulas.ranges());
    return formulas.at(formulas.ranges(), dims)
        .factor(takesNarrow ? kernel::beforeWidening(factor) : factor);
  };
  prefetchRhs(dot, formulas);
  if (!lhs)
    lhs = operand(dot.lhsFactor, {dot.row, dot.depth});
  else if (takesNarrow)
    lhs = kernel::beforeWidening(lhs);
  Value rhs = operand(dot.rhsFactor, {dot.depth, dot.column});
  if (isTransposed)
    std::swap(lhs, rhs);
  const bool isTf32 = policy.allowTf32 && getElementTypeOrSelf(lhs).isF32();
  return DotOp::create(builder, lhs, rhs, accumulator, isTf32);
}

Value Stages::emitWordDot(const Formulas &formulas, Value accumulator) {
  kernel::Contraction dot = *kernel.contraction();
  WordForm form = *wordForm;
  if (vectorAxis == dot.row) {
    std::swap(dot.lhsFactor, dot.rhsFactor);
    std::swap(dot.row, dot.column);
    std::swap(form.lhs, form.rhs);
  }
  auto operand = [&](Value factor, const Dims &dims) {
    return wordsOf(builder, formulas.at(formulas.ranges(), dims), factor, dot.depth, form);
  };
  const Value lhs = operand(dot.lhsFactor, {dot.row, dot.depth});
  const Value rhs = operand(dot.rhsFactor, {dot.depth, dot.column});
  return WordDotOp::create(builder, lhs, rhs, accumulator, form.lhs, form.rhs);
}

} // namespace tw::tile
