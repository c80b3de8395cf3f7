#include "backend/cpu/Scalarized.h"

#include "graph/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using tw::graph::Expr;

namespace tw::cpu {
namespace {

/// `x` is in the range of `type`.
Expr truncated(Expr x, Type type, bool isUnsigned) {
  const bool isNarrow = type.getIntOrFloatBitWidth() < 32;
  return (isNarrow ? x.to(x.builder().getI32Type()) : x).to(type, isUnsigned);
}

Expr saturated(Expr x, Type type, bool isUnsigned) {
  const int bits = static_cast<int>(type.getIntOrFloatBitWidth());
  const double end = std::ldexp(1, isUnsigned ? bits : bits - 1);
  const double lowest = isUnsigned ? 0 : -end;
  const double highest = std::floor(x.bits() == 32 ? std::nextafter(static_cast<float>(end), 0.0F)
                                                   : std::nextafter(end, 0.0));
  const Expr number = isUnsigned ? x : select(x == x, x, 0); // NOLINT(misc-redundant-expression)
  const Expr raised = select(number > lowest, number, lowest);
  const Expr result = truncated(select(raised < highest, raised, highest), type, isUnsigned);
  if (end - highest == 1)
    return result;
  return select(x >= end, isUnsigned ? -1 : llvm::maxIntN(bits), result);
}

/// A float with half as many bits again never rounds a quotient up to an integer.
Expr quotientOf(Expr a, Expr b) {
  const Type real = a.bits() == 32 ? a.builder().getF64Type() : a.builder().getF32Type();
  return truncated(a.to(real) / b.to(real), a.elementType(), a.isUnsigned());
}

std::optional<Expr> formulaFor(Operation *op, ImplicitLocOpBuilder &builder, bool isX86) {
  const Type type = getElementTypeOrSelf(op->getResult(0));
  if (!type.isInteger() || type.isInteger(1))
    return std::nullopt;
  if (auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
      call && isX86 && call.getIntrin().starts_with("llvm.fpto"))
    return saturated({builder, call.getArgs().front()}, type, call.getIntrin().contains("fptoui"));
  // LLVM multiplies for a constant divisor.
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op) ||
      type.isInteger(64) || matchPattern(op->getOperand(1), m_Constant()))
    return std::nullopt;
  const bool isUnsigned = isa<arith::DivUIOp, arith::RemUIOp>(op);
  const Expr a(builder, op->getOperand(0), isUnsigned);
  const Expr b(builder, op->getOperand(1), isUnsigned);
  return isa<arith::DivSIOp, arith::DivUIOp>(op) ? quotientOf(a, b) : a - quotientOf(a, b) * b;
}

} // namespace

void replaceScalarized(Operation *root, const CpuChip &chip) {
  const bool isX86 = StringRef(chip.triple).starts_with("x86");
  root->walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !isa<VectorType>(op->getResult(0).getType()))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (const std::optional<Expr> formula = formulaFor(op, builder, isX86)) {
      op->getResult(0).replaceAllUsesWith(formula->value());
      op->erase();
    }
  });
}

} // namespace tw::cpu
