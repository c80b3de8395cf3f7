#include "graph/Online.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tw::kernel {
namespace {

Value constantLike(ImplicitLocOpBuilder &builder, Value like, TypedAttr scalar) {
  auto tile = dyn_cast<ShapedType>(like.getType());
  return arith::ConstantOp::create(builder,
                                   tile ? DenseElementsAttr::get(tile, Attribute(scalar)) : scalar);
}

bool isWeight(Value value, ReduceOp leader) {
  auto power = value.getDefiningOp<math::ExpOp>();
  auto shifted = power ? power.getOperand().getDefiningOp<arith::SubFOp>() : arith::SubFOp();
  if (!shifted || shifted.getLhs() != leader.getInput() ||
      !llvm::is_contained({Combiner::Max, Combiner::MaxAny}, leader.getCombiner()))
    return false;
  auto floor = shifted.getRhs().getDefiningOp<arith::MaximumFOp>();
  FloatAttr lowest;
  return floor && floor.getLhs() == leader && matchPattern(floor.getRhs(), m_Constant(&lowest)) &&
         lowest.getValue().isLargest() && lowest.getValue().isNegative();
}

/// The weight in a follower's term. A left factor may be rounded to a narrow type on its way.
Value weightIn(ReduceOp follower, ReduceOp leader) {
  if (follower.getCombiner() != Combiner::Add || follower.getType() != leader.getType())
    return {};
  Value weight = follower.getInput();
  if (std::optional<Contraction> product = matchSumOfProducts(follower)) {
    if (!isIndependent(product->rhsFactor))
      return {};
    weight = product->lhsFactor;
    if (auto rounding = beforeWidening(weight).getDefiningOp<arith::TruncFOp>())
      weight = rounding.getIn();
  }
  return isWeight(weight, leader) ? weight : Value();
}

bool isPosition(ReduceOp follower, ReduceOp leader) {
  auto compares = [](Value value, arith::CmpFPredicate predicate, Value lhs, Value rhs) {
    auto comparison = value.getDefiningOp<arith::CmpFOp>();
    return comparison && comparison.getPredicate() == predicate && comparison.getLhs() == lhs &&
           comparison.getRhs() == rhs;
  };
  auto choice = follower.getInput().getDefiningOp<arith::SelectOp>();
  auto either = choice ? choice.getCondition().getDefiningOp<arith::OrIOp>() : arith::OrIOp();
  const Value x = leader.getInput();
  Attribute otherwise;
  return either && follower.getCombiner() == Combiner::Min &&
         llvm::is_contained({Combiner::Max, Combiner::Min}, leader.getCombiner()) &&
         compares(either.getLhs(), arith::CmpFPredicate::OEQ, x, leader) &&
         compares(either.getRhs(), arith::CmpFPredicate::UNE, x, x) &&
         isIndependent(choice.getTrueValue()) &&
         matchPattern(choice.getFalseValue(), m_Constant(&otherwise)) &&
         otherwise == identityOf(Combiner::Min, follower.getType());
}

} // namespace

bool isIndependent(Value value) {
  auto isReduction = [](Value operand) {
    auto reduce = operand.getDefiningOp<ReduceOp>();
    return reduce && !reduce.getInner();
  };
  return !isReduction(value) && llvm::none_of(formulaOf(value), [&](Operation *op) {
    return llvm::any_of(op->getOperands(), isReduction);
  });
}

std::optional<Online> matchOnline(func::FuncOp function) {
  Online online;
  for (ReduceOp reduce : function.getOps<ReduceOp>()) {
    if (reduce.getInner())
      continue;
    if (!online.leader) {
      online.leader = reduce;
      continue;
    }
    const Value weight = weightIn(reduce, online.leader);
    if ((!weight && !isPosition(reduce, online.leader)) ||
        (!online.followers.empty() && weight != online.weight))
      return std::nullopt;
    online.weight = weight;
    online.followers.push_back(reduce);
    if (std::optional<Contraction> product = matchSumOfProducts(reduce)) {
      if (online.values)
        return std::nullopt;
      online.values = product;
    }
  }
  return online.followers.empty() ? std::nullopt : std::optional(online);
}

Value shiftFor(ImplicitLocOpBuilder &builder, Value maximum) {
  auto type = cast<FloatType>(getElementTypeOrSelf(maximum));
  const APFloat lowest = APFloat::getLargest(type.getFloatSemantics(), /*Negative=*/true);
  return arith::MaximumFOp::create(builder, maximum,
                                   constantLike(builder, maximum, FloatAttr::get(type, lowest)));
}

Value correctionFor(ImplicitLocOpBuilder &builder, const Online &online, Value before,
                    Value after) {
  if (!online.weight) {
    const Value wasNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, before, before);
    const Value isSame = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, before, after);
    return arith::OrIOp::create(builder, wasNan, isSame);
  }
  const Value shift = shiftFor(builder, after);
  auto factor = math::ExpOp::create(builder, arith::SubFOp::create(builder, before, shift));
  factor->setAttr(kNotPositiveAttr, builder.getUnitAttr());
  return factor;
}

Value correct(ImplicitLocOpBuilder &builder, ReduceOp follower, Value sofar, Value correction) {
  if (follower.getCombiner() == Combiner::Add)
    return arith::MulFOp::create(builder, sofar, correction, arith::FastMathFlags::contract);
  const TypedAttr none = identityOf(follower.getCombiner(), follower.getType());
  return arith::SelectOp::create(builder, correction, sofar, constantLike(builder, sofar, none));
}

} // namespace tw::kernel
