#include "frontend/linalg/GraphOps.h"

#include "graph/Diagnostics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tw::frontend {
namespace {

Value emitEmpty(ImplicitLocOpBuilder &builder, const Shape &shape, Type elementType) {
  SmallVector<Value> sizes;
  for (const SizeExpr &size : shape)
    if (!size.constant())
      sizes.push_back(graph::SizeOp::create(builder, size));
  return tensor::EmptyOp::create(builder, graph::tensorType(shape, elementType), sizes);
}

} // namespace

Result<ElementType> elementTypeOf(Type type) {
  for (size_t index = 0; index < kElementInfo.size(); ++index)
    if (graph::mlirTypeOf(static_cast<ElementType>(index), type.getContext()) == storedTypeOf(type))
      return static_cast<ElementType>(index);
  return fail(ErrorKind::Unsupported, "the element type {} is not supported", printed(type))
      .note("use f8E4M3FN, f8E5M2, f16, bf16, f32, f64, i1, i8, i16, i32, i64 or index");
}

Type storedTypeOf(Type elementType) {
  return elementType.isIndex() ? IntegerType::get(elementType.getContext(), 64) : elementType;
}

Value emitIndexCast(ImplicitLocOpBuilder &builder, Value scalar, Type type) {
  return scalar.getType() == type ? scalar : builder.createOrFold<arith::IndexCastOp>(type, scalar);
}

Failure unsupported(Operation *op) {
  return fail(ErrorKind::Unsupported, "the op '{}' is not supported", printed(op->getName()))
      .at(sourceLocationOf(op->getLoc()));
}

Value emitFill(ImplicitLocOpBuilder &builder, Value scalar, const Shape &shape) {
  if (isa<TensorType>(scalar.getType())) {
    const AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
    GenericWriter writer(builder);
    return writer.map(writer.read(scalar, identity.getSliceMap(0, 0)), shape, identity);
  }
  scalar = emitIndexCast(builder, scalar, storedTypeOf(scalar.getType()));
  const Value empty = emitEmpty(builder, shape, scalar.getType());
  return linalg::FillOp::create(builder, scalar, empty).getResult(0);
}

Value emitReshape(ImplicitLocOpBuilder &builder, Value tensor, const Shape &shape) {
  const Type type = graph::tensorType(shape, getElementTypeOrSelf(tensor));
  return type == tensor.getType() ? tensor : graph::ReshapeOp::create(builder, type, tensor);
}

Value emitFloatCast(ImplicitLocOpBuilder &builder, Value value, Type type) {
  const Type from = getElementTypeOrSelf(value);
  if (from == type)
    return value;
  if (value.getType() == from) {
    if (from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
      return builder.createOrFold<arith::ExtFOp>(type, value);
    return arith::TruncFOp::create(builder, type, value);
  }
  const Shape shape = graph::shapeOf(value.getType());
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    return emitFill(builder, emitFloatCast(builder, fill.value(), type), shape);
  const AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
  GenericWriter writer(builder);
  return writer.map(emitFloatCast(writer.body, writer.read(value, identity), type), shape,
                    identity);
}

void emitRangeRefusal(ImplicitLocOpBuilder &builder, Value isOutside, Operation *op) {
  // Without the file's name, since the module is cached by its content.
  graph::RefuseOp::create(builder, isOutside,
                          fmt::format("an index of the '{}' at line {} is out of range",
                                      printed(op->getName()), sourceLocationOf(op->getLoc()).line));
}

bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
         !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
}

Result<Value> emitScalarOp(ImplicitLocOpBuilder &builder, Operation *op, ValueRange operands) {
  if (!isArithmetic(op) && !isa<arith::ConstantOp>(op))
    return unsupported(op);
  Type type = op->getResult(0).getType();
  if (isa<TensorType>(type) && !operands.empty())
    type = getElementTypeOrSelf(type);
  TW_CHECK(elementTypeOf(type));
  if (auto cut = dyn_cast<arith::TruncFOp>(op))
    if (cut.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      return unsupported(op).note("it can only round to the nearest even number");

  OperationState state(builder.getLoc(), op->getName(), operands, type);
  for (const StringRef name : {"value", "predicate"})
    if (const Attribute attribute = op->getInherentAttr(name).value_or(nullptr))
      state.addAttribute(name, attribute);
  return builder.create(state)->getResult(0);
}

GenericWriter::GenericWriter(ImplicitLocOpBuilder &builder) : body(builder), builder(builder) {
  body.setInsertionPointToEnd(&region.emplaceBlock());
}

Value GenericWriter::read(Value value, AffineMap indexing) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor)
    return value;
  for (auto [input, map, element] : llvm::zip(inputs, maps, region.getArguments()))
    if (input == value && map == indexing)
      return element;
  inputs.push_back(value);
  maps.push_back(indexing);
  return region.addArgument(tensor.getElementType(), builder.getLoc());
}

Value GenericWriter::read(Value value, AffineMap indexing, Type type) {
  return emitIndexCast(body, read(value, indexing), type);
}

Value GenericWriter::constant(TypedAttr value) { return arith::ConstantOp::create(builder, value); }

Value GenericWriter::size(const SizeExpr &size) {
  if (const std::optional<int64_t> fixed = size.constant())
    return constant(builder.getIndexAttr(*fixed));
  return graph::SizeOp::create(builder, size);
}

Value GenericWriter::index(unsigned loop) { return linalg::IndexOp::create(body, loop); }

Value GenericWriter::isBelow(Value index, const SizeExpr &end) {
  return arith::CmpIOp::create(body, arith::CmpIPredicate::ult, index, size(end));
}

bool GenericWriter::usesLoop(unsigned loop) {
  return llvm::any_of(maps, [&](AffineMap map) { return map.isFunctionOfDim(loop); }) ||
         llvm::any_of(region.getOps<linalg::IndexOp>(), [&](linalg::IndexOp index) {
           return index.getDim() == loop && !index->use_empty();
         });
}

Value GenericWriter::map(Value element, const Shape &shape, AffineMap indexing) {
  if (element.getParentBlock() != &region.front())
    return emitFill(builder, element, shape);
  if (element.getType().isIndex())
    element = arith::IndexCastOp::create(body, builder.getI64Type(), element);
  region.addArgument(element.getType(), builder.getLoc());
  return finish(element, emitEmpty(builder, shape, element.getType()), indexing);
}

Value GenericWriter::reduce(kernel::Combiner combiner, Value term, Value init,
                            const Shape &loopSizes, AffineMap indexing) {
  addWindow(loopSizes, indexing, term.getType());
  const Value total = region.addArgument(term.getType(), builder.getLoc());
  return finish(kernel::combine(body, builder.getLoc(), combiner, total, term), init, indexing);
}

Value GenericWriter::reduceAfresh(kernel::Combiner combiner, Value term, const Shape &loopSizes,
                                  AffineMap indexing) {
  Shape shape;
  for (unsigned dim = 0; dim < indexing.getNumResults(); ++dim)
    shape.push_back(loopSizes[indexing.getDimPosition(dim)]);
  const Value identity = constant(kernel::identityOf(combiner, term.getType()));
  return reduce(combiner, term, emitFill(builder, identity, shape), loopSizes, indexing);
}

/// An unused input gives their sizes to the loops that index no dimension by themselves.
void GenericWriter::addWindow(const Shape &loopSizes, AffineMap indexing, Type type) {
  Shape shape;
  SmallVector<AffineExpr> loops;
  for (auto [position, size] : llvm::enumerate(loopSizes)) {
    const AffineExpr loop = builder.getAffineDimExpr(position);
    const auto hasLoop = [&](AffineMap map) { return llvm::is_contained(map.getResults(), loop); };
    if (!hasLoop(indexing) && llvm::none_of(maps, hasLoop)) {
      shape.push_back(size);
      loops.push_back(loop);
    }
  }
  if (!loops.empty())
    read(emitEmpty(builder, shape, type),
         AffineMap::get(loopSizes.size(), 0, loops, builder.getContext()));
}

Value GenericWriter::finish(Value yielded, Value init, AffineMap indexing) {
  linalg::YieldOp::create(body, yielded);
  SmallVector<utils::IteratorType> loops;
  for (unsigned loop = 0; loop < indexing.getNumDims(); ++loop)
    loops.push_back(indexing.isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                                   : utils::IteratorType::reduction);
  maps.push_back(indexing);
  auto generic = linalg::GenericOp::create(builder, init.getType(), inputs, init, maps, loops);
  generic.getRegion().takeBody(region);
  return generic.getResult(0);
}

} // namespace tw::frontend
