#include "graph/fusion/ChannelOrder.h"

#include "graph/fusion/Ops.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::graph {
namespace {

/// Fewer do not fill a vector.
constexpr int64_t kFewestChannels = 8;

/// The dimensions of `op`'s result that are walked with the dimensions `dims` of an operand.
uint64_t followedBy(linalg::GenericOp op, OpOperand *operand, uint64_t dims) {
  const AffineMap result = op.getIndexingMapsArray().back();
  uint64_t followed = 0;
  for (auto [dim, index] : llvm::enumerate(op.getMatchingIndexingMap(operand).getResults()))
    if (const std::optional<unsigned> own = result.getResultPosition(index);
        own && (dims & axisBit(dim)) != 0)
      followed |= axisBit(*own);
  return followed;
}

bool isConvolution(linalg::GenericOp op) {
  return isContraction(op) && op.getNumDpsInputs() == 2 &&
         llvm::any_of(op.getIndexingMapsArray().front().getResults(),
                      llvm::IsaPred<AffineBinaryOpExpr>);
}

/// With the groups. Nothing if each group has only a few filters.
uint64_t filtersOf(linalg::GenericOp convolution) {
  const uint64_t filters = followedBy(convolution, convolution.getDpsInputOperand(1), UINT64_MAX);
  const Shape shape = shapeOf(convolution.getResult(0).getType());
  const bool areMany =
      filters != 0 && shape[llvm::bit_width(filters) - 1].constant().value_or(0) >= kFewestChannels;
  return areMany ? filters : 0;
}

/// Nothing if the reshape mixes the channels with other dimensions.
uint64_t afterReshape(const Shape &from, const Shape &to, uint64_t dims) {
  uint64_t after = 0;
  for (const Run &run : matchingRuns(from, to)) {
    const size_t count =
        llvm::count_if(run.from, [&](size_t dim) { return (dims & axisBit(dim)) != 0; });
    if (count != 0 && count != run.from.size())
      return 0;
    for (const size_t dim : run.to)
      after |= count != 0 ? axisBit(dim) : 0;
  }
  return after;
}

} // namespace

ChannelOrder::ChannelOrder(func::FuncOp graph) {
  for (Operation &op : graph.front())
    if (op.getNumResults() == 1 && shapeOf(op.getResult(0).getType()).size() <= kMaxLoops)
      if (const Dims dims = channelsOf(&op); dims != 0)
        channels[op.getResult(0)] = dims;
}

ChannelOrder::Dims ChannelOrder::channelsOf(Operation *op) const {
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    const Value origin = originOf(reshape);
    const Dims dims = channels.lookup(origin);
    return dims == 0 ? 0
                     : afterReshape(shapeOf(origin.getType()), shapeOf(reshape.getType()), dims);
  }
  auto generic = dyn_cast<linalg::GenericOp>(op);
  const bool convolves = generic && isConvolution(generic);
  if (const Dims filters = convolves ? filtersOf(generic) : 0; filters != 0)
    return filters;
  if (generic && !convolves && isContraction(generic))
    return 0;
  for (OpOperand &operand : op->getOpOperands())
    if (const Dims dims = channels.lookup(operand.get()); dims != 0)
      if (const Dims own = generic ? followedBy(generic, &operand, dims) : dims; own != 0)
        return own;
  return 0;
}

Shape ChannelOrder::stridesOf(Value tensor) const {
  const Shape shape = shapeOf(tensor.getType());
  const Dims last = channels.lookup(tensor);
  if (last == 0)
    return rowMajorStrides(shape);
  Shape strides(shape.size());
  SizeExpr stride = 1;
  for (const Dims dims : {last, ~last})
    for (size_t dim = shape.size(); dim-- > 0;)
      if ((dims & axisBit(dim)) != 0) {
        strides[dim] = stride;
        stride = stride * shape[dim];
      }
  return strides;
}

} // namespace tw::graph
