#include "graph/Masks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::kernel {

SmallVector<Shape> masksOf(Value score) {
  SmallVector<Shape> masks;
  SmallVector<std::pair<Value, bool>> conditions; // and whether the score is kept where they hold
  while (auto choice = score.getDefiningOp<arith::SelectOp>()) {
    const bool keepsIfTrue = matchPattern(choice.getFalseValue(), m_NegInfFloat());
    if (!keepsIfTrue && !matchPattern(choice.getTrueValue(), m_NegInfFloat()))
      break;
    conditions.emplace_back(choice.getCondition(), keepsIfTrue);
    score = keepsIfTrue ? choice.getTrueValue() : choice.getFalseValue();
  }
  while (!conditions.empty()) {
    const auto [condition, keepsIfTrue] = conditions.pop_back_val();
    Operation *op = condition.getDefiningOp();
    if (keepsIfTrue ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op))
      for (const Value operand : op->getOperands())
        conditions.emplace_back(operand, keepsIfTrue);
    if (auto within = dyn_cast<WithinOp>(op); within && (keepsIfTrue || !within.getEnd())) {
      Shape &at = masks.emplace_back(within.getAt().getSizes());
      for (SizeExpr &coefficient : at)
        coefficient = keepsIfTrue ? coefficient : coefficient * -1;
      at.back() = at.back() - (keepsIfTrue ? 0 : 1);
    }
  }
  return masks;
}

} // namespace tw::kernel
