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

int64_t depthOf(tile::DotOp dot) { return dot.getLhs().getType().getDimSize(1); }

/// Whether the loops that carry a dot's sums might add so many products of bytes that i32
/// overflows.
bool mayOverflow(tile::DotOp dot) {
  constexpr double kSafeTerms = INT32_MAX / (255.0 * 255.0);
  auto terms = static_cast<double>(depthOf(dot));
  for (auto loop = dot->getParentOfType<scf::ForOp>(); loop && loop.getNumResults() > 0;
       loop = loop->getParentOfType<scf::ForOp>()) {
    const std::optional<APInt> trips = loop.getStaticTripCount();
    terms *= trips ? trips->roundToDouble() : kSafeTerms + 1;
  }
  return terms > kSafeTerms;
}

Id emitOuterProducts(Emitter &emitter, tile::DotOp dot) {
  const Extents shape = dot.getType().getShape();
  auto addProduct = [&](const Ids &arguments) -> Ids {
    const Id column = emitter.slice(emitter.of(dot.getLhs()), 1, arguments[0]);
    const Id row = emitter.slice(emitter.of(dot.getRhs()), 0, arguments[0]);
    const Id product = emitter.apply(
        op::kMulI, {emitter.broadcast(column, shape, {0}), emitter.broadcast(row, shape, {1})});
    return {emitter.apply(op::kAddI, {arguments[1], product})};
  };
  const Ids range{emitter.count(0), emitter.count(depthOf(dot)), emitter.count(1)};
  return emitter.loop(range[0], range[1], range[2], {emitter.of(dot.getAccumulator())}, addProduct)
      .front();
}

} // namespace

Id emitDot(Emitter &emitter, tile::DotOp dot) {
  const Type element = dot.getType().getElementType();
  const Id sums = emitter.of(dot.getAccumulator());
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
  // The instruction saturates where we wrap, so long sums are added outside of it.
  const bool addsAfter = element.isInteger(32) && mayOverflow(dot);
  const Id start =
      addsAfter ? emitter.constant(emitter.types.getZeroAttr(element), dot.getType().getShape())
                : emitter.resize(sums, emitter.types.getI32Type());
  const Id result = emitter.emit(op::kMmaI, emitter.typeOf(start),
                                 {emitter.of(lhs->tile), emitter.of(rhs->tile), start},
                                 {lhs->signedness, rhs->signedness});
  return addsAfter ? emitter.apply(op::kAddI, {sums, result}) : emitter.resize(result, element);
}

} // namespace tw::cutile
