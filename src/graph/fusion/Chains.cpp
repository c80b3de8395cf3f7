#include "graph/fusion/Chains.h"

#include "graph/fusion/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tw::graph {
namespace {

bool givesWideFloat(Operation &op) {
  return op.getNumResults() == 1 && isa<Float32Type, Float64Type>(op.getResult(0).getType());
}

void storeScalar(Value scalar) {
  ImplicitLocOpBuilder builder(scalar.getLoc(), scalar.getContext());
  builder.setInsertionPointAfterValue(scalar);
  const Value empty =
      tensor::EmptyOp::create(builder, tensorType({}, scalar.getType()), ValueRange());
  auto fill = linalg::FillOp::create(builder, scalar, empty);
  scalar.replaceAllUsesExcept(tensor::ExtractOp::create(builder, fill.getResult(0), ValueRange()),
                              fill);
}

} // namespace

void shortenChains(func::FuncOp graph) {
  constexpr int kLongestChain = 64;
  DenseMap<Value, int> lengths; // of the chain that ends in each value
  for (Operation &op : llvm::make_early_inc_range(graph.front())) {
    if (!isView(&op) && !givesWideFloat(op))
      continue;
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      reshape.getSourceMutable().assign(originOf(reshape));
    int length = 1;
    for (const Value operand : op.getOperands())
      if (isa<TensorType>(operand.getType()) == isView(&op))
        length = std::max(length, lengths.lookup(operand) + 1);
    if (length < kLongestChain)
      lengths[op.getResult(0)] = length;
    else if (isView(&op))
      op.setAttr(kStoredAttr, UnitAttr::get(op.getContext()));
    else
      storeScalar(op.getResult(0));
  }
}

} // namespace tw::graph
