#include "graph/fusion/Rounding.h"

#include "graph/fusion/Softmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// What attention divides a row of its second dot by.
bool isSumOfWeights(Value divisor, const kernel::Kernel &kernel) {
  if (auto raised = divisor.getDefiningOp<arith::MaximumFOp>();
      raised && matchPattern(raised.getRhs(), m_OneFloat()))
    divisor = raised.getLhs();
  auto sum = divisor.getDefiningOp<kernel::ReduceOp>();
  const std::optional<kernel::Online> &online = kernel.online();
  return sum && online && online->values && sum.getInput() == online->weight;
}

void divideThroughReciprocals(const kernel::Kernel &kernel) {
  auto pays = [&](arith::DivFOp division) {
    const Value divisor = division.getRhs();
    if (isSumOfWeights(divisor, kernel))
      return kernel.axesOf(division) != kernel.axesOf(divisor);
    return (kernel.axesOf(division) & ~kernel.axesOf(divisor) & kernel.reducedAxes()) != 0 &&
           (divisor.getDefiningOp<math::SqrtOp>() || isSoftmaxSum(divisor));
  };
  for (arith::DivFOp division :
       llvm::filter_to_vector(kernel.function().getOps<arith::DivFOp>(), pays)) {
    ImplicitLocOpBuilder builder(division.getLoc(), division);
    const Value one = arith::ConstantOp::create(builder, builder.getOneAttr(division.getType()));
    const Value reciprocal = arith::DivFOp::create(builder, one, division.getRhs());
    division.replaceAllUsesWith(
        arith::MulFOp::create(builder, division.getLhs(), reciprocal).getResult());
    division.erase();
  }
}

bool mayFuse(Operation &op) {
  if (isa<arith::MulFOp>(op))
    return op.hasOneUse();
  return isa<arith::AddFOp, arith::SubFOp>(op) &&
         llvm::none_of(op.getUsers(), llvm::IsaPred<math::ExpOp, math::Exp2Op>);
}

} // namespace

void relaxRounding(const kernel::Kernel &kernel) {
  divideThroughReciprocals(kernel);
  for (Operation &op : kernel.function().front())
    if (mayFuse(op))
      op.setAttr(cast<arith::ArithFastMathInterface>(op).getFastMathAttrName(),
                 arith::FastMathFlagsAttr::get(op.getContext(), arith::FastMathFlags::contract));
}

} // namespace tw::graph
