#include "graph/fusion/ViewChains.h"

#include "graph/fusion/Ops.h"

using namespace mlir;

namespace tw::graph {

void shortenViewChains(func::FuncOp graph) {
  constexpr int kLongestChain = 64;
  DenseMap<Value, int> lengths; // of the chain that ends in each view
  for (Operation &op : graph.front()) {
    if (!isView(&op))
      continue;
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      reshape.getSourceMutable().assign(originOf(reshape));
    int length = 1;
    for (const Value operand : op.getOperands())
      length = std::max(length, lengths.lookup(operand) + 1);
    if (length < kLongestChain)
      lengths[op.getResult(0)] = length;
    else
      op.setAttr(kStoredAttr, UnitAttr::get(op.getContext()));
  }
}

} // namespace tw::graph
