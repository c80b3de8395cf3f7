#include "graph/fusion/Variance.h"

#include "graph/Expr.h"
#include "graph/SplitReduction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::graph {
namespace {

constexpr int64_t kTermsForOneInSample = 16;
/// The squares can add up to 16 times the result. Scaled by this, they overflow only if it does.
constexpr double kScale = 0.25;

SizesAttr sameEverywhere(const kernel::Kernel &kernel, const SizeExpr &value) {
  Shape at(kernel.axes().size());
  at.push_back(value);
  return SizesAttr::get(kernel.function().getContext(), at);
}

bool isTermCount(Value value, const kernel::Kernel &kernel) {
  const SizeExpr count = kernel.sizeOf(kernel.reducedAxes());
  if (APFloat constant(0.0); matchPattern(value, m_ConstantFloat(&constant)))
    return count.constant() && constant.isExactlyValue(static_cast<double>(*count.constant()));
  auto conversion = value.getDefiningOp<arith::SIToFPOp>();
  auto index = conversion ? conversion.getIn().getDefiningOp<kernel::IndexOp>() : nullptr;
  return index && index.getAt() == sameEverywhere(kernel, count);
}

/// At least 1, so that no terms give a sum of 0.
Expr termCount(ImplicitLocOpBuilder &builder, const kernel::Kernel &kernel, Type type) {
  const SizesAttr count = sameEverywhere(kernel, max(kernel.sizeOf(kernel.reducedAxes()), 1));
  return Expr(builder, kernel::IndexOp::create(builder, builder.getI64Type(), count)).to(type);
}

void removeUnused(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  (void)runRegionDCE(rewriter, function->getRegions());
}

func::FuncOp meanOfSample(const kernel::Kernel &whole) {
  Shape sizes;
  for (const Axis &axis : whole.axes())
    sizes.push_back(axis.size);
  SizeExpr &longest = *std::max_element(
      sizes.begin() + whole.outerCount(), sizes.end(), [](const SizeExpr &a, const SizeExpr &b) {
        return a.constant().value_or(INT64_MAX) < b.constant().value_or(INT64_MAX);
      });
  longest = ceilDiv(longest, kTermsForOneInSample);

  func::FuncOp function = whole.function().clone();
  function->setAttr(kernel::kSizesAttr, SizesAttr::get(function.getContext(), sizes));
  const kernel::Kernel sample(function);
  kernel::ReduceOp sum = sample.reduces().front();
  ImplicitLocOpBuilder builder(sum.getLoc(), sample.write());
  const Expr mean = Expr(builder, sum) / termCount(builder, sample, sum.getType()) * kScale;
  kernel::WriteOp::create(builder, mean.value(), function.getArguments().back(),
                          kernel::rowMajorResults(sample));
  sample.write().erase();
  removeUnused(function);
  return function;
}

} // namespace

bool isVariance(const kernel::Kernel &kernel) {
  if (kernel.reduces().size() != 2 || kernel.writtenAxes() != kernel.outerAxes() ||
      kernel.innerAxis())
    return false;
  kernel::ReduceOp sum = kernel.reduces().front();
  const auto squares = kernel::matchSumOfProducts(kernel.reduces().back());
  if (sum.getCombiner() != kernel::Combiner::Add || !sum->hasOneUse() || !squares ||
      squares->lhsFactor != squares->rhsFactor)
    return false;
  auto mean = dyn_cast<arith::DivFOp>(*sum->user_begin());
  auto distance = squares->lhsFactor.getDefiningOp<arith::SubFOp>();
  return mean && isTermCount(mean.getRhs(), kernel) && mean->hasOneUse() && distance &&
         llvm::is_contained(distance->getOperands(), mean.getResult()) &&
         llvm::is_contained(distance->getOperands(), sum.getInput());
}

func::FuncOp centerOnSample(const kernel::Kernel &kernel) {
  kernel::ReduceOp sum = kernel.reduces().front();
  kernel::ReduceOp squares = kernel.reduces().back();
  const Value centers = kernel::addWorkspace(kernel.function(), sum.getType());
  const func::FuncOp sample = meanOfSample(kernel);

  ImplicitLocOpBuilder builder(squares.getLoc(), squares);
  auto sumOf = [&](const Expr &term) {
    return Expr(builder, kernel::ReduceOp::create(builder, kernel::Combiner::Add, term.value()));
  };
  const Value center = kernel::ReadOp::create(builder, centers, kernel::rowMajorResults(kernel));
  const Expr distance = Expr(builder, sum.getInput()) * kScale - Expr(builder, center);
  const Expr first = sumOf(distance);
  const Expr second = sumOf(distance * distance);
  const Expr excess = first / termCount(builder, kernel, sum.getType()) * first;
  squares.replaceAllUsesWith((maximum(second - excess, 0) * kTermsForOneInSample).value());
  removeUnused(kernel.function());
  return sample;
}

} // namespace tw::graph
