// The tiler follows a completed schedule from the outside in.
//
// The loops on reduced axes that end a leaf carry an accumulator in registers. A reduced loop
// further out leaves sums unfinished, so they wait in memory: in the output if it has their type
// and no loop asks for a buffer, else in scratch. What follows the sums then runs in a loop nest of
// its own.
#include "tile/Tiling.h"

#include "tile/Completion.h"
#include "tile/Packing.h"

#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// What remains of a nest.
struct Rest {
  const Nest *nest;
  std::span<const Loop> loops;

  explicit Rest(const Nest &nest) : nest(&nest), loops(nest.loops) {}
  Rest next() const {
    Rest rest = *this;
    rest.loops = loops.subspan(1);
    return rest;
  }
  bool isLeaf() const { return nest->segments.empty(); }
  const Nest &firstLeaf() const {
    return isLeaf() ? *nest : Rest(nest->segments.front().nest).firstLeaf();
  }
  bool hasParallelLoop() const {
    return llvm::any_of(loops, [](const Loop &loop) { return loop.parallel; }) ||
           llvm::any_of(nest->segments, [](const Segment &segment) {
             return Rest(segment.nest).hasParallelLoop();
           });
  }
};

class Tiler {
public:
  Tiler(const kernel::Kernel &kernel, const Schedule &schedule, const TilingPolicy &policy,
        IndexBuilder &builder)
      : kernel(kernel), axes(kernel.axes()), policy(policy), builder(builder),
        loops(builder, kernel.space(), policy), vectorAxis(axisOf(schedule.vectorAxis)) {}

  Status run(const Nest &nest, ValueRange arguments) {
    walk(Rest(nest), Formulas(builder, kernel, arguments).at(loops.wholeRanges(), {}), nullptr);
    return status;
  }

private:
  int axisOf(const std::string &name) const { return *kernel.space().find(name); }
  bool isReduced(const std::string &name) const { return axes[axisOf(name)].isReduced; }
  Value written() const { return kernel.write().getValue(); }

  /// The dimensions of a leaf's tiles along `wanted`.
  Dims dimsOf(const Nest &leaf, kernel::AxisSet wanted) const {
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

  /// `sums` is where unfinished sums wait, once there are any.
  void walk(Rest rest, const Formulas &formulas, const Array *sums) {
    if (rest.isLeaf() &&
        llvm::all_of(rest.loops, [&](const Loop &loop) { return isReduced(loop.axis); }))
      return emitTile(rest, formulas, sums);

    const std::string &axis = rest.loops.empty() ? rest.nest->splitAxis : rest.loops.front().axis;
    const bool interrupts =
        isReduced(axis) && (rest.loops.empty() ||
                            !formulas.ranges()[axisOf(axis)].isOneStepOf(rest.loops.front().step));
    if (interrupts && sums == nullptr)
      return walkWithSumsInMemory(rest, formulas, false);
    if (rest.loops.empty())
      return walkSegments(*rest.nest, formulas, sums);

    const Loop &loop = rest.loops.front();
    const Edge last = isReduced(axis) ? Edge::KeepsSize : Edge::Shrinks;
    const Edge edge = rest.isLeaf() ? LoopEmitter::edgeOf(rest.loops, last) : Edge::NotLast;
    loops.emit(loop, edge, formulas.ranges(), {}, [&](const Ranges &ranges, Value) {
      const Formulas inner = enter(rest, formulas.at(ranges, {}));
      if (loop.buffer && !isReduced(axis) && sums == nullptr && !kernel.reduces().empty())
        walkWithSumsInMemory(rest.next(), inner, true);
      else
        walk(rest.next(), inner, sums);
      return Value();
    });
  }

  void walkSegments(const Nest &nest, const Formulas &formulas, const Array *sums) {
    const int axis = axisOf(nest.splitAxis);
    int64_t begin = 0;
    for (const Segment &segment : nest.segments) {
      Ranges ranges = formulas.ranges();
      ranges[axis] = loops.segmentOf(ranges[axis], begin, segment.end);
      begin = segment.end.value_or(0);
      walk(Rest(segment.nest), formulas.at(ranges, {}), sums);
    }
  }

  /// Starts an iteration of the first of `rest`'s loops.
  Formulas enter(Rest rest, Formulas formulas) {
    if (!policy.packs || !status)
      return formulas;
    for (const DotOperand operand : rest.loops.front().pack) {
      const kernel::Contraction &dot = *kernel.contraction();
      const Axis &own = axes[operand == DotOperand::Lhs ? dot.row : dot.column];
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

  /// Room for the sums of the current ranges, if they fit.
  std::optional<Array> scratchFor(const Ranges &ranges, Type type) {
    Array sums{.strides = Shape(axes.size() + 1)};
    SmallVector<int> order = llvm::to_vector(llvm::seq(kernel.outerCount()));
    std::ranges::stable_partition(order, [&](int axis) { return axis != vectorAxis; });
    SizeExpr elements = 1;
    for (const int axis : llvm::reverse(order)) {
      sums.strides[axis] = elements;
      elements = elements * ranges[axis].limit;
    }
    if ((elements * graph::storageBytes(type)).constant().value_or(INT64_MAX) >
        policy.maxScratchBytes)
      return std::nullopt;
    sums.buffer = builder.scratch(*elements.constant(), type);
    sums.origins = llvm::map_to_vector(ranges, [](const Range &range) { return range.start; });
    return sums;
  }

  void walkWithSumsInMemory(Rest rest, const Formulas &formulas, bool prefersScratch) {
    kernel::ReduceOp reduce = kernel.reduces().front();
    const bool fitsOutput = written().getType() == reduce.getType();
    std::optional<Array> scratch;
    if (prefersScratch || !fitsOutput)
      scratch = scratchFor(formulas.ranges(), reduce.getType());
    if (!scratch && !fitsOutput)
      return walkInSmallerBlocks(rest, formulas);
    const Array sums = scratch.value_or(formulas.arrayOf(kernel.write()));

    SizeExpr terms = 1;
    for (const Axis &axis : ArrayRef(axes).drop_front(kernel.outerCount()))
      terms = terms * builder.known(axis.size);
    builder.when(
        builder.compare(arith::CmpIPredicate::eq, builder.valueOf(terms), builder.valueOf(0)), [&] {
          forEachSum(rest, formulas, [&](Formulas &here) {
            here.store(here.constant(kernel::identityOf(reduce.getCombiner(), reduce.getType())),
                       sums);
          });
        });
    walk(rest, formulas, &sums);
    if (scratch || written() != reduce)
      forEachSum(rest, formulas, [&](Formulas &here) {
        here.define(reduce, here.load(sums, here.dims()));
        here.store(here.evaluate(written()), here.arrayOf(kernel.write()));
      });
  }

  /// Halves the longest outer range with one more loop. Each sum keeps its order.
  void walkInSmallerBlocks(Rest rest, const Formulas &formulas) {
    constexpr int64_t kBlockOfSymbolicAxis = 256;
    auto lengthOf = [&](int axis) {
      return formulas.ranges()[axis].limit.constant().value_or(INT64_MAX);
    };
    const int axis = *llvm::max_element(llvm::to_vector(llvm::seq(kernel.outerCount())),
                                        [&](int a, int b) { return lengthOf(a) < lengthOf(b); });
    const int64_t step =
        lengthOf(axis) == INT64_MAX ? kBlockOfSymbolicAxis : llvm::PowerOf2Ceil(lengthOf(axis)) / 2;
    loops.emit({axes[axis].name, step}, Edge::NotLast, formulas.ranges(), {},
               [&](const Ranges &ranges, Value) {
                 walkWithSumsInMemory(rest, formulas.at(ranges, {}), true);
                 return Value();
               });
  }

  /// Visits the sums that `rest` makes, each in the program that makes it.
  void forEachSum(Rest rest, const Formulas &formulas, llvm::function_ref<void(Formulas &)> body) {
    std::vector<Loop> nest;
    for (Rest ahead = rest; ahead.hasParallelLoop(); ahead = ahead.next())
      if (const Loop &loop = ahead.loops.front(); !isReduced(loop.axis))
        nest.push_back({loop.axis, loop.step, loop.parallel});
    Dims dims = dimsOf(rest.firstLeaf(), kernel.outerAxes());
    // Peeling copies the body for each edge, so a row at a time keeps a long epilogue's code small.
    if (policy.peelEdges && dims.size() > 1)
      dims = {dims.back()};
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      if (!llvm::is_contained(dims, axis))
        nest.push_back({axes[axis].name, 1});
    for (const int axis : dims)
      nest.push_back({axes[axis].name, tileStep(rest.firstLeaf(), axes[axis])});
    loops.emitAll(nest, formulas.ranges(), [&](const Ranges &ranges) {
      Formulas here = formulas.at(ranges, dims);
      body(here);
    });
  }

  /// Runs the stages on one tile of the outer axes. `rest` has only reduced loops.
  void emitTile(Rest rest, const Formulas &outer, const Array *sums) {
    Formulas formulas = outer.at(outer.ranges(), dimsOf(*rest.nest, kernel.outerAxes()));
    for (kernel::ReduceOp reduce : kernel.reduces()) {
      const Value total = emitReduction(reduce, rest, formulas);
      if (sums != nullptr)
        return addToSums(reduce, total, formulas, *sums);
      formulas.define(reduce, total);
    }
    formulas.hoist(written());
    const bool walksAgain = kernel.writtenAxes() != kernel.outerAxes();
    loops.emitAll(walksAgain ? rest.loops : std::span<const Loop>(), formulas.ranges(),
                  [&](const Ranges &ranges) {
                    Formulas here = formulas.at(ranges, dimsOf(*rest.nest, kernel.writtenAxes()));
                    here.store(here.evaluate(written()), here.arrayOf(kernel.write()));
                  });
  }

  void addToSums(kernel::ReduceOp reduce, Value part, Formulas &formulas, const Array &sums) {
    Value done = builder.valueOf(0);
    for (const Range &range : ArrayRef(formulas.ranges()).drop_front(kernel.outerCount()))
      done = builder.add(done, range.start);
    const Value isFirst = builder.compare(arith::CmpIPredicate::eq, done, builder.valueOf(0));
    auto joined = [&] { return join(reduce, formulas.load(sums, formulas.dims()), part); };
    formulas.store(builder.choose(isFirst, [&] { return part; }, joined), sums);
  }

  Value join(kernel::ReduceOp reduce, Value total, Value term) {
    const Value joined =
        kernel::combine(builder, builder.getLoc(), reduce.getCombiner(), total, term);
    if (auto sum = joined.getDefiningOp<arith::AddFOp>())
      sum.setFastmath(arith::FastMathFlags::contract);
    return joined;
  }

  Value emitReduction(kernel::ReduceOp reduce, Rest rest, Formulas &formulas) {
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

  Value accumulate(kernel::ReduceOp reduce, Rest rest, const Formulas &formulas, Value total) {
    const bool isDot = formsDot(*rest.nest, kernel, vectorAxis);
    if (rest.loops.empty())
      return isDot ? emitDot(formulas, total) : join(reduce, total, emitTerm(reduce, formulas));
    const Loop &loop = rest.loops.front();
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
  Value emitTerm(kernel::ReduceOp reduce, Formulas formulas) {
    const TypedAttr identity = kernel::identityOf(reduce.getCombiner(), reduce.getType());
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

  Value emitDot(Formulas formulas, Value accumulator) {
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

  const kernel::Kernel &kernel;
  const std::vector<Axis> &axes;
  const TilingPolicy &policy;
  IndexBuilder &builder;
  LoopEmitter loops;
  int vectorAxis;
  Status status;
};

void cleanUp(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([](scf::ForOp loop) { moveLoopInvariantCode(loop); });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  (void)runRegionDCE(rewriter, function->getRegions());
}

} // namespace

Result<func::FuncOp> tileKernel(const kernel::Kernel &kernel, const Schedule &schedule,
                                std::span<const Guard> guards, const TilingPolicy &policy,
                                StringRef name, ModuleOp into) {
  TW_CHECK(checkSchedule(schedule, kernel.space()));
  into.getContext()->loadDialect<TileDialect>();
  func::FuncOp source = kernel.function();
  auto function = func::FuncOp::create(source.getLoc(), name, source.getFunctionType());
  function.setAllArgAttrs(source.getAllArgAttrs());
  into.push_back(function);
  const auto arguments = llvm::to_vector_of<Value>(function.addEntryBlock()->getArguments());

  IndexBuilder builder(function, guards);
  const Schedule completed = completeSchedule(schedule, kernel, policy);
  if (Status status = Tiler(kernel, completed, policy, builder).run(completed.nest, arguments);
      !status) {
    status.error().message =
        fmt::format("in the schedule of {}: {}", kernel.space().kernel, status.error().message);
    return Failure(status.error());
  }
  func::ReturnOp::create(builder);
  cleanUp(function);
  return function;
}

} // namespace tw::tile
