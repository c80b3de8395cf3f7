#include "backend/math/VectorMath.h"

#include "backend/math/Functions.h"
#include "graph/Diagnostics.h"
#include "graph/KernelDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tw {
namespace vector_math {
namespace {

using Operands = std::span<const Expr>;

template <Expr (*Function)(Expr)>
Expr unary(Operands x) {
  return Function(x[0]);
}

/// Halves go away from zero. Adding just under a half leaves the numbers below a half alone.
Expr round(Expr x) {
  const double almostHalf = 0.5 - std::ldexp(0.25, -fractionBits(x));
  return (x + copysign(almostHalf, x)).apply<math::TruncOp>();
}

struct Expansion {
  std::string_view name;
  Expr (*formula)(Operands);
};

constexpr Expansion kExpansions[]{
    {"math.exp", unary<exp>},
    {"math.exp2", unary<exp2>},
    {"math.expm1", unary<expm1>},
    {"math.sinh", unary<sinh>},
    {"math.cosh", unary<cosh>},
    {"math.tanh", unary<tanh>},
    {"math.erf", unary<erf>},
    {"math.erfc", unary<erfc>},
    {"math.log", unary<log>},
    {"math.log2", unary<log2>},
    {"math.log10", unary<log10>},
    {"math.log1p", unary<log1p>},
    {"math.asinh", unary<asinh>},
    {"math.acosh", unary<acosh>},
    {"math.atanh", unary<atanh>},
    {"math.cbrt", unary<cbrt>},
    {"math.sin", unary<sin>},
    {"math.cos", unary<cos>},
    {"math.tan", unary<tan>},
    {"math.asin", unary<asin>},
    {"math.acos", unary<acos>},
    {"math.atan", unary<atan>},
    {"math.round", unary<round>},
    {"math.atan2", [](Operands x) { return atan2(x[0], x[1]); }},
    {"math.powf", [](Operands x) { return pow(x[0], x[1]); }},
    {"math.fpowi", [](Operands x) { return pow(x[0], x[1]); }},
    {"math.ipowi", [](Operands x) { return integerPower(x[0], x[1]); }},
    {"arith.remf", [](Operands x) { return fmod(x[0], x[1]); }},
    {"math.rsqrt", [](Operands x) { return 1 / sqrt(x[0]); }},
    {"math.clampf", [](Operands x) { return maximum(minimum(x[0], x[2]), x[1]); }},
    {"math.isnan", [](Operands x) { return x[0] != x[0]; }},
    {"math.isinf", [](Operands x) { return abs(x[0]) == kInfinity; }},
    {"math.isfinite", [](Operands x) { return abs(x[0]) < kInfinity; }},
};

bool hasInstruction(Operation *op) {
  return isa<math::FmaOp, math::SqrtOp, math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FloorOp,
             math::CeilOp, math::TruncOp, math::RoundEvenOp, math::CtPopOp,
             math::CountLeadingZerosOp, math::CountTrailingZerosOp>(op);
}

bool castsFloat8(Operation *op) {
  return isa<arith::ExtFOp, arith::TruncFOp>(op) &&
         (getElementTypeOrSelf(op->getOperand(0)).isFloat(8) ||
          getElementTypeOrSelf(op->getResult(0)).isFloat(8));
}

bool needsExpansion(Operation *op) {
  if (isa<math::MathDialect>(op->getDialect()))
    return !hasInstruction(op);
  if (isa<arith::MaxNumFOp>(op))
    return op->hasAttr(kernel::kEitherIfNanAttr);
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return isa<arith::RemFOp>(op);
  const Type from = getElementTypeOrSelf(op->getOperand(0));
  const Type to = getElementTypeOrSelf(op->getResult(0));
  return from.isBF16() || to.isBF16() || castsFloat8(op) || (from.isF64() && to.isF16());
}

Result<Expr> expand(Operation *op, Operands operands) {
  const Type element = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp>(op))
    return (castsFloat8(op) ? fromFloat8(operands[0]) : fromBFloat16(operands[0])).to(element);
  if (isa<arith::TruncFOp>(op))
    return narrow(operands[0], element);
  if (isa<arith::MaxNumFOp>(op)) // one instruction on x86
    return select(operands[0] > operands[1], operands[0], operands[1]);
  if (op->hasAttr(kernel::kNotPositiveAttr))
    return expOfNotPositive(operands[0]);

  const std::string_view name = op->getName().getStringRef();
  const Expansion *expansion = std::ranges::find(kExpansions, name, &Expansion::name);
  const Type input = operands[0].elementType();
  if (expansion == std::end(kExpansions) ||
      (operands[0].isFloat() && !input.isF32() && !input.isF64()))
    return fail(ErrorKind::Unsupported, "'{}' on {} is not supported on this target", name,
                printed(input))
        .at(sourceLocationOf(op->getLoc()));
  return expansion->formula(operands);
}

Status expandAll(Operation *root, bool (*isWanted)(Operation *)) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isWanted(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    const auto operands = llvm::map_to_vector<3>(
        op->getOperands(), [&](Value operand) { return graph::Expr(builder, operand); });
    TW_TRY(const graph::Expr result, expand(op, operands));
    op->getResult(0).replaceAllUsesWith(result.value());
    op->erase();
  }
  return {};
}

} // namespace
} // namespace vector_math

Status expandMath(Operation *root) {
  root->getContext()->loadDialect<scf::SCFDialect, vector::VectorDialect>();
  return vector_math::expandAll(root, vector_math::needsExpansion);
}

Status expandFloat8Casts(Operation *root) {
  return vector_math::expandAll(root, vector_math::castsFloat8);
}

} // namespace tw
