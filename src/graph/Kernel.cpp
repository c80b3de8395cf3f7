#include "graph/Kernel.h"
#include "graph/Dependencies.h"
#include "graph/Indirect.h"
#include "graph/Online.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::kernel {

AxisSet axesOfAccess(graph::SizesAttr at) {
  AxisSet axes = 0;
  for (auto [axis, stride] : llvm::enumerate(ArrayRef(at.getSizes()).drop_back()))
    axes |= stride == 0 ? 0 : axisBit(axis);
  return axes;
}

Value beforeWidening(Value factor) {
  Operation *op = factor.getDefiningOp();
  return isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op) ? op->getOperand(0)
                                                                            : factor;
}

std::optional<Contraction> matchSumOfProducts(ReduceOp reduce) {
  Operation *product = reduce.getInput().getDefiningOp();
  if (reduce.getCombiner() != Combiner::Add ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  const Value lhs = product->getOperand(0);
  const Value rhs = product->getOperand(1);
  return Contraction{reduce, lhs, rhs, beforeWidening(lhs).getDefiningOp<ReadOp>(),
                     beforeWidening(rhs).getDefiningOp<ReadOp>()};
}

LogicalResult verifyKernel(func::FuncOp function) {
  auto names = function->getAttrOfType<ArrayAttr>(kAxesAttr);
  auto sizes = function->getAttrOfType<graph::SizesAttr>(kSizesAttr);
  auto outer = function->getAttrOfType<IntegerAttr>(kOuterAttr);
  if (!names || !sizes || !outer || names.empty() || names.size() >= 64 ||
      !llvm::all_of(names, llvm::IsaPred<StringAttr>) || sizes.getSizes().size() != names.size() ||
      outer.getValue().ugt(names.size()))
    return function.emitError("a kernel needs its axes' names and sizes, and how many are outer");
  if (!function.getBody().hasOneBlock() || function.getOps<WriteOp>().empty())
    return function.emitError("a kernel needs one block with a write");
  for (Operation &op : function.front().without_terminator()) {
    auto at = op.getAttrOfType<graph::SizesAttr>("at");
    if (at && at.getSizes().size() != names.size() + 1)
      return op.emitOpError("needs a stride for each axis, and an offset");
    const bool isFormula = op.getNumResults() == 1 && op.getResult(0).getType().isIntOrFloat() &&
                           (op.hasTrait<OpTrait::Elementwise>() || isa<arith::ConstantOp>(op));
    if (!isFormula && !isa<ReadOp, IndexOp, WithinOp, ReduceOp, ScanOp, WriteOp>(op))
      return op.emitOpError("cannot stand in a kernel");
  }
  const Kernel kernel(function);
  const bool isNested = kernel.innerAxis() || function->hasAttr(kOnlineAttr);
  if ((kernel.innerAxis() && !kernel.innerDot()) ||
      (function->hasAttr(kOnlineAttr) && !kernel.online()) ||
      (isNested && kernel.space().hasSeveralPasses) ||
      ((isNested || kernel.scan()) && std::popcount(kernel.reducedAxes()) != 1) ||
      (kernel.scan() && !kernel.reduces().empty()) ||
      (kernel.writes().size() > 1 && kernel.space().hasSeveralPasses))
    return function.emitError("a kernel's reductions do not fit together");
  return success();
}

Kernel::Kernel(func::FuncOp function)
    : func(function), outer(function->getAttrOfType<IntegerAttr>(kOuterAttr).getInt()) {
  iterationSpace.kernel = function.getName();
  for (auto [axis, name, size] :
       llvm::enumerate(function->getAttrOfType<ArrayAttr>(kAxesAttr).getAsValueRange<StringAttr>(),
                       function->getAttrOfType<graph::SizesAttr>(kSizesAttr).getSizes()))
    iterationSpace.axes.push_back({name.str(), size, static_cast<int>(axis) >= outer});

  const auto inner = llvm::find_if(function.getOps<ReduceOp>(), std::mem_fn(&ReduceOp::getInner));
  const bool hasInner = inner != function.getOps<ReduceOp>().end();
  iterationSpace.axes.back().isInner = hasInner;
  reduced = (axisBit(std::ssize(axes()) - (hasInner ? 1 : 0)) - 1) & ~outerAxes();

  if (function->hasAttr(kOnlineAttr))
    onlineGroup = matchOnline(function);
  if (onlineGroup && onlineGroup->values && outer >= 2) {
    Contraction &values = *onlineGroup->values;
    values.row = outer - 2;
    values.column = outer - 1;
    values.depth = outer;
    iterationSpace.valueAxis = values.column;
  }
  for (Operation &op : function.front().without_terminator())
    collect(op);

  if (onlineGroup && onlineGroup->values) {
    const Contraction &values = *onlineGroup->values;
    if (outer < 2 || (axesOf(values.lhsFactor) & axisBit(values.column)) != 0 ||
        (axesOf(values.rhsFactor) & axisBit(values.row)) != 0)
      onlineGroup.reset();
  }
  iterationSpace.isOnline = onlineGroup.has_value();
  const bool sharePass = !hasInner && llvm::all_of(reduceOps, [&](ReduceOp reduce) {
    return reduce.getType() == reduceOps.front().getType() && isIndependent(reduce.getInput());
  });
  iterationSpace.hasSeveralPasses =
      (reduceOps.size() > 1 && !onlineGroup && !sharePass) || written != outerAxes();
  dot = matchContraction();
  if (hasInner)
    nestedDot = matchInnerDot(*inner);
  iterationSpace.isContraction = dot || nestedDot;
}

void Kernel::collect(Operation &op) {
  AxisSet axes = 0;
  if (auto at = op.getAttrOfType<graph::SizesAttr>("at"))
    axes = axesOfAccess(at);
  if (auto write = dyn_cast<WriteOp>(op)) {
    writeOps.push_back(write);
    const bool walksAll = (axes & reduced) != 0 || scanOp || indirect::findIn(func) != nullptr;
    written = walksAll ? outerAxes() | reduced : outerAxes();
    return;
  }
  for (const Value operand : op.getOperands())
    axes |= axesOf(operand);

  const AxisSet valueAxis = iterationSpace.valueAxis ? axisBit(*iterationSpace.valueAxis) : 0;
  if (auto read = dyn_cast<ReadOp>(op)) {
    readOps.push_back(read);
  } else if (auto scan = dyn_cast<ScanOp>(op)) {
    scanOp = scan;
    axes = outerAxes() | reduced;
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    const bool isValues = valueAxis != 0 && reduce == onlineGroup->values->reduce;
    axes = (outerAxes() & ~valueAxis) | (isValues ? valueAxis : axes & valueAxis);
    if (reduce.getInner())
      axes |= reduced;
    else
      reduceOps.push_back(reduce);
  }
  varying[op.getResult(0)] = axes;
}

std::optional<int> Kernel::innerAxis() const {
  return axes().back().isInner ? std::optional<int>(std::ssize(axes()) - 1) : std::nullopt;
}

SizeExpr Kernel::sizeOf(AxisSet some) const {
  SizeExpr count = 1;
  for (auto [index, axis] : llvm::enumerate(axes()))
    count = (some & axisBit(static_cast<int>(index))) != 0 ? count * axis.size : count;
  return count;
}

std::optional<Contraction> Kernel::matchContraction() const {
  if (reduceOps.size() != 1 || outer < 2 || iterationSpace.hasSeveralPasses || innerAxis())
    return std::nullopt;
  std::optional<Contraction> found = matchSumOfProducts(reduceOps.front());
  if (!found || ((!found->lhs || !found->rhs) && !func->hasAttr(kFusedAttr)))
    return std::nullopt;
  found->row = outer - 2;
  found->column = outer - 1;
  found->depth = static_cast<int>(axes().size()) - 1;
  if ((axesOf(found->lhsFactor) & axisBit(found->column)) != 0 ||
      (axesOf(found->rhsFactor) & axisBit(found->row)) != 0)
    return std::nullopt;
  return found;
}

std::optional<Contraction> Kernel::matchInnerDot(ReduceOp reduce) const {
  std::optional<Contraction> found = matchSumOfProducts(reduce);
  if (!found || !found->rhs || !isa<FloatType>(reduce.getType()) || reduceOps.empty())
    return std::nullopt;
  found->row = iterationSpace.valueAxis.value_or(outer) - 1;
  found->column = outer;
  found->depth = *innerAxis();
  if (found->row < 0 || (axesOf(found->lhsFactor) & reduced) != 0 ||
      (axesOf(found->rhsFactor) & axisBit(found->row)) != 0)
    return std::nullopt;
  return found;
}

int64_t Kernel::cost(Value value) const {
  int64_t total = 0;
  for (Operation *op : formulaOf(value))
    total += costOf(op);
  return total;
}

SetVector<Operation *> formulaOf(Value value) {
  return {llvm::from_range, opsBehind(value, [](Value operand) {
            return isa_and_present<ReduceOp, ScanOp>(operand.getDefiningOp());
          })};
}

int64_t costOf(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>())
    return 0;
  if (isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FloorOp, math::CeilOp,
          math::RoundEvenOp, math::TruncOp, math::FmaOp, math::IsNaNOp, math::IsInfOp,
          math::IsFiniteOp>(op))
    return 1;
  if (isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
    return 6;
  if (isa<math::MathDialect>(op->getDialect()) ||
      isa<arith::RemFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return 25;
  return 1;
}

} // namespace tw::kernel
