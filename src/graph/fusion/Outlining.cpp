#include "graph/fusion/Outlining.h"

#include "graph/Dependencies.h"
#include "graph/Diagnostics.h"
#include "graph/fusion/AxisOrder.h"
#include "graph/fusion/Chains.h"
#include "graph/fusion/Host.h"
#include "graph/fusion/IndexFormulas.h"
#include "graph/fusion/NarrowSums.h"
#include "graph/fusion/Ops.h"
#include "graph/fusion/Producers.h"
#include "graph/fusion/Rounding.h"
#include "graph/fusion/ScalarOps.h"
#include "graph/fusion/Softmax.h"
#include "graph/fusion/SortKeys.h"
#include "graph/fusion/Variance.h"
#include "graph/fusion/Vetoes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// Turns one group's sites into the scalar formulas of a kernel.
class KernelWriter {
public:
  KernelWriter(const FusionPlan &plan, const Group &group, Host &host, ModuleOp module)
      : plan(plan), group(group), host(host), builder(group.root.getLoc(), module.getContext()),
        indices(builder, group.axisSizes) {
    builder.setInsertionPointToEnd(module.getBody());
    function = func::FuncOp::create(builder, "kernel", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
  }

  /// Sites must come in the graph's order.
  Status add(Operation *op, const Site &site) {
    builder.setLoc(op->getLoc());
    Result<Value> value = compute(op, site);
    if (!value)
      return Failure(value.error()).at(sourceLocationOf(builder.getLoc()));
    elements[op->getResult(0)][site.result] = *value;
    return {};
  }

  /// Gives the kernels to call, in order. All take `arguments()`.
  SmallVector<func::FuncOp> finish(int64_t cores) {
    writeRoot();
    func::ReturnOp::create(builder);
    IRRewriter rewriter(builder);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
      if (isOpTriviallyDead(&op))
        op.erase();
    if (group.softmaxDot != nullptr || group.innerDot != nullptr)
      formOnline(function);
    else
      markSoftmaxes(function);
    if (group.hasFusedProducer)
      function->setAttr(kernel::kFusedAttr, builder.getUnitAttr());
    if (group.scheduled != nullptr)
      function->setAttr(kernel::kScheduleAttr, group.scheduled->getAttr(kernel::kScheduleAttr));
    if (group.destination.kind == Placement::Kind::Fault)
      function->setAttr(kAuxiliaryAttr, builder.getUnitAttr());
    orderAxes(function, group);

    const kernel::Kernel kernel(function);
    if (passesPay(kernel, cores) || !isVariance(kernel))
      return {function};
    operands.insert(host.temporary(tensorType({kernel.sizeOf(kernel.outerAxes())},
                                              kernel::ReduceOp(kernel.reduces()[0]).getType())));
    builder.setInsertionPoint(function);
    const func::FuncOp sample = centerOnSample(kernel);
    builder.insert(sample)->setAttr(kAuxiliaryAttr, builder.getUnitAttr());
    return {sample, function};
  }

  ArrayRef<Value> arguments() const { return operands.getArrayRef(); }

private:
  void writeRoot() {
    Value value = elementOf(group.root, group.rootIndices);
    const Value buffer = bufferFor(group.destination);
    const SizesAttr at = indices.at(group.destination.offsetOf(group.rootIndices));
    if (group.destination.kind == Placement::Kind::Fault) {
      value = arith::ExtUIOp::create(builder, builder.getI32Type(), value);
      value = arith::OrIOp::create(builder, value, kernel::ReadOp::create(builder, buffer, at));
    } else {
      value = beforeStore(builder, value, getElementTypeOrSelf(group.root));
    }
    kernel::WriteOp::create(builder, value, buffer, at);
  }

  BlockArgument parameterFor(Value operand) {
    if (operands.insert(operand))
      (void)function.insertArgument(operands.size() - 1, operand.getType(), {}, operand.getLoc());
    return function.getArgument(llvm::find(operands, operand) - operands.begin());
  }

  Value bufferFor(const Placement &placement) {
    const BlockArgument buffer = parameterFor(host.bufferOf(placement));
    function.setArgAttr(buffer.getArgNumber(), kernel::kAlignmentAttr,
                        builder.getI64IntegerAttr(placement.alignment));
    return buffer;
  }

  Value elementOf(Value tensor, const Indices &place) {
    Value &element = elements[tensor][place];
    if (!element) {
      const Placement &placement = *plan.placements.find(tensor);
      const Value stored = kernel::ReadOp::create(builder, bufferFor(placement),
                                                  indices.at(placement.offsetOf(place)));
      element = afterLoad(builder, stored, getElementTypeOrSelf(tensor));
    }
    return element;
  }

  /// The element of `op`'s first operand at `place`, or `padding` if that is out of range.
  Value readIfInRange(Operation *op, ValueRange place, TypedAttr padding) {
    const Placement &source = plan.sources.at(op);
    const auto type = cast<TensorType>(op->getOperand(0).getType());
    Indices linear;
    Value shift;
    SmallVector<Value> conditions;
    for (auto [value, size, stride] : llvm::zip_equal(place, shapeOf(type), source.strides)) {
      const std::optional<SizeExpr> index = indices.indexOf(value);
      linear.push_back(index.value_or(0));
      if (index) {
        if (const Value check = indices.rangeCheck(*index, size))
          conditions.push_back(check);
        continue;
      }
      conditions.push_back(
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, value, indices.valueOf(size)));
      const Value part =
          stride == 1 ? value : arith::MulIOp::create(builder, value, indices.valueOf(stride));
      shift = shift ? arith::AddIOp::create(builder, shift, part) : part;
    }
    const Type stored = storageTypeOf(type.getElementType());
    if (auto integer = dyn_cast_if_present<IntegerAttr>(padding))
      padding = IntegerAttr::get(stored, integer.getValue().zext(stored.getIntOrFloatBitWidth()));
    const Value read = kernel::ReadOp::create(builder, stored, bufferFor(source),
                                              indices.at(source.offsetOf(linear)), shift,
                                              conditions, conditions.empty() ? nullptr : padding);
    return afterLoad(builder, read, type.getElementType());
  }

  /// A scalar of the graph: one that a body has defined, or one from outside the bodies.
  Result<Value> scalarOf(Value scalar) {
    if (const Value known = scalars.lookupOrNull(scalar))
      return known;
    if (auto argument = dyn_cast<BlockArgument>(scalar))
      return parameterFor(host.argument(argument.getArgNumber()));
    if (auto size = scalar.getDefiningOp<SizeOp>())
      return indices.valueOf(size.getExpr());
    auto isGiven = [&](Value operand) {
      return scalars.contains(operand) || operand.getDefiningOp<SizeOp>() ||
             isa<TensorType>(operand.getType());
    };
    for (Operation *op : opsBehind(scalar, isGiven))
      TW_CHECK(emit(op));
    return scalars.lookup(scalar);
  }

  Status emit(Operation *op) {
    const bool isGather = isa<tensor::ExtractOp>(op);
    SmallVector<Value> inputs;
    for (const Value operand : op->getOperands().drop_front(isGather ? 1 : 0)) {
      TW_TRY(inputs.emplace_back(), scalarOf(operand));
    }
    builder.setLoc(op->getLoc());
    Value result = isGather ? readIfInRange(op, inputs, {}) : indices.fold(op, inputs);
    if (!result) {
      TW_TRY(result, emitScalarOp(builder, op, inputs));
    }
    scalars.map(op->getResult(0), result);
    return {};
  }

  Result<Value> compute(Operation *op, const Site &site) {
    if (auto reshape = dyn_cast<ReshapeOp>(op);
        reshape && elementCount(shapeOf(reshape.getType())) != 0)
      return elementOf(originOf(reshape), site.operands.front());
    if (auto slice = dyn_cast<SliceOp>(op))
      return computeSlice(slice, site.operands.front());
    if (auto scan = dyn_cast<ScanOp>(op)) {
      const Value term = elementOf(scan.getSource(), site.result);
      if (site.walks == Site::Walk::Nothing)
        return term;
      return kernel::ScanOp::create(builder, *kernel::symbolizeCombiner(scan.getCombiner()), term)
          .getResult();
    }
    if (auto sort = dyn_cast<indirect::SortRowsOp>(op))
      return computeSort(sort, site.result);
    if (auto scatter = dyn_cast<indirect::ScatterOp>(op))
      return computeScatter(scatter, site.result);
    if (auto fill = dyn_cast<linalg::FillOp>(op))
      return scalarOf(fill.value());
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return computeGeneric(generic, site);
    const Type type = computeTypeOf(getElementTypeOrSelf(op->getResult(0)));
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type)).getResult();
  }

  Value computeSort(indirect::SortRowsOp op, const Indices &place) {
    const bool isLong = shapeOf(op.getType()).back().constant() > INT32_MAX;
    const Type type = op.getGivesPositions() ? op.getType().getElementType()
                                             : builder.getIntegerType(isLong ? 64 : 32);
    const Value position = kernel::IndexOp::create(builder, type, indices.at(place.back()));
    return sortElements(builder, op, elementOf(op.getKeys(), place), position);
  }

  Value computeScatter(indirect::ScatterOp op, const Indices &place) {
    const Value index = elementOf(op.getIndices(), place);
    const Value isInRange =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, index,
                              indices.valueOf(shapeOf(op.getType())[op.getDim()]));
    return indirect::SendOp::create(builder, elementOf(op.getUpdates(), place), index, isInRange,
                                    op.getCombinerAttr());
  }

  Value computeSlice(SliceOp slice, const Indices &before) {
    if (!slice.getPadding())
      return elementOf(slice.getSource(), before);
    auto place =
        llvm::map_to_vector(before, [&](const SizeExpr &index) { return indices.valueOf(index); });
    return readIfInRange(slice, place, *slice.getPadding());
  }

  /// A dot's factor that is computed has its narrow type again, which matrix instructions need.
  Value asFactor(Value element, Type type) {
    if (!isa<FloatType>(type) || kernel::beforeWidening(element).getType() == type ||
        kernel::beforeWidening(element).getDefiningOp<kernel::ReadOp>())
      return element;
    return afterLoad(builder, beforeStore(builder, element, type), type);
  }

  Result<Value> computeGeneric(linalg::GenericOp op, const Site &site) {
    const bool reduces = site.walks != Site::Walk::Nothing;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!op.payloadUsesValueFromOperand(&operand))
        continue;
      TW_TRY(const Value element,
             isa<TensorType>(operand.get().getType())
                 ? elementOf(operand.get(), site.operands[operand.getOperandNumber()])
                 : scalarOf(operand.get()));
      const BlockArgument argument = op.getMatchingBlockArgument(&operand);
      const bool isFactor = isContraction(op) && op.isDpsInput(&operand);
      scalars.map(argument, isFactor ? asFactor(element, argument.getType()) : element);
    }
    const Value yielded = op.getBody()->getTerminator()->getOperand(0);
    for (Operation &scalar : op.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(scalar))
        scalars.map(index.getResult(), indices.valueOf(site.loops[index.getDim()]));
      else if (!reduces || &scalar != yielded.getDefiningOp())
        TW_CHECK(emit(&scalar));
    }
    return reduces ? reduce(yielded.getDefiningOp(), op.getRegionOutputArgs().front(), site)
                   : scalarOf(yielded);
  }

  Result<Value> reduce(Operation *join, Value total, const Site &site) {
    const auto combiner = join != nullptr ? kernel::combinerOf(join) : std::nullopt;
    if (!combiner || !total.hasOneUse() || *total.user_begin() != join)
      return fail(ErrorKind::Unsupported,
                  "a reduction must end by joining its output with one other value, through a sum, "
                  "product, maximum, minimum, and, or, or xor");
    TW_TRY(const Value term, scalarOf(join->getOperand(join->getOperand(0) == total ? 1 : 0)));
    const Value reduced = emitReduce(builder, *combiner, term, site.walks == Site::Walk::InnerAxis);
    const Value initial = scalars.lookup(total);
    if (Attribute constant; matchPattern(initial, m_Constant(&constant)) &&
                            constant == kernel::identityOf(*combiner, term.getType()))
      return reduced;
    return kernel::combine(builder, builder.getLoc(), *combiner, initial, reduced);
  }

  const FusionPlan &plan;
  const Group &group;
  Host &host;
  ImplicitLocOpBuilder builder;
  IndexFormulas indices;
  func::FuncOp function;
  SetVector<Value> operands;
  DenseMap<Value, std::map<Indices, Value>> elements;
  IRMapping scalars;
};

const char *kindOf(const kernel::Kernel &kernel) {
  if (kernel.contraction())
    return "matmul";
  if (kernel.online() && kernel.online()->values)
    return "attention";
  if (kernel.scan())
    return "scan";
  if (Operation *op = indirect::findIn(kernel.function()))
    return isa<indirect::SortOp>(op) ? "sort" : "scatter";
  return kernel.reduces().empty() ? "elementwise" : "reduce";
}

/// What one attempt at outlining leaves for the next.
struct Lessons {
  Vetoes vetoes;
  FusedOperands fused;
  /// The root of each kernel's group, by the kernel's number.
  std::map<size_t, Value> roots;
  /// The first number that each root had before a schedule fused some kernels away. It keeps that.
  DenseMap<Value, size_t> numbers;
};

/// The module is of no use if this adds to the vetoes.
Result<OwningOpRef<ModuleOp>> tryOutlining(const Program &program, int64_t cores,
                                           Lessons &lessons) {
  TW_TRY(const FusionPlan plan, planFusion(program, lessons.vetoes, lessons.fused));
  std::vector<std::vector<std::pair<Operation *, const Site *>>> members(plan.groups.size());
  for (Operation &op : program.function().front())
    if (auto sites = plan.sites.find(&op); sites != plan.sites.end())
      for (const Site &site : sites->second)
        members[site.group].emplace_back(&op, &site);

  OwningOpRef<ModuleOp> module = ModuleOp::create(program.function().getLoc());
  Host host(program, plan.placements, *module);
  lessons.roots.clear();
  size_t number = 0;
  for (size_t index = plan.groups.size(); index-- > 0;) {
    const Group &group = plan.groups[index];
    if (elementCount(shapeOf(group.root.getType())) == 0)
      continue;
    number = std::max(number, lessons.numbers.lookup(group.root));
    KernelWriter writer(plan, group, host, *module);
    for (auto [op, site] : members[index])
      TW_CHECK(writer.add(op, *site));
    for (func::FuncOp function : writer.finish(cores)) {
      const kernel::Kernel kernel(function);
      function.setName(fmt::format("{}_{}", kindOf(kernel), number));
      lessons.roots[number++] = group.root;
      host.call(function, writer.arguments());
      vetoFailedTrials(group, kernel, cores, lessons.vetoes);
      relaxRounding(kernel);
      widenNarrowSums(kernel::Kernel(function));
    }
  }
  return module;
}

Result<OwningOpRef<ModuleOp>> outline(const Program &program, int64_t cores, Lessons &lessons) {
  for (;;) {
    const size_t known = lessons.vetoes.size();
    Result<OwningOpRef<ModuleOp>> module = tryOutlining(program, cores, lessons);
    if (!module || lessons.vetoes.size() == known)
      return module;
  }
}

} // namespace

Result<OwningOpRef<ModuleOp>> outlineKernels(const Program &program, int64_t cores,
                                             const ScheduleSet &schedules) {
  shortenChains(program.function());
  Lessons lessons;
  TW_TRY(OwningOpRef<ModuleOp> module, outline(program, cores, lessons));
  for (const auto &[number, operands] : fusionsAskedFor(*module, schedules))
    lessons.fused[lessons.roots[number]] = operands;
  if (lessons.fused.empty())
    return module;
  for (const auto &[number, root] : lessons.roots)
    lessons.numbers.try_emplace(root, number);
  TW_TRY(module, outline(program, cores, lessons));
  TW_CHECK(checkFusions(*module, schedules));
  return module;
}

} // namespace tw::graph
