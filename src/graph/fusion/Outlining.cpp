#include "graph/fusion/Outlining.h"

#include "graph/Dependencies.h"
#include "graph/Diagnostics.h"
#include "graph/fusion/AxisOrder.h"
#include "graph/fusion/Grouping.h"
#include "graph/fusion/Rounding.h"
#include "graph/fusion/ScalarOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace tw::graph {
namespace {

Type bufferTypeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get({ShapedType::kDynamic}, storageTypeOf(tensor.getElementType()))
                : type;
}

/// The host function, which makes each buffer when a kernel first needs it.
class Host {
public:
  Host(const Program &program, const FusionPlan &plan, ModuleOp module)
      : plan(plan), builder(program.function().getLoc(), module.getContext()),
        argumentCount(program.function().getNumArguments()) {
    const FunctionType type = program.function().getFunctionType();
    auto types = llvm::map_to_vector(llvm::concat<const Type>(type.getInputs(), type.getResults()),
                                     bufferTypeOf);
    builder.setInsertionPointToEnd(module.getBody());
    function = func::FuncOp::create(builder, kHostFunction, builder.getFunctionType(types, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    builder.setInsertionPoint(func::ReturnOp::create(builder));
  }

  Value argument(unsigned index) { return function.getArgument(index); }

  Value bufferOf(const Placement &placement) {
    using enum Placement::Kind;
    if (placement.kind == Argument || placement.kind == Result)
      return argument(placement.index + (placement.kind == Result ? argumentCount : 0));
    Value &buffer = buffers[{placement.kind, placement.index}];
    if (buffer)
      return buffer;
    if (placement.kind == Constant) {
      const ElementsAttr data = plan.constants[placement.index];
      return buffer = kernel::ConstantOp::create(builder, bufferTypeOf(data.getType()), data);
    }
    const RankedTensorType type = plan.temporaries[placement.index];
    return buffer = kernel::TemporaryOp::create(builder, bufferTypeOf(type),
                                                SizesAttr::get(type.getContext(), shapeOf(type)));
  }

  void call(func::FuncOp kernel, ValueRange operands) {
    func::CallOp::create(builder, kernel.getLoc(), kernel, operands);
  }

private:
  const FusionPlan &plan;
  ImplicitLocOpBuilder builder;
  func::FuncOp function;
  unsigned argumentCount;
  std::map<std::pair<Placement::Kind, int>, Value> buffers;
};

/// Turns one group's sites into the scalar formulas of a kernel.
class KernelWriter {
public:
  KernelWriter(const FusionPlan &plan, const Group &group, Host &host, ModuleOp module)
      : plan(plan), group(group), host(host), builder(group.root.getLoc(), module.getContext()) {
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

  void finish(int number) {
    const Value value = beforeStore(builder, elementOf(group.root, group.rootIndices),
                                    getElementTypeOrSelf(group.root));
    kernel::WriteOp::create(builder, value, bufferFor(group.destination),
                            at(offsetOf(group.rootIndices, group.destination.strides)));
    func::ReturnOp::create(builder);
    IRRewriter rewriter(builder);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
      if (isOpTriviallyDead(&op))
        op.erase();

    orderAxes(function, group.axisSizes, group.reducedAxes, group.hasContraction);
    const kernel::Kernel kernel(function);
    const char *kind = kernel.contraction()       ? "matmul"
                       : kernel.reduces().empty() ? "elementwise"
                                                  : "reduce";
    function.setName(fmt::format("{}_{}", kind, number));
    relaxRounding(kernel);
    host.call(function, operands.getArrayRef());
  }

private:
  SizesAttr at(const SizeExpr &index) {
    return SizesAttr::get(builder.getContext(), coefficientsOf(index, group.axisSizes.size()));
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

  Value elementOf(Value tensor, const Indices &indices) {
    Value &element = elements[tensor][indices];
    if (!element) {
      const Placement &placement = plan.placements.at(tensor);
      const Type type = getElementTypeOrSelf(tensor);
      const Value stored = kernel::ReadOp::create(builder, bufferFor(placement),
                                                  at(offsetOf(indices, placement.strides)));
      element = afterLoad(builder, stored, type);
    }
    return element;
  }

  /// A scalar of the graph: one that a body has defined, or one from outside the bodies.
  Result<Value> scalarOf(Value scalar) {
    if (const Value known = scalars.lookupOrNull(scalar))
      return known;
    if (auto argument = dyn_cast<BlockArgument>(scalar))
      return parameterFor(host.argument(argument.getArgNumber()));
    if (auto size = scalar.getDefiningOp<SizeOp>())
      return kernel::IndexOp::create(builder, builder.getI64Type(), at(size.getExpr())).getResult();
    auto isGiven = [&](Value operand) {
      return scalars.contains(operand) || operand.getDefiningOp<SizeOp>();
    };
    for (Operation *op : opsBehind(scalar, isGiven))
      TW_CHECK(emit(op));
    return scalars.lookup(scalar);
  }

  Status emit(Operation *op) {
    SmallVector<Value> inputs;
    for (const Value operand : op->getOperands()) {
      TW_TRY(inputs.emplace_back(), scalarOf(operand));
    }
    builder.setLoc(op->getLoc());
    TW_TRY(const Value result, emitScalarOp(builder, op, inputs));
    scalars.map(op->getResult(0), result);
    return {};
  }

  Result<Value> compute(Operation *op, const Site &site) {
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      return elementOf(originOf(reshape), site.operands.front());
    if (auto fill = dyn_cast<linalg::FillOp>(op))
      return scalarOf(fill.value());
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return computeGeneric(generic, site);
    const Type type = computeTypeOf(getElementTypeOrSelf(op->getResult(0)));
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type)).getResult();
  }

  Result<Value> computeGeneric(linalg::GenericOp op, const Site &site) {
    for (OpOperand &operand : op->getOpOperands()) {
      if (!op.payloadUsesValueFromOperand(&operand))
        continue;
      TW_TRY(const Value element,
             isa<TensorType>(operand.get().getType())
                 ? elementOf(operand.get(), site.operands[operand.getOperandNumber()])
                 : scalarOf(operand.get()));
      scalars.map(op.getMatchingBlockArgument(&operand), element);
    }
    const Value yielded = op.getBody()->getTerminator()->getOperand(0);
    for (Operation &scalar : op.getBody()->without_terminator()) {
      if (auto index = dyn_cast<linalg::IndexOp>(scalar))
        scalars.map(index.getResult(), kernel::IndexOp::create(builder, builder.getI64Type(),
                                                               at(site.loops[index.getDim()]))
                                           .getResult());
      else if (!site.reduces || &scalar != yielded.getDefiningOp())
        TW_CHECK(emit(&scalar));
    }
    return site.reduces ? reduce(yielded.getDefiningOp(), op.getRegionOutputArgs().front())
                        : scalarOf(yielded);
  }

  Result<Value> reduce(Operation *join, Value total) {
    const auto combiner = join != nullptr ? kernel::combinerOf(join) : std::nullopt;
    if (!combiner || !total.hasOneUse() || *total.user_begin() != join)
      return fail(ErrorKind::Unsupported,
                  "a reduction must end by joining its output with one other value, through a sum, "
                  "product, maximum, minimum, and, or, or xor");
    TW_TRY(const Value term, scalarOf(join->getOperand(join->getOperand(0) == total ? 1 : 0)));
    const Value reduced = emitReduce(builder, *combiner, term);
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
  func::FuncOp function;
  SetVector<Value> operands;
  DenseMap<Value, std::map<Indices, Value>> elements;
  IRMapping scalars;
};

} // namespace

Result<OwningOpRef<ModuleOp>> outlineKernels(const Program &program) {
  TW_TRY(const FusionPlan plan, planFusion(program));
  std::vector<std::vector<std::pair<Operation *, const Site *>>> members(plan.groups.size());
  for (Operation &op : program.function().front())
    if (auto sites = plan.sites.find(&op); sites != plan.sites.end())
      for (const Site &site : sites->second)
        members[site.group].emplace_back(&op, &site);

  OwningOpRef<ModuleOp> module = ModuleOp::create(program.function().getLoc());
  Host host(program, plan, *module);
  int number = 0;
  for (size_t index = plan.groups.size(); index-- > 0;) {
    const Group &group = plan.groups[index];
    if (elementCount(shapeOf(group.root.getType())) == 0)
      continue;
    KernelWriter writer(plan, group, host, *module);
    for (auto [op, site] : members[index])
      TW_CHECK(writer.add(op, *site));
    writer.finish(number++);
  }
  return module;
}

} // namespace tw::graph
