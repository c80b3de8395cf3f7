#include "frontend/linalg/Body.h"

#include "graph/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tw::frontend {
namespace {

bool isGather(Operation *op) { return isa<tensor::ExtractOp, memref::LoadOp>(op); }

/// Without the array that a gather reads.
ValueRange scalarOperandsOf(Operation *op) {
  return op->getOperands().drop_front(isGather(op) ? 1 : 0);
}

} // namespace

Body::Body(Importing importing, Block &block, Shape loopSizes, SmallVector<Operand> operands)
    : importing(importing), block(block), loops(std::move(loopSizes)),
      operands(std::move(operands)),
      scalarMap(AffineMap::get(loops.size(), 0, importing.builder.getContext())) {}

Failure Body::unsupportedReduction() const {
  return fail(ErrorKind::Unsupported, "'{}' has a reduction of a form that is not supported",
              printed(block.getParentOp()->getName()))
      .note(
          "yield a sum, product, maximum, minimum, and, or or xor of the output and a term that "
          "depends on no reduced output, or select such a term where a maximum or minimum changes");
}

Status Body::check() {
  const auto spanOfLoop = [&](size_t loop) {
    return Span{0, importing.sizes.resolve(loops[loop]) - 1};
  };
  if (operands.empty())
    for (const BlockArgument index : block.getArguments())
      spans[index] = spanOfLoop(index.getArgNumber());
  const std::string owner = printed(block.getParentOp()->getName());
  for (Operation &op : block.without_terminator()) {
    if (!isArithmetic(&op) && !isGather(&op) && !isa<arith::ConstantOp, linalg::IndexOp>(op))
      return unsupported(&op).note(
          "the body of '{}' may hold arith, math, linalg.index, tensor.extract and memref.load",
          owner);
    if (llvm::any_of(scalarOperandsOf(&op).getTypes(), llvm::IsaPred<ShapedType>) ||
        (isGather(&op) && op.getOperand(0).getParentBlock() == &block))
      return unsupported(&op).note("the body of '{}' works on scalars", owner);
    if (isGather(&op))
      TW_CHECK(checkGather(&op));
    const auto given =
        llvm::map_to_vector<2>(op.getOperands(), [&](Value it) { return spanOf(it); });
    auto index = dyn_cast<linalg::IndexOp>(op);
    spans[op.getResult(0)] = index ? spanOfLoop(index.getDim()) : frontend::spanOf(&op, given);
  }
  return {};
}

Span Body::spanOf(Value value) const {
  const std::optional<SizeExpr> size = importing.values.knownSize(value);
  return size ? Span{size, size} : spans.lookup(value);
}

Status Body::checkGather(Operation *gather) {
  const Shape shape = importing.sizes.resolve(importing.values.shapeOf(gather->getOperand(0)));
  SmallVector<Value> indices;
  Shape bounds;
  for (auto [index, size] : llvm::zip(scalarOperandsOf(gather), shape))
    if (!spanOf(index).isWithin(size)) {
      indices.push_back(index);
      bounds.push_back(size);
    }
  if (indices.empty())
    return {};

  ImplicitLocOpBuilder &builder = importing.builder;
  GenericWriter writer(builder);
  TW_TRY(const auto copies, copyAsIs(indices, writer));
  Value isOutside = writer.constant(builder.getBoolAttr(false));
  for (auto [index, copied, size] : llvm::zip(indices, copies, bounds))
    isOutside = writer.body.createOrFold<arith::OrIOp>(
        arith::CmpIOp::create(writer.body, arith::CmpIPredicate::uge,
                              countedFromStart(index, copied, size, writer), writer.size(size)),
        isOutside);
  // A lookup of rows checks each index once, and not once for each element of its row.
  Shape walked = loops;
  for (auto [loop, size] : llvm::enumerate(walked))
    if (!writer.usesLoop(loop))
      size = 1;
  emitRangeRefusal(builder, writer.reduceAfresh(kernel::Combiner::Or, isOutside, walked, scalarMap),
                   gather);
  return {};
}

Value Body::countedFromStart(Value index, Value copy, const SizeExpr &size,
                             GenericWriter &writer) const {
  if (spanOf(index).isNeverNegative())
    return copy;
  const Value isNegative =
      arith::CmpIOp::create(writer.body, arith::CmpIPredicate::slt, copy, writer.size(0));
  const Value fromEnd = arith::AddIOp::create(writer.body, copy, writer.size(size));
  return arith::SelectOp::create(writer.body, isNegative, fromEnd, copy);
}

Result<SmallVector<Value>> Body::copy(ValueRange roots, GenericWriter &writer) {
  TW_TRY(auto copies, copyAsIs(roots, writer));
  for (Value &copied : copies)
    copied = emitIndexCast(writer.body, copied, storedTypeOf(copied.getType()));
  return copies;
}

Result<SmallVector<Value>> Body::copyAsIs(ValueRange roots, GenericWriter &writer) {
  DenseSet<Value> needed(roots.begin(), roots.end());
  for (Operation &op : llvm::reverse(block.without_terminator()))
    if (op.getNumResults() == 1 && needed.contains(op.getResult(0)))
      needed.insert_range(op.getOperands());

  IRMapping copies;
  for (const BlockArgument argument : block.getArguments()) {
    const unsigned number = argument.getArgNumber();
    if (!needed.contains(argument))
      continue;
    if (operands.empty())
      copies.map(argument, writer.index(number));
    else if (operands[number].contents)
      copies.map(argument,
                 writer.read(operands[number].contents, operands[number].map, argument.getType()));
    else
      return unsupportedReduction();
  }
  const auto copyOf = [&](Value value) {
    return copies.contains(value)
               ? copies.lookup(value)
               : writer.read(importing.values.read(value), scalarMap, value.getType());
  };
  for (Operation &op : block.without_terminator()) {
    if (op.getNumResults() != 1 || !needed.contains(op.getResult(0)))
      continue;
    TW_TRY(const Value copied,
           copyOp(&op, llvm::map_to_vector(scalarOperandsOf(&op), copyOf), writer));
    copies.map(op.getResult(0), copied);
  }
  return llvm::map_to_vector<6>(roots, copyOf);
}

Result<Value> Body::copyOp(Operation *op, ValueRange arguments, GenericWriter &writer) {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return writer.index(index.getDim());
  if (isGather(op))
    return copyGather(op, arguments, writer);
  return emitScalarOp(isa<arith::ConstantOp>(op) ? importing.builder : writer.body, op, arguments);
}

Value Body::copyGather(Operation *gather, ValueRange indices, GenericWriter &writer) {
  const Value source = importing.values.read(gather->getOperand(0));
  const Type type = gather->getResult(0).getType();
  if (indices.empty())
    return writer.read(source, scalarMap, type);
  SmallVector<Value> counted;
  for (auto [index, copied, size] :
       llvm::zip(scalarOperandsOf(gather), indices, graph::shapeOf(source.getType())))
    counted.push_back(countedFromStart(index, copied, size, writer));
  return emitIndexCast(writer.body, tensor::ExtractOp::create(writer.body, source, counted), type);
}

} // namespace tw::frontend
