#include "tile/Cells.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// Leaves the builder in the loop's body.
scf::ForOp openLoop(const Span &span, ValueRange carried) {
  IndexBuilder &builder = span.builder;
  auto loop = scf::ForOp::create(builder, toIndex(builder, span.begin), toIndex(builder, span.end),
                                 builder.valueOf(span.step), carried);
  if (span.unroll > 1)
    loop->setAttr(kUnrollAttr, builder.getI64IntegerAttr(span.unroll));
  builder.setInsertionPointToStart(loop.getBody());
  return loop;
}

} // namespace

Expr scalarOf(IndexBuilder &builder, Value tile) {
  return {builder, tensor::ExtractOp::create(builder, tile, ValueRange())};
}

Expr repeated(Expr scalar, int64_t count) {
  const Type type = RankedTensorType::get(count, scalar.elementType());
  return {scalar.builder(), SplatOp::create(scalar.builder(), type, scalar.value())};
}

Expr fromIndex(IndexBuilder &builder, Value index) {
  return {builder, builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), index)};
}

Value toIndex(IndexBuilder &builder, const Expr &integer) {
  const Expr known =
      integer.value() ? integer : fromIndex(builder, builder.valueOf(0)).like(integer);
  return builder.createOrFold<arith::IndexCastOp>(builder.getIndexType(), known.value());
}

Value Cells::view(const Expr &place, ArrayRef<int64_t> shape) const {
  const auto sizes = llvm::map_to_vector(shape, [&](int64_t n) { return builder->valueOf(n); });
  return ViewOp::create(*builder, builder->getType<ViewType>(getElementTypeOrSelf(memory)), memory,
                        toIndex(*builder, place), sizes, Tiles(shape.size(), builder->valueOf(1)));
}

Value Cells::load(const Expr &place, ArrayRef<int64_t> shape) const {
  const Type type = getElementTypeOrSelf(memory);
  return LoadOp::create(*builder, RankedTensorType::get(shape, type), view(place, shape),
                        Tiles(shape.size(), builder->valueOf(0)), SmallVector<bool>(shape.size()),
                        builder->getZeroAttr(type), /*any_padding=*/true);
}

void Cells::store(const Expr &place, const Expr &value) const {
  Value tile = value.value();
  if (!isa<TensorType>(tile.getType()))
    tile = SplatOp::create(*builder, RankedTensorType::get({}, tile.getType()), tile);
  const ArrayRef<int64_t> shape = cast<TensorType>(tile.getType()).getShape();
  StoreOp::create(*builder, tile, view(place, shape), Tiles(shape.size(), builder->valueOf(0)),
                  SmallVector<bool>(shape.size()));
}

void Span::forEach(llvm::function_ref<void(Expr)> body) const {
  const OpBuilder::InsertionGuard guard(builder);
  body(fromIndex(builder, openLoop(*this, {}).getInductionVar()));
}

Expr Span::fold(const Expr &initial, llvm::function_ref<Expr(Expr, Expr)> body) const {
  const OpBuilder::InsertionGuard guard(builder);
  scf::ForOp loop = openLoop(*this, initial.value());
  const Expr index = fromIndex(builder, loop.getInductionVar());
  scf::YieldOp::create(builder, body(index, {builder, loop.getRegionIterArg(0)}).value());
  return {builder, loop.getResult(0)};
}

} // namespace tw::tile
