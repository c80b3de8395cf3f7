#include "backend/cutile/Dot.h"

using namespace mlir;

namespace tw::cutile {
namespace {

struct ByteOperand {
  Value tile;
  Option signedness;
};

/// The bytes that an operand is, or is widened from.
std::optional<ByteOperand> bytesBehind(Value operand) {
  Operation *op = operand.getDefiningOp();
  const Value narrow =
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) ? op->getOperand(0) : operand;
  if (!getElementTypeOrSelf(narrow).isInteger(8))
    return std::nullopt;
  return ByteOperand{narrow, isa_and_present<arith::ExtUIOp>(op) ? op::kUnsigned : op::kSigned};
}

Id emitOuterProducts(Emitter &emitter, tile::DotOp dot) {
  auto count = [&](int64_t value) {
    return emitter.constant(emitter.types.getI32IntegerAttr(static_cast<int32_t>(value)));
  };
  const Extents shape = dot.getType().getShape();
  auto addProduct = [&](const Ids &arguments) -> Ids {
    const Id column = emitter.slice(emitter.of(dot.getLhs()), 1, arguments[0]);
    const Id row = emitter.slice(emitter.of(dot.getRhs()), 0, arguments[0]);
    const Id product = emitter.apply(
        op::kMulI, {emitter.broadcast(column, shape, {0}), emitter.broadcast(row, shape, {1})});
    return {emitter.apply(op::kAddI, {arguments[1], product})};
  };
  const Ids range{count(0), count(dot.getLhs().getType().getDimSize(1)), count(1)};
  return emitter.loop(range[0], range[1], range[2], {emitter.of(dot.getAccumulator())}, addProduct)
      .front();
}

} // namespace

Id emitDot(Emitter &emitter, tile::DotOp dot) {
  const Type element = dot.getType().getElementType();
  Id sums = emitter.of(dot.getAccumulator());
  if (isa<FloatType>(element)) {
    auto operand = [&](Value tile) {
      return dot.getTf32() ? emitter.cast(op::kFToF, emitter.of(tile), emitter.types.getTF32Type())
                           : emitter.of(tile);
    };
    return emitter.emit(op::kMmaF, emitter.typeOf(sums),
                        {operand(dot.getLhs()), operand(dot.getRhs()), sums});
  }
  const std::optional<ByteOperand> lhs = bytesBehind(dot.getLhs());
  const std::optional<ByteOperand> rhs = bytesBehind(dot.getRhs());
  if (!lhs || !rhs || element.isInteger(64))
    return emitOuterProducts(emitter, dot);
  sums = emitter.resize(sums, emitter.types.getI32Type());
  sums = emitter.emit(op::kMmaI, emitter.typeOf(sums),
                      {emitter.of(lhs->tile), emitter.of(rhs->tile), sums},
                      {lhs->signedness, rhs->signedness});
  return emitter.resize(sums, element);
}

} // namespace tw::cutile
