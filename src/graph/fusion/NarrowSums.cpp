#include "graph/fusion/NarrowSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::graph {

void widenNarrowSums(const kernel::Kernel &kernel) {
  if (!kernel.contraction())
    return;
  kernel::Contraction dot = *kernel.contraction();
  const Type narrow = dot.reduce.getType();
  if (!narrow.isInteger(8) && !narrow.isInteger(16))
    return;
  ImplicitLocOpBuilder builder(dot.reduce.getLoc(), dot.reduce);
  auto widen = [&](Value factor) -> Value {
    const Value source = kernel::beforeWidening(factor);
    if (factor.getDefiningOp<arith::ExtUIOp>())
      return arith::ExtUIOp::create(builder, builder.getI32Type(), source);
    return arith::ExtSIOp::create(builder, builder.getI32Type(), source);
  };
  const Value lhs = widen(dot.lhsFactor);
  const Value product = arith::MulIOp::create(builder, lhs, widen(dot.rhsFactor));
  const Value sum = kernel::ReduceOp::create(builder, kernel::Combiner::Add, product);
  IRRewriter rewriter(builder);
  rewriter.replaceOpWithNewOp<arith::TruncIOp>(dot.reduce, narrow, sum);
  (void)runRegionDCE(rewriter, kernel.function()->getRegions());
}

} // namespace tw::graph
