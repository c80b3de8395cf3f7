#include "graph/Kernel.h"
#include "graph/Dependencies.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::kernel {
namespace {

AxisSet axesOfAccess(graph::SizesAttr at) {
  AxisSet axes = 0;
  for (auto [axis, stride] : llvm::enumerate(ArrayRef(at.getSizes()).drop_back()))
    axes |= stride == 0 ? 0 : axisBit(axis);
  return axes;
}

ReadOp readBehind(Value factor) {
  Operation *op = factor.getDefiningOp();
  if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return dyn_cast_if_present<ReadOp>(op);
}

} // namespace

std::optional<Contraction> matchSumOfProducts(func::FuncOp kernel) {
  auto reduces = kernel.getOps<ReduceOp>();
  if (!llvm::hasSingleElement(reduces))
    return std::nullopt;
  ReduceOp reduce = *reduces.begin();
  Operation *product = reduce.getInput().getDefiningOp();
  if (reduce.getCombiner() != Combiner::Add ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;
  const Value lhs = product->getOperand(0);
  const Value rhs = product->getOperand(1);
  if (!readBehind(lhs) || !readBehind(rhs))
    return std::nullopt;
  return Contraction{reduce, readBehind(lhs), readBehind(rhs), lhs, rhs};
}

LogicalResult verifyKernel(func::FuncOp function) {
  auto names = function->getAttrOfType<ArrayAttr>(kAxesAttr);
  auto sizes = function->getAttrOfType<graph::SizesAttr>(kSizesAttr);
  auto outer = function->getAttrOfType<IntegerAttr>(kOuterAttr);
  if (!names || !sizes || !outer || names.empty() || names.size() >= 64 ||
      !llvm::all_of(names, llvm::IsaPred<StringAttr>) || sizes.getSizes().size() != names.size() ||
      outer.getValue().ugt(names.size()))
    return function.emitError("a kernel needs its axes' names and sizes, and how many are outer");
  if (!function.getBody().hasOneBlock() || !llvm::hasSingleElement(function.getOps<WriteOp>()))
    return function.emitError("a kernel needs one block with one write");
  for (Operation &op : function.front().without_terminator()) {
    auto at = op.getAttrOfType<graph::SizesAttr>("at");
    if (at && at.getSizes().size() != names.size() + 1)
      return op.emitOpError("needs a stride for each axis, and an offset");
    const bool isFormula = op.getNumResults() == 1 && op.getResult(0).getType().isIntOrFloat() &&
                           (op.hasTrait<OpTrait::Elementwise>() || isa<arith::ConstantOp>(op));
    if (!isFormula && !isa<ReadOp, IndexOp, ReduceOp, WriteOp>(op))
      return op.emitOpError("cannot stand in a kernel");
  }
  return success();
}

Kernel::Kernel(func::FuncOp function)
    : func(function), outer(function->getAttrOfType<IntegerAttr>(kOuterAttr).getInt()) {
  iterationSpace.kernel = function.getName();
  for (auto [axis, name, size] :
       llvm::enumerate(function->getAttrOfType<ArrayAttr>(kAxesAttr).getAsValueRange<StringAttr>(),
                       function->getAttrOfType<graph::SizesAttr>(kSizesAttr).getSizes()))
    iterationSpace.axes.push_back({name.str(), size, static_cast<int>(axis) >= outer});

  for (Operation &op : function.front().without_terminator()) {
    AxisSet axes = 0;
    if (auto read = dyn_cast<ReadOp>(op)) {
      readOps.push_back(read);
      axes = axesOfAccess(read.getAt());
    } else if (auto index = dyn_cast<IndexOp>(op)) {
      axes = axesOfAccess(index.getAt());
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      reduceOps.push_back(reduce);
      axes = outerAxes();
    } else if (auto write = dyn_cast<WriteOp>(op)) {
      writeOp = write;
      written = (axesOfAccess(write.getAt()) & reducedAxes()) == 0 ? outerAxes()
                                                                   : outerAxes() | reducedAxes();
      continue;
    } else {
      for (const Value operand : op.getOperands())
        axes |= axesOf(operand);
    }
    varying[op.getResult(0)] = axes;
  }

  iterationSpace.hasSeveralPasses = reduceOps.size() > 1 || written != outerAxes();
  dot = matchContraction();
  iterationSpace.isContraction = dot.has_value();
}

std::optional<Contraction> Kernel::matchContraction() const {
  std::optional<Contraction> found = matchSumOfProducts(func);
  if (!found || outer < 2 || iterationSpace.hasSeveralPasses)
    return std::nullopt;
  found->row = outer - 2;
  found->column = outer - 1;
  found->depth = static_cast<int>(axes().size()) - 1;
  if (strideOf(found->lhs, found->column) != 0 || strideOf(found->rhs, found->row) != 0)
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
            return operand.getDefiningOp<ReduceOp>() != nullptr;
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
