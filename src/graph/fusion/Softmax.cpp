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

/// The softmax's `weight / sum` in `select(isnan(that), 0, that)`, if only a product takes this.
arith::DivFOp softmaxBehindZeros(arith::SelectOp choice) {
  auto test = choice.getCondition().getDefiningOp<arith::CmpFOp>();
  auto division = choice.getFalseValue().getDefiningOp<arith::DivFOp>();
  const bool fits =
      test && division && test.getPredicate() == arith::CmpFPredicate::UNE &&
      test.getLhs() == division && test.getRhs() == division && test->hasOneUse() &&
      division.getResult().hasNUses(3) && matchPattern(choice.getTrueValue(), m_PosZeroFloat()) &&
      isSoftmaxSum(division.getRhs()) && isSumOf(division.getRhs(), division.getLhs());
  return fits && choice->hasOneUse() ? division : arith::DivFOp();
}

/// The sum that `factor` is a factor of, perhaps after some casts.
ReduceOp sumOfProductsWith(Value factor) {
  for (bool isMultiplied = false; factor.hasOneUse();) {
    Operation *user = *factor.user_begin();
    if (auto sum = dyn_cast<ReduceOp>(user); sum && isMultiplied)
      return sum.getCombiner() == Combiner::Add && !sum.getInner() ? sum : ReduceOp();
    if (isMultiplied || !isa<arith::MulFOp, arith::TruncFOp, arith::ExtFOp>(user))
      break;
    isMultiplied = isa<arith::MulFOp>(user);
    factor = user->getResult(0);
  }
  return {};
}

template <typename Float>
std::pair<double, double> twoHighest() {
  return {std::numeric_limits<Float>::max(),
          std::nextafter(std::numeric_limits<Float>::max(), Float{0})};
}

/// Exporters give a masked row zeros by replacing the NaNs of its softmax. A row has them all over
/// or not at all, so this waits until the sum is known. A score of NaN or infinity becomes the
/// highest finite number, as no other may, which keeps the weights finite and shows in the maximum.
void zeroLast(arith::SelectOp choice) {
  arith::DivFOp division = softmaxBehindZeros(choice);
  ReduceOp sum = division ? sumOfProductsWith(choice) : ReduceOp();
  if (!sum || sum.getType() != division.getType())
    return;
  auto power = division.getLhs().getDefiningOp<math::ExpOp>();
  ReduceOp maximum = maximumBehind(power);
  Operation *shifted = power.getOperand().getDefiningOp();
  if (!maximum->hasOneUse() || !shifted->hasOneUse() || !power.getResult().hasNUses(2) ||
      !division.getRhs().hasOneUse())
    return;

  ImplicitLocOpBuilder builder(choice.getLoc(), maximum);
  const auto [highest, nextHighest] =
      sum.getType().isF64() ? twoHighest<double>() : twoHighest<float>();
  const Expr score(builder, maximum.getInput());
  const Value lowered =
      select(score < INFINITY, select(score < nextHighest, score, nextHighest), highest).value();
  maximum.getInputMutable().set(lowered);
  maximum.setCombiner(Combiner::MaxAny);
  builder.setInsertionPoint(shifted);
  shifted->setOperands({lowered, kernel::shiftFor(builder, maximum)});

  builder.setInsertionPointAfter(sum);
  const Expr total = graph::maximum(Expr(builder, division.getRhs()), 1);
  auto scaled =
      (Expr(builder, sum) * select(Expr(builder, maximum) < highest, 1 / total, 0)).value();
  sum.getResult().replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  Operation *test = choice.getCondition().getDefiningOp();
  choice.replaceAllUsesWith(power.getResult());
  for (Operation *unused : {choice.getOperation(), test, division.getOperation()})
    unused->erase();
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
  llvm::for_each(llvm::to_vector(kernel.getOps<arith::SelectOp>()), zeroLast);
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
