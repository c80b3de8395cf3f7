#include "graph/fusion/Softmax.h"

#include "graph/Expr.h"
#include "graph/Online.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using tw::kernel::Combiner;
using tw::kernel::ReduceOp;

namespace tw::graph {
namespace {

/// The maximum that `power` subtracts, perhaps after raising it to some floor.
ReduceOp maximumBehind(math::ExpOp power) {
  auto shifted = power.getOperand().getDefiningOp<arith::SubFOp>();
  if (!shifted)
    return {};
  auto floor = shifted.getRhs().getDefiningOp<arith::MaximumFOp>();
  auto maximum = (floor ? floor.getLhs() : shifted.getRhs()).getDefiningOp<ReduceOp>();
  const bool fits = maximum && maximum.getInput() == shifted.getLhs() &&
                    llvm::is_contained({Combiner::Max, Combiner::MaxAny}, maximum.getCombiner());
  return fits ? maximum : ReduceOp();
}

bool isSumOf(Value sum, Value term) {
  auto reduce = sum.getDefiningOp<ReduceOp>();
  return reduce && reduce.getCombiner() == Combiner::Add && !reduce.getInner() &&
         reduce.getInput() == term;
}

/// Whether a NaN in one instance of `value` is a NaN in all that comes of any instance.
bool isAlwaysSummed(Value value) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    if (auto division = dyn_cast<arith::DivFOp>(user))
      return isSumOf(division.getRhs(), value);
    if (isa<arith::TruncFOp, arith::ExtFOp, arith::MulFOp>(user))
      return isAlwaysSummed(user->getResult(0));
    return isa<ReduceOp>(user) && isSumOf(user->getResult(0), value);
  });
}

/// A dot's factor before it is rounded to the dot's narrow type, as an operand to replace.
OpOperand &unrounded(OpOperand &factor) {
  auto rounding = kernel::beforeWidening(factor.get()).getDefiningOp<arith::TruncFOp>();
  return rounding && rounding->hasOneUse() && factor.get().hasOneUse() ? rounding.getInMutable()
                                                                       : factor;
}

/// `weight * (1 / sum)` becomes `weight / sum`.
void undoReciprocal(arith::MulFOp product) {
  for (OpOperand &factor : product->getOpOperands()) {
    auto reciprocal = factor.get().getDefiningOp<arith::DivFOp>();
    const Value weight = product->getOperand(1 - factor.getOperandNumber());
    if (!reciprocal || !matchPattern(reciprocal.getLhs(), m_OneFloat()) ||
        !isSumOf(reciprocal.getRhs(), weight) || !isSoftmaxSum(reciprocal.getRhs()))
      continue;
    ImplicitLocOpBuilder builder(product.getLoc(), product);
    product.replaceAllUsesWith(
        arith::DivFOp::create(builder, weight, reciprocal.getRhs()).getResult());
    product.erase();
    return;
  }
}

/// Makes the weights the left factor of a sum of products, and divides that sum instead of them.
void divideLast(ReduceOp reduce) {
  auto product = reduce.getInput().getDefiningOp<arith::MulFOp>();
  if (!product || reduce.getInner() || reduce.getCombiner() != Combiner::Add ||
      !product->hasOneUse())
    return;
  for (OpOperand &factor : product->getOpOperands()) {
    OpOperand &weights = unrounded(factor);
    auto division = weights.get().getDefiningOp<arith::DivFOp>();
    auto power = (division ? division.getLhs() : weights.get()).getDefiningOp<math::ExpOp>();
    if (!power || !maximumBehind(power) || (division && !isSoftmaxSum(division.getRhs())))
      continue;
    if (division && division.getRhs().getType() == reduce.getType()) {
      weights.set(power);
      ImplicitLocOpBuilder builder(division.getLoc(), reduce->getNextNode());
      auto quotient = arith::DivFOp::create(builder, reduce, division.getRhs());
      reduce.getResult().replaceAllUsesExcept(quotient, quotient);
      if (division->use_empty())
        division.erase();
    }
    if (factor.getOperandNumber() == 1)
      product->setOperands({product.getRhs(), product.getLhs()});
    return;
  }
}

} // namespace

bool isSoftmaxSum(Value value) {
  auto reduce = value.getDefiningOp<ReduceOp>();
  auto power = reduce ? reduce.getInput().getDefiningOp<math::ExpOp>() : math::ExpOp();
  return power && isSumOf(value, power) && maximumBehind(power) &&
         power.getOperand().getDefiningOp()->getOperand(1) == maximumBehind(power);
}

void markSoftmaxes(func::FuncOp kernel) {
  for (math::ExpOp power : kernel.getOps<math::ExpOp>()) {
    ReduceOp maximum = maximumBehind(power);
    if (!maximum)
      continue;
    power->setAttr(kernel::kNotPositiveAttr, UnitAttr::get(kernel.getContext()));
    Operation *shifted = power.getOperand().getDefiningOp();
    if (maximum->hasOneUse() && shifted->getOperand(1).hasOneUse() && shifted->hasOneUse() &&
        isAlwaysSummed(power))
      maximum.setCombiner(Combiner::MaxAny);
  }
}

void formOnline(func::FuncOp kernel) {
  llvm::for_each(llvm::to_vector(kernel.getOps<arith::MulFOp>()), undoReciprocal);
  llvm::for_each(llvm::to_vector(kernel.getOps<ReduceOp>()), divideLast);
  markSoftmaxes(kernel);

  bool hadNoFloor = false;
  for (math::ExpOp power : kernel.getOps<math::ExpOp>()) {
    Operation *shifted = power.getOperand().getDefiningOp();
    if (ReduceOp maximum = maximumBehind(power);
        maximum && shifted->getOperand(1) == maximum && shifted->hasOneUse()) {
      ImplicitLocOpBuilder builder(power.getLoc(), shifted);
      shifted->setOperand(1, kernel::shiftFor(builder, maximum));
      hadNoFloor = true;
    }
  }
  const std::optional<kernel::Online> online = kernel::matchOnline(kernel);
  if (!online)
    return;
  kernel->setAttr(kernel::kOnlineAttr, UnitAttr::get(kernel.getContext()));
  if (!hadNoFloor)
    return;
  for (ReduceOp follower : online->followers) {
    ImplicitLocOpBuilder builder(follower.getLoc(), follower->getNextNode());
    const Value kept = select(Expr(builder, ReduceOp(online->leader)) == -INFINITY,
                              std::numeric_limits<double>::quiet_NaN(), Expr(builder, follower))
                           .value();
    follower.getResult().replaceAllUsesExcept(kept, kept.getDefiningOp());
  }
}

} // namespace tw::graph
