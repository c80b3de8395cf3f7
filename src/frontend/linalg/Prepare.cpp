#include "frontend/linalg/Prepare.h"

#include "graph/Indirect.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// MLIR's own expansion divides through selects, which would hide that a result is a size.
Value spellOut(ImplicitLocOpBuilder &builder, AffineExpr expr, ValueRange dims,
               ValueRange symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return arith::ConstantIndexOp::create(builder, constant.getValue());
  const Value a = spellOut(builder, cast<AffineBinaryOpExpr>(expr).getLHS(), dims, symbols);
  const Value b = spellOut(builder, cast<AffineBinaryOpExpr>(expr).getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return arith::AddIOp::create(builder, a, b);
  case AffineExprKind::Mul:
    return arith::MulIOp::create(builder, a, b);
  case AffineExprKind::CeilDiv:
    return arith::CeilDivSIOp::create(builder, a, b);
  case AffineExprKind::FloorDiv:
    return arith::FloorDivSIOp::create(builder, a, b);
  default:
    const Value quotient = arith::FloorDivSIOp::create(builder, a, b);
    return arith::SubIOp::create(builder, a, arith::MulIOp::create(builder, quotient, b));
  }
}

void spellOut(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const AffineMap map = cast<AffineMapAttr>(*op->getInherentAttr("map")).getValue();
  const ValueRange operands = op->getOperands();
  Value result;
  for (const AffineExpr expr : map.getResults()) {
    const Value next = spellOut(builder, expr, operands, operands.drop_front(map.getNumDims()));
    if (!result)
      result = next;
    else if (isa<affine::AffineMinOp>(op))
      result = arith::MinSIOp::create(builder, result, next);
    else
      result = arith::MaxSIOp::create(builder, result, next);
  }
  op->replaceAllUsesWith(ValueRange(result));
  op->erase();
}

/// Takes the constants among its operands along.
void moveOutOfBody(Operation *op) {
  Operation *owner = op->getParentOp();
  for (Value operand : op->getOperands())
    if (operand.getParentBlock() == op->getBlock() && !operand.getDefiningOp<arith::ConstantOp>())
      return;
  for (Value operand : op->getOperands())
    if (operand.getParentBlock() == op->getBlock())
      operand.getDefiningOp()->moveBefore(owner);
  op->moveBefore(owner);
}

} // namespace

void prepareForImport(Operation *function) {
  // Nothing checks the shapes in a printed graph's direct forms.
  indirect::keepForm(function, indirect::Form::Portable);
  function->walk([&](Operation *op) {
    const bool isData = isa<arith::ConstantOp>(op) && isa<TensorType>(op->getResult(0).getType());
    if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
      spellOut(op);
    else if ((isData || isa<tensor::DimOp, memref::DimOp>(op)) && op->getParentOp() != function)
      moveOutOfBody(op);
  });
}

} // namespace tw::frontend
