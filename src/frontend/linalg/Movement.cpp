#include "frontend/linalg/Movement.h"

#include "frontend/linalg/Body.h"
#include "graph/Diagnostics.h"
#include "support/SizeSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::frontend {
namespace {

/// The way of linalg.pack, which linalg.unpack goes backwards. For 5 x 20 elements in tiles of
/// 2 x 4, it pads to (6, 20), splits that into (3, 2, 5, 4), and transposes to (3, 5, 2, 4).
struct Tiling {
  Shape padded;
  Shape split;
  /// For each dimension of the packed array, which of `split` it is.
  SmallVector<int64_t> order;
};

Shape withoutDims(const Shape &shape, const llvm::SmallBitVector &dropped) {
  Shape kept;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (!dropped.test(dim))
      kept.push_back(size);
  return kept;
}

class MovementImporter : Importing {
public:
  MovementImporter(Operation *op, Importing importing) : Importing(importing), op(op) {}

  std::optional<Status> run() {
    return llvm::TypeSwitch<Operation *, std::optional<Status>>(op)
        .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
            [&](auto slice) { return importSlice(slice, slice.getDroppedDims()); })
        .Case([&](tensor::InsertSliceOp insert) { return importInsertSlice(insert); })
        .Case<tensor::ExtractOp, memref::LoadOp>(
            [&](auto load) { return importLoad(load.getIndices()); })
        .Case<tensor::InsertOp, memref::StoreOp>(
            [&](auto store) { return importStore(store.getIndices()); })
        .Case([&](tensor::PadOp pad) { return importPad(pad); })
        .Case([&](tensor::GenerateOp generate) { return importGenerate(generate); })
        .Case<tensor::ConcatOp, graph::ConcatOp>(
            [&](auto concat) { return importConcat(concat.getDim()); })
        .Case([&](linalg::PackOp pack) { return importPack(pack); })
        .Case([&](linalg::UnPackOp unpack) { return importUnpack(unpack); })
        .Case([&](graph::SliceOp slice) { return importPrintedSlice(slice); })
        .Default([](Operation *) { return std::nullopt; });
  }

private:
  Status define(Value contents) { return values.define(op->getResult(0), contents); }

  Status requireShape(std::string_view what, const Shape &given, const Shape &wanted) {
    if (!sizes.unify(given, wanted, op->getLoc()))
      return fail(ErrorKind::Shape, "'{}' needs {} of shape {}, not {}", printed(op->getName()),
                  what, sizes.str(wanted), sizes.str(given));
    return {};
  }

  std::vector<Number> numbersFrom(ArrayRef<OpFoldResult> indices) {
    std::vector<Number> numbers;
    for (const OpFoldResult index : indices)
      if (const std::optional<SizeExpr> size = values.knownSize(index))
        numbers.emplace_back(*size);
      else
        numbers.emplace_back(values.read(cast<Value>(index)));
    return numbers;
  }

  Result<Window> windowOf(OffsetSizeAndStrideOpInterface slice, Value whole) {
    TW_TRY(Shape shape, values.shapeFrom(slice.getMixedSizes()));
    Window window{std::move(shape), numbersFrom(slice.getMixedOffsets()),
                  numbersFrom(slice.getMixedStrides())};
    TW_CHECK(requireWithin(builder, sizes, window, values.shapeOf(whole), op));
    return window;
  }

  Result<Window> elementAt(ValueRange indices, Value whole) {
    Window window = Window::at({}, Shape(indices.size(), 1));
    window.starts = numbersFrom(getAsOpFoldResult(indices));
    TW_CHECK(requireWithin(builder, sizes, window, values.shapeOf(whole), op));
    return window;
  }

  Status importSlice(OffsetSizeAndStrideOpInterface slice, const llvm::SmallBitVector &dropped) {
    TW_TRY(const Window window, windowOf(slice, op->getOperand(0)));
    return values.defineView(op->getResult(0), op->getOperand(0),
                             withoutDims(window.shape, dropped), window);
  }

  Status importInsertSlice(tensor::InsertSliceOp insert) {
    TW_TRY(const Window window, windowOf(insert, insert.getDest()));
    TW_CHECK(requireShape("a source", values.shapeOf(insert.getSource()),
                          withoutDims(window.shape, insert.getDroppedDims())));
    const Value part = emitReshape(builder, values.read(insert.getSource()), window.shape);
    return define(emitWrite(builder, values.read(insert.getDest()), window, part));
  }

  Status importLoad(ValueRange indices) {
    TW_TRY(const Window window, elementAt(indices, op->getOperand(0)));
    return define(
        emitReshape(builder, emitRead(builder, values.read(op->getOperand(0)), window), {}));
  }

  Status importStore(ValueRange indices) {
    const Value whole = op->getOperand(1);
    TW_TRY(const Window window, elementAt(indices, whole));
    const Value part = emitFill(builder, values.read(op->getOperand(0)), window.shape);
    const Value contents = emitWrite(builder, values.read(whole), window, part);
    if (op->getNumResults() == 1)
      return define(contents);
    values.write(whole, contents);
    return {};
  }

  /// The op's body gives each element from its indices.
  Result<Value> generate(const Shape &shape) {
    Block &block = op->getRegion(0).front();
    Body body(*this, block, shape);
    TW_CHECK(body.check());
    GenericWriter writer(builder);
    TW_TRY(const auto elements, body.copy(block.getTerminator()->getOperands(), writer));
    return writer.map(elements.front(), shape, builder.getMultiDimIdentityMap(shape.size()));
  }

  Status importGenerate(tensor::GenerateOp generator) {
    const auto type = cast<RankedTensorType>(generator.getType());
    TW_CHECK(elementTypeOf(type.getElementType()));
    TW_TRY(const Shape shape, values.shapeFrom(getMixedValues(
                                  type.getShape(), generator.getDynamicExtents(), builder)));
    TW_TRY(const Value contents, generate(shape));
    return define(contents);
  }

  Status importPad(tensor::PadOp pad) {
    const Shape inner = values.shapeOf(pad.getSource());
    Shape starts;
    Shape shape;
    for (auto [size, low, high] : llvm::zip(inner, pad.getMixedLowPad(), pad.getMixedHighPad())) {
      TW_TRY(starts.emplace_back(), values.sizeOf(low));
      TW_TRY(const SizeExpr after, values.sizeOf(high));
      shape.push_back(starts.back() + size + after);
    }
    TW_CHECK(sizes.requireShape(shape, op->getLoc()));
    TW_TRY(const Value padding, generate(shape));
    return define(
        emitWrite(builder, padding, Window::at(starts, inner), values.read(pad.getSource())));
  }

  Status importConcat(size_t dim) {
    Shape shape = values.shapeOf(op->getOperand(0));
    SizeExpr length;
    SmallVector<Value> inputs;
    for (const Value input : op->getOperands()) {
      const Shape own = values.shapeOf(input);
      shape[dim] = own[dim];
      TW_CHECK(requireShape("an input", own, shape));
      length = joinedSize(length, own[dim]);
      inputs.push_back(values.read(input));
    }
    shape[dim] = length;
    return define(graph::ConcatOp::create(
        builder, graph::tensorType(shape, getElementTypeOrSelf(inputs.front())), inputs, dim));
  }

  template <typename Relayout>
  Result<Tiling> tilingOf(Relayout relayout, Value plain, Value packed) {
    TW_TRY(const Shape tiles, values.shapeFrom(relayout.getMixedTiles()));
    const ArrayRef<int64_t> tiledDims = relayout.getInnerDimsPos();
    Tiling tiling{.padded = values.shapeOf(plain)};
    SmallVector<int64_t> inner(tiles.size());
    for (auto [dim, size] : llvm::enumerate(tiling.padded)) {
      tiling.order.push_back(std::ssize(tiling.split));
      const size_t tile = llvm::find(tiledDims, static_cast<int64_t>(dim)) - tiledDims.begin();
      if (tile == tiles.size()) {
        tiling.split.push_back(size);
        continue;
      }
      if (!sizes.require({Guard::Kind::AtMost, 1, tiles[tile]}, op->getLoc()))
        return fail(ErrorKind::Shape, "'{}' cannot have empty tiles", printed(op->getName()));
      const SizeExpr count = ceilDiv(sizes.resolve(size), tiles[tile]);
      inner[tile] = std::ssize(tiling.split) + 1;
      llvm::append_values(tiling.split, count, tiles[tile]);
      size = count * tiles[tile];
    }
    if (!relayout.getOuterDimsPerm().empty())
      tiling.order = applyPermutation(tiling.order, relayout.getOuterDimsPerm());
    tiling.order.append(inner);
    const auto wanted = applyPermutation(ArrayRef(tiling.split), tiling.order);
    TW_CHECK(
        requireShape("a packed array", values.shapeOf(packed), {wanted.begin(), wanted.end()}));
    return tiling;
  }

  /// Dimension i of the result is dimension order[i] of `source`.
  Value emitTranspose(Value source, ArrayRef<int64_t> order) {
    const auto shape =
        applyPermutation(ArrayRef<SizeExpr>(graph::shapeOf(source.getType())), order);
    GenericWriter writer(builder);
    const Value element = writer.read(
        source, AffineMap::getPermutationMap(invertPermutationVector(order), op->getContext()));
    return writer.map(element, {shape.begin(), shape.end()},
                      builder.getMultiDimIdentityMap(order.size()));
  }

  Status importPack(linalg::PackOp pack) {
    TW_TRY(const Tiling tiling, tilingOf(pack, pack.getSource(), pack.getDest()));
    const Shape shape = values.shapeOf(pack.getSource());
    Value padded = values.read(pack.getSource());
    if (const Value padding = pack.getPaddingValue())
      padded = emitWrite(builder, emitFill(builder, values.read(padding), tiling.padded),
                         Window::at(Shape(shape.size()), shape), padded);
    else
      TW_CHECK(requireShape("a padding value, or a source", shape, tiling.padded));
    return define(emitTranspose(emitReshape(builder, padded, tiling.split), tiling.order));
  }

  Status importUnpack(linalg::UnPackOp unpack) {
    TW_TRY(const Tiling tiling, tilingOf(unpack, unpack.getDest(), unpack.getSource()));
    const Shape shape = values.shapeOf(unpack.getDest());
    const Value split =
        emitTranspose(values.read(unpack.getSource()), invertPermutationVector(tiling.order));
    return define(emitRead(builder, emitReshape(builder, split, tiling.padded),
                           Window::at(Shape(shape.size()), shape)));
  }

  Status importPrintedSlice(graph::SliceOp slice) {
    TW_TRY(const Shape shape, values.printedShapeOf(op));
    TW_TRY(const Shape starts, values.translatePrinted(slice.getStarts().getSizes()));
    Window window = Window::at(starts, shape);
    for (auto [number, step] : llvm::zip(window.steps, slice.getSteps()))
      number = SizeExpr(step);
    if (!slice.getPadding())
      TW_CHECK(requireWithin(builder, sizes, window, values.shapeOf(slice.getSource()), op));
    return define(graph::SliceOp::create(
        builder, graph::tensorType(shape, getElementTypeOrSelf(slice.getType())),
        values.read(slice.getSource()), graph::SizesAttr::get(op->getContext(), starts),
        slice.getStepsAttr(), slice.getPaddingAttr()));
  }

  Operation *op;
};

} // namespace

std::optional<Status> importMovement(Operation *op, Importing importing) {
  return MovementImporter(op, importing).run();
}

} // namespace tw::frontend
