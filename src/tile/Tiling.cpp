// The tiler follows a completed schedule from the outside in.
//
// The loops on reduced axes that end a leaf carry an accumulator in registers. A reduced loop
// further out leaves sums unfinished, so they wait in memory: in the output if it has their type
// and no loop asks for a buffer, else in scratch. What follows the sums then runs in a loop nest of
// its own.
#include "tile/Tiling.h"

#include "graph/SplitReduction.h"
#include "tile/Completion.h"
#include "tile/OnlineStages.h"
#include "tile/Stages.h"

#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::tile {
namespace {

class Tiler {
public:
  Tiler(const kernel::Kernel &kernel, const Schedule &schedule, const TilingPolicy &policy,
        IndexBuilder &builder)
      : kernel(kernel), axes(kernel.axes()), policy(policy), builder(builder),
        loops(builder, kernel.space(), policy), vectorAxis(axisOf(schedule.vectorAxis)),
        stages(kernel, vectorAxis, policy, builder, loops) {}

  Status run(const Nest &nest, ValueRange arguments) {
    walk(Rest(nest), Formulas(builder, kernel, arguments).at(loops.wholeRanges(), {}), nullptr);
    return stages.status;
  }

private:
  int axisOf(const std::string &name) const { return *kernel.space().find(name); }
  bool isReduced(const std::string &name) const { return axes[axisOf(name)].isReduced; }
  Value written() const { return kernel.write().getValue(); }

  /// The axis along which a dot's tile has its rows of registers, or -1.
  int tallAxis() const {
    const std::optional<kernel::Contraction> &dot = kernel.contraction();
    return !dot ? -1 : vectorAxis == dot->row ? dot->column : dot->row;
  }

  /// `sums` is where unfinished sums wait, once there are any.
  void walk(Rest rest, const Formulas &formulas, const UnfinishedSums *sums) {
    if (kernel.online() && isReduced(rest.loops.front().axis) && !rest.loops.front().parallel)
      return emitOnlineTile(stages, rest, formulas);
    if (rest.isLeaf() && !rest.hasParallelLoop() &&
        llvm::all_of(rest.loops, [&](const Loop &loop) { return isReduced(loop.axis); }))
      return stages.emitTile(rest, formulas, sums);

    const std::string &axis = rest.loops.empty() ? rest.nest->splitAxis : rest.loops.front().axis;
    const bool interrupts =
        isReduced(axis) &&
        (rest.loops.empty() ||
         (!rest.loops.front().parallel &&
          !formulas.ranges()[axisOf(axis)].isOneStepOf(rest.loops.front().step)));
    if (interrupts && sums == nullptr)
      return walkWithSumsInMemory(rest, formulas, false);
    if (rest.loops.empty())
      return walkSegments(*rest.nest, formulas, sums);

    const Loop &loop = rest.loops.front();
    const Edge last = isReduced(axis)              ? Edge::KeepsSize
                      : axisOf(axis) == tallAxis() ? Edge::Fits
                                                   : Edge::Shrinks;
    const Edge edge = rest.isLeaf() ? LoopEmitter::edgeOf(rest.loops, last) : Edge::NotLast;
    loops.emit(loop, edge, formulas.ranges(), {}, [&](const Ranges &ranges, const Tiles &) {
      Formulas inner = stages.enter(rest, formulas.at(ranges, {}));
      if (loop.parallel && isReduced(axis))
        selectPart(loop, inner);
      if (loop.buffer && !isReduced(axis) && sums == nullptr && !kernel.reduces().empty() &&
          !kernel.online())
        walkWithSumsInMemory(rest.next(), inner, true);
      else
        walk(rest.next(), inner, sums);
      return Tiles();
    });
  }

  /// Each iteration of a split reduction writes a part of its own.
  void selectPart(const Loop &loop, Formulas &formulas) {
    auto stride = kernel.function()->getAttrOfType<graph::SizesAttr>(kernel::kPartStrideAttr);
    const Range &range = formulas.ranges()[axisOf(loop.axis)];
    const Value part =
        range.share ? range.share
                    : builder.createOrFold<arith::DivUIOp>(range.start, builder.valueOf(loop.step));
    for (const kernel::WriteOp write : kernel.writes()) {
      Array parts = formulas.arrayOf(write);
      parts.shift = builder.mul(part, builder.valueOf(stride.getSizes().front()));
      formulas.redirect(write, parts);
    }
  }

  void walkSegments(const Nest &nest, const Formulas &formulas, const UnfinishedSums *sums) {
    const int axis = axisOf(nest.splitAxis);
    int64_t begin = 0;
    for (const Segment &segment : nest.segments) {
      Ranges ranges = formulas.ranges();
      ranges[axis] = loops.segmentOf(ranges[axis], begin, segment.end);
      begin = segment.end.value_or(0);
      walk(Rest(segment.nest), formulas.at(ranges, {}), sums);
    }
  }

  /// Room for each reduction's sums of the current ranges, or none if they do not fit.
  SmallVector<Array, 1> scratchFor(const Ranges &ranges, Type type) {
    Array sums{.strides = Shape(axes.size() + 1), .origins = startsOf(ranges)};
    SmallVector<int> order = llvm::to_vector(llvm::seq(kernel.outerCount()));
    std::ranges::stable_partition(order, [&](int axis) { return axis != vectorAxis; });
    SizeExpr elements = 1;
    for (const int axis : llvm::reverse(order)) {
      sums.strides[axis] = elements;
      elements = elements * ranges[axis].limit;
    }
    const int64_t count = std::ssize(kernel.reduces());
    if ((elements * count * graph::storageBytes(type)).constant().value_or(INT64_MAX) >
        policy.maxScratchBytes)
      return {};
    SmallVector<Array, 1> arrays(count, sums);
    for (Array &array : arrays)
      array.buffer = builder.scratch(*elements.constant(), type);
    return arrays;
  }

  void walkWithSumsInMemory(Rest rest, const Formulas &formulas, bool prefersScratch) {
    kernel::ReduceOp first = kernel.reduces().front();
    const bool fitsOutput = written().getType() == first.getType() && kernel.reduces().size() == 1;
    UnfinishedSums sums{.start = stages.progressOf(formulas.ranges())};
    if (prefersScratch || !fitsOutput)
      sums.arrays = scratchFor(formulas.ranges(), first.getType());
    const bool isInOutput = sums.arrays.empty();
    if (isInOutput && !fitsOutput)
      return walkInSmallerBlocks(rest, formulas);
    if (isInOutput)
      sums.arrays = {formulas.arrayOf(kernel.write())};

    const Value terms = builder.valueOf(builder.known(kernel.sizeOf(kernel.reducedAxes())));
    builder.when(builder.compare(arith::CmpIPredicate::eq, terms, builder.valueOf(0)), [&] {
      forEachSum(rest, formulas, [&](Formulas &here) {
        for (auto [reduce, array] : llvm::zip_equal(kernel.reduces(), sums.arrays))
          here.store(here.constant(identityOf(reduce)), array);
      });
    });
    walk(rest, formulas, &sums);
    if (!isInOutput || written() != first)
      forEachSum(rest, formulas, [&](Formulas &here) {
        here.readUnpacked();
        for (auto [reduce, array] : llvm::zip_equal(kernel.reduces(), sums.arrays))
          here.define(kernel::ReduceOp(reduce), here.load(array, here.dims()));
        stages.emitWrites(here);
      });
  }

  /// The lengths of outer ranges whose sums fit in scratch. It halves the longest until they do.
  SmallVector<int64_t> blockThatFits(const Ranges &ranges) const {
    constexpr int64_t kBlockOfSymbolicAxis = 256;
    SmallVector<int64_t> block;
    for (const Range &range : ArrayRef(ranges).take_front(kernel.outerCount()))
      block.push_back(range.limit.constant().value_or(kBlockOfSymbolicAxis));
    const auto bytes = static_cast<double>(
        std::ssize(kernel.reduces()) *
        graph::storageBytes(kernel::ReduceOp(kernel.reduces().front()).getType()));
    while (llvm::product_of(block, bytes) > static_cast<double>(policy.maxScratchBytes)) {
      int64_t &longest = *llvm::max_element(block);
      longest = static_cast<int64_t>(llvm::PowerOf2Ceil(longest) / 2);
    }
    return block;
  }

  /// Cuts one outer range with one more loop. Each sum keeps its order.
  void walkInSmallerBlocks(Rest rest, const Formulas &formulas) {
    const SmallVector<int64_t> block = blockThatFits(formulas.ranges());
    const int axis = *llvm::find_if(llvm::seq(kernel.outerCount()), [&](int outer) {
      return formulas.ranges()[outer].limit != block[outer];
    });
    loops.emit({axes[axis].name, block[axis]}, Edge::NotLast, formulas.ranges(), {},
               [&](const Ranges &ranges, const Tiles &) {
                 walkWithSumsInMemory(rest, formulas.at(ranges, {}), true);
                 return Tiles();
               });
  }

  /// Visits the sums that `rest` makes, each in the program that makes it.
  void forEachSum(Rest rest, const Formulas &formulas, llvm::function_ref<void(Formulas &)> body) {
    std::vector<Loop> nest;
    for (Rest ahead = rest; ahead.hasParallelLoop(); ahead = ahead.next())
      if (const Loop &loop = ahead.loops.front(); !isReduced(loop.axis))
        nest.push_back({.axis = loop.axis,
                        .step = loop.step,
                        .parallel = loop.parallel,
                        .shares = loop.shares,
                        .unit = loop.unit});
    Dims dims = stages.dimsOf(rest.firstLeaf(), kernel.outerAxes());
    // Peeling copies the body for each edge, so a row at a time keeps a long epilogue's code small.
    if (policy.peelEdges && dims.size() > 1)
      dims = {dims.back()};
    for (int axis = 0; axis < kernel.outerCount(); ++axis)
      if (!llvm::is_contained(dims, axis))
        nest.push_back({axes[axis].name, 1});
    for (const int axis : dims) {
      // A row of a dot's tile has too few vectors to hide the latency of such an epilogue.
      const int64_t step = tileStep(rest.firstLeaf(), axes[axis]);
      const bool isShort =
          policy.peelEdges && kernel.contraction() && 16 * step <= policy.maxTileElements;
      nest.push_back({axes[axis].name, isShort ? 2 * step : step});
    }
    loops.emitAll(nest, formulas.ranges(), [&](const Ranges &ranges) {
      Formulas here = formulas.at(ranges, dims);
      body(here);
    });
  }

  const kernel::Kernel &kernel;
  const std::vector<Axis> &axes;
  const TilingPolicy &policy;
  IndexBuilder &builder;
  LoopEmitter loops;
  int vectorAxis;
  Stages stages;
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
