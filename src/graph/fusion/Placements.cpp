#include "graph/fusion/Placements.h"

#include "graph/fusion/Ops.h"

using namespace mlir;

namespace tw::graph {

SizeExpr Placement::offsetOf(const Indices &indices) const {
  SizeExpr sum = offset;
  for (auto [index, stride] : llvm::zip_equal(indices, strides))
    sum = sum + index * stride;
  return sum;
}

Placements::Placements(const Program &program) : order(program.function()) {
  Block &body = program.function().front();
  for (auto [index, argument] : llvm::enumerate(program.signature.arguments))
    if (!argument.isScalar)
      add(body.getArgument(index), {Placement::Kind::Argument, static_cast<int>(index),
                                    argument.strides, argument.alignment});
  for (auto constant : body.getOps<arith::ConstantOp>())
    if (auto data = dyn_cast<ElementsAttr>(constant.getValue())) {
      add(constant, {Placement::Kind::Constant, static_cast<int>(constants.size()),
                     rowMajorStrides(shapeOf(constant.getType()))});
      constants.push_back(data);
    }
}

Placement Placements::ofResult(size_t index, const Parameter &result) {
  return {Placement::Kind::Result, static_cast<int>(index), result.strides, result.alignment};
}

const Placement *Placements::find(Value tensor) const {
  const auto found = placements.find(tensor);
  return found == placements.end() ? nullptr : &found->second;
}

bool Placements::add(Value tensor, const Placement &placement) {
  return placements.try_emplace(tensor, placement).second;
}

Placement Placements::store(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (add(tensor, {Placement::Kind::Temporary, static_cast<int>(temporaries.size()),
                   order.stridesOf(tensor)}))
    temporaries.push_back(type);
  return *find(tensor);
}

Placement Placements::storeBehindViews(Value tensor) {
  if (find(tensor) != nullptr)
    return *find(tensor);
  const Shape shape = shapeOf(tensor.getType());
  Indices indices;
  for (auto [dim, size] : llvm::enumerate(shape))
    indices.push_back(size == 1 ? 0 : axisIndex(static_cast<int>(dim)));
  auto seenThrough = [&](Placement source, const Indices &before) {
    source.strides = coefficientsOf(source.offsetOf(before), shape.size());
    source.offset = source.strides.back();
    source.strides.pop_back();
    return source;
  };

  Operation *op = tensor.getDefiningOp();
  if (op->hasAttr(kStoredAttr))
    return store(tensor);
  if (auto slice = dyn_cast<SliceOp>(op); slice && !slice.getPadding())
    return seenThrough(storeBehindViews(slice.getSource()), indicesBeforeSlice(slice, indices));
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    const Shape from = shapeOf(originOf(reshape).getType());
    const Placement source = storeBehindViews(originOf(reshape));
    if (reshapesLinearly(from, shape, &source.strides))
      return seenThrough(source, indicesBeforeReshape(from, shape, indices));
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && isView(op)) {
    auto yielded = dyn_cast<BlockArgument>(generic.getBody()->getTerminator()->getOperand(0));
    if (yielded && yielded.getOwner() == generic.getBody()) {
      OpOperand *input = generic.getMatchingOpOperand(yielded);
      const auto before =
          applyMap(generic.getMatchingIndexingMap(input), loopsAt(generic, indices));
      if (before && isa<TensorType>(input->get().getType()))
        return seenThrough(storeBehindViews(input->get()), *before);
    }
  }
  return store(tensor);
}

Placement Placements::storeReshaped(ReshapeOp reshape) {
  const Value origin = originOf(reshape);
  Placement placement = store(reshape);
  placement.strides = placement.strides == rowMajorStrides(shapeOf(reshape.getType()))
                          ? rowMajorStrides(shapeOf(origin.getType()))
                          : order.stridesOf(origin);
  return placement;
}

Placement Placements::addFault(StringAttr message) {
  faults.push_back(message);
  return {Placement::Kind::Fault, static_cast<int>(faults.size()) - 1};
}

} // namespace tw::graph
