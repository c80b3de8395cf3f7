// Toy's simplifications. They only drop or move data: arithmetic is left for the kernels.
//
//   transpose(transpose(x))   x
//   reshape(x)                x, if it has that shape
//   reshape(reshape(x))       reshape(x)
//   reshape(literal)          a literal of that shape
//   literal.field             that field's literal
//
// A reshape whose counts do not match is left alone, for shape inference to report.
#include "frontend/toy/ToyDialect.h"

using namespace mlir;

namespace tw::toy {
namespace {

bool keepsCount(ReshapeOp reshape) {
  const TensorType input = reshape.getInput().getType();
  return input.hasStaticShape() && input.getNumElements() == reshape.getType().getNumElements();
}

OpFoldResult ifSameType(Value value, Type type) {
  return value.getType() == type ? value : OpFoldResult();
}

} // namespace

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }
OpFoldResult StructConstantOp::fold(FoldAdaptor) { return getValue(); }
OpFoldResult CastOp::fold(FoldAdaptor) { return ifSameType(getInput(), getType()); }

OpFoldResult StructAccessOp::fold(FoldAdaptor adaptor) {
  auto fields = dyn_cast_if_present<ArrayAttr>(adaptor.getInput());
  return fields ? fields[getIndex()] : Attribute();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<TransposeOp>();
  return inner ? ifSameType(inner.getInput(), getType()) : OpFoldResult();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  if (const OpFoldResult same = ifSameType(getInput(), getType()))
    return same;
  auto literal = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput());
  if (literal && literal.getType().getRank() == 0)
    return literal.resizeSplat(getType());
  if (!keepsCount(*this))
    return {};
  if (literal)
    return literal.reshape(getType());
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (!inner || !keepsCount(inner))
    return {};
  getInputMutable().assign(inner.getInput());
  return getResult();
}

} // namespace tw::toy
