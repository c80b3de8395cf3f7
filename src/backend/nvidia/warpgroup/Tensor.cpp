#include "backend/nvidia/warpgroup/Tensor.h"

#include "backend/simt/DotPlan.h"
#include "backend/simt/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

constexpr int64_t kChunkBytes = 16;
constexpr int64_t kNarrowestSwizzle = 32;
constexpr int64_t kLongestSide = 256;
/// An offset's low bits go into one coordinate, and its high bits into another.
constexpr int kLowBits = 30;

bool isNonNegative(Value index) {
  if (const std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant >= 0;
  Operation *op = index.getDefiningOp();
  if (!op || isa<tile::ProgramIdOp, arith::DivUIOp, arith::RemUIOp, arith::IndexCastUIOp>(op))
    return true;
  return isa<arith::AddIOp, arith::MulIOp, arith::FloorDivSIOp, arith::MinSIOp, arith::MaxSIOp>(
             op) &&
         llvm::all_of(op->getOperands(), isNonNegative);
}

} // namespace

std::optional<Tensor> Tensor::of(const simt::Access &access) {
  tile::ViewOp view = access.view;
  const int64_t bytes = simt::bytesOf(access.elementType);
  if (access.shape.size() != 2 || std::max(access.shape[0], access.shape[1]) > kLongestSide ||
      access.shape[access.fastDim] * bytes < kNarrowestSwizzle)
    return std::nullopt;
  const Value stride = view.getStrides()[1 - access.fastDim];
  const std::optional<SizeExpr> lineStride = simt::sizeOf(stride);
  const std::optional<SizeExpr> offset = simt::sizeOf(view.getOffset());
  // The widest access of a thread needs the same alignment as the copy engine.
  if (access.width * bytes != kChunkBytes || !lineStride || *lineStride == 0 ||
      !isNonNegative(stride) || !(offset || isNonNegative(view.getOffset())))
    return std::nullopt;
  Tensor tensor{.view = view,
                .indices = {access.indices[0], access.indices[1]},
                .shape = {access.shape[0], access.shape[1]},
                .lineStride = *lineStride,
                .offset = offset,
                .fastDim = access.fastDim,
                .elementBytes = bytes,
                .boxLines = access.shape[1 - access.fastDim],
                .hasWholeChunks = access.edgeWidth == access.width};
  for (const int dim : {0, 1}) {
    const std::optional<SizeExpr> size = simt::sizeOf(view.getSizes()[dim]);
    if (!size || size->constant().value_or(0) > runtime::TensorMap::kLargestSize)
      return std::nullopt;
    tensor.sizes[dim] = *size;
  }
  return tensor;
}

std::optional<Tensor> Tensor::ofLoaded(Value tile) {
  const Value loaded = simt::stagedLoadOf(tile);
  auto load = loaded ? loaded.getDefiningOp<tile::LoadOp>() : tile::LoadOp();
  return load ? of(simt::Access(load)) : std::nullopt;
}

simt::SharedLayout Tensor::layout(std::array<int64_t, 2> dims) const {
  const auto fast = static_cast<int>(dims[fastDim]);
  return {.order = simt::digitsBetween(fast, 1, panelWidth()) +
                   simt::digitsBetween(static_cast<int>(dims[1 - fastDim]), 1, lines()) +
                   simt::digitsBetween(fast, panelWidth(), shape[fastDim]),
          .elementBytes = elementBytes,
          .swizzle = simt::Swizzle::ofRows(lineBytes())};
}

int64_t Tensor::offsetOf(int dim, int64_t position) const {
  if (dim != fastDim)
    return position * lineBytes();
  return position / panelWidth() * panelBytes() + position % panelWidth() * elementBytes;
}

runtime::TensorMap Tensor::map() const {
  const auto buffer = cast<BlockArgument>(tile::ViewOp(view).getBuffer());
  runtime::TensorMap map{
      .operand = static_cast<int>(buffer.getArgNumber()),
      .offset = offset.value_or(0) * elementBytes,
      .dimensions = {{sizes[fastDim], elementBytes, static_cast<int>(panelWidth())},
                     {sizes[1 - fastDim], lineStride * elementBytes, static_cast<int>(boxLines)}},
      .swizzle = static_cast<int>(lineBytes())};
  if (!offset)
    for (const int64_t stride : {kChunkBytes, kChunkBytes << kLowBits})
      map.dimensions.push_back({int64_t{1} << kLowBits, stride, 1});
  return map;
}

Pieces Tensor::corner(const simt::Thread &thread, function_ref<Value(Value)> scalarOf) const {
  simt::CodeBuilder &builder = thread.builder;
  const auto integer = [&](Value index, Type type) {
    return builder.createOrFold<arith::IndexCastOp>(type, scalarOf(index));
  };
  const Type i32 = builder.getI32Type();
  Pieces coordinates{integer(indices[fastDim], i32), integer(indices[1 - fastDim], i32)};
  if (offset)
    return coordinates;
  const Value chunks =
      arith::DivUIOp::create(builder, integer(tile::ViewOp(view).getOffset(), builder.getI64Type()),
                             thread.i64(kChunkBytes / elementBytes));
  const Value low = arith::AndIOp::create(builder, chunks, thread.i64((1 << kLowBits) - 1));
  const Value high = arith::ShRUIOp::create(builder, chunks, thread.i64(kLowBits));
  coordinates.append({thread.resize(low, i32), thread.resize(high, i32)});
  return coordinates;
}

} // namespace tw::nvidia
