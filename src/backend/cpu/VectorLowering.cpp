#include "backend/cpu/VectorLowering.h"

#include "backend/cpu/Memory.h"
#include "backend/cpu/Shuffles.h"
#include "backend/cpu/WordInstructions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kChains = 4;

int64_t widestElementBytes(func::FuncOp function) {
  int64_t widest = 1;
  function.walk([&](Operation *op) {
    // These also serve the masks and offsets of narrower types.
    if (isa<tile::IotaOp, tile::SplatOp, tile::BroadcastOp>(op))
      return;
    for (const Type type : op->getResultTypes())
      if (auto tile = dyn_cast<TensorType>(type); tile && tile.getNumElements() > 1)
        widest = std::max(widest, graph::storageBytes(tile.getElementType()));
  });
  return widest;
}

bool isWidening(Operation *op) {
  return isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op);
}

/// Each element of a dot's left operand is broadcast, which is free when it comes from memory.
bool isOnlyBroadcast(Value tile) {
  return llvm::all_of(tile.getUses(), [](OpOperand &use) {
    if (isWidening(use.getOwner()))
      return isOnlyBroadcast(use.getOwner()->getResult(0));
    return isa<tile::DotOp, tile::WordDotOp>(use.getOwner()) && use.getOperandNumber() == 0;
  });
}

/// The shape of a tile, with rank 0 taken as one element.
SmallVector<int64_t> shapeOf(Value tile) {
  const ArrayRef<int64_t> shape = cast<TensorType>(tile.getType()).getShape();
  return shape.empty() ? SmallVector<int64_t>{1} : llvm::to_vector(shape);
}

class VectorLowering : public PieceLowering {
public:
  VectorLowering(func::FuncOp function, const CpuChip &chip)
      : PieceLowering(function.getLoc()), function(function), chip(chip),
        lanes(chip.vectorBytes / widestElementBytes(function)),
        pointer(builder.getType<LLVM::LLVMPointerType>()) {}

  Result<int64_t> run() {
    builder.setInsertionPoint(function);
    const Type word = builder.getI64Type();
    auto entry =
        LLVM::LLVMFuncOp::create(builder, function.getName(),
                                 LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                                             {pointer, word, word, pointer}));
    entry.setTuneCpu(StringRef(chip.tuning));
    entry.setNoUnwind(true);
    builder.setInsertionPointToStart(entry.addEntryBlock(builder));
    scratch = entry.getArgument(3);
    for (const BlockArgument argument : function.getArguments())
      define(argument, {readOperand(entry.getArgument(0), argument)});
    auto programs = scf::ForOp::create(builder, asIndex(entry.getArgument(1)),
                                       asIndex(entry.getArgument(2)), indexConstant(1));
    LLVM::ReturnOp::create(builder, ValueRange());
    program = programs.getInductionVar();
    builder.setInsertionPointToStart(programs.getBody());
    TW_CHECK(lowerBlock(function.front()));
    function.erase();
    return scratchBytes;
  }

private:
  Value asIndex(Value word) {
    return arith::IndexCastOp::create(builder, builder.getIndexType(), word);
  }

  Value readOperand(Value operands, BlockArgument argument) {
    const Type word = builder.getI64Type();
    const Value slot = advance(builder, operands, word, indexConstant(argument.getArgNumber()));
    const Type type = argument.getType();
    if (type.isIndex())
      return asIndex(LLVM::LoadOp::create(builder, word, slot));
    return LLVM::LoadOp::create(builder, isa<MemRefType>(type) ? pointer : type, slot);
  }

  int64_t lanesOf(Value tile) const {
    Value source = tile;
    while (isWidening(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (source.getDefiningOp<tile::LoadOp>() && isOnlyBroadcast(source))
      return 1;
    return std::min<int64_t>(lanes, llvm::PowerOf2Ceil(shapeOf(tile).back()));
  }

  /// The shape of a tile, counted in pieces.
  SmallVector<int64_t> gridOf(Value tile) const {
    SmallVector<int64_t> grid = shapeOf(tile);
    grid.back() = ceilDiv(grid.back(), lanesOf(tile));
    return grid;
  }

  VectorType pieceTypeOf(Value tile) const {
    return VectorType::get(lanesOf(tile), getElementTypeOrSelf(tile));
  }

  Cut cutOf(Value tile) override { return {pieceTypeOf(tile), computeProduct(gridOf(tile))}; }

  /// Defines each piece of `tile` from the position of its first element.
  void defineByPosition(Value tile, llvm::function_ref<Value(SmallVector<int64_t>)> pieceAt) {
    const SmallVector<int64_t> grid = gridOf(tile);
    Pieces pieces;
    for (int64_t piece = 0; piece < computeProduct(grid); ++piece) {
      SmallVector<int64_t> position = delinearize(piece, computeStrides(grid));
      position.back() *= lanesOf(tile);
      pieces.push_back(pieceAt(position));
    }
    define(tile, pieces);
  }

  /// The piece of `tile` that holds the element at `position`.
  Value pieceAt(Value tile, SmallVector<int64_t> position) const {
    position.back() /= lanesOf(tile);
    return piecesOf(tile)[linearize(position, computeStrides(gridOf(tile)))];
  }

  Value spread(Value tile, const SmallVector<int64_t> &position, int64_t width) {
    const Value piece = pieceAt(tile, position);
    return shuffle(builder, piece, piece, width,
                   [&](int64_t) { return position.back() % widthOf(piece); });
  }

  /// A math function is one long chain of instructions, and the core sees too few ahead to overlap
  /// such chains by itself. Given several pieces as one vector, LLVM interleaves theirs.
  void emitInterleaved(Operation *op) {
    const int64_t width = lanesOf(op->getResult(0));
    const int64_t count = cutOf(op->getResult(0)).count;
    Pieces results;
    for (int64_t first = 0; first < count; first = std::ssize(results)) {
      const auto together =
          static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(count - first, kChains)));
      Operation *copy = op->clone();
      for (OpOperand &operand : copy->getOpOperands()) {
        Pieces joined(ArrayRef<Value>(piecesOf(operand.get())).slice(first, together));
        for (size_t next = 0; next + 1 < joined.size(); next += 2)
          joined.push_back(
              lanesFrom(builder, joined[next], joined[next + 1], 0, 2 * widthOf(joined[next])));
        operand.set(joined.back());
      }
      const Value wide = builder.insert(copy)->getResult(0);
      Value(wide).setType(VectorType::get(together * width, getElementTypeOrSelf(wide)));
      for (int64_t piece = 0; piece < together; ++piece)
        results.push_back(lanesFrom(builder, wide, wide, piece * width, width));
    }
    define(op->getResult(0), results);
  }

  Status lower(Operation *op) override {
    if (isa<math::ExpOp, math::ErfOp, math::TanhOp>(op) &&
        isa<TensorType>(op->getResult(0).getType())) {
      emitInterleaved(op);
      return {};
    }
    if (auto extract = dyn_cast<tensor::ExtractOp>(op)) { // of a tile without dimensions
      define(extract, {vector::ExtractOp::create(builder, piecesOf(extract.getTensor())[0], 0)});
      return {};
    }
    if (!isa<tile::TileDialect>(op->getDialect()) || isa<tile::SplatOp>(op))
      return PieceLowering::lower(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](tile::ProgramIdOp id) { define(id, {program}); })
        .Case<tile::ScratchOp, tile::LoadOp, tile::StoreOp, tile::IotaOp, tile::BroadcastOp,
              tile::GatherOp, tile::PrefetchOp, tile::DotOp, tile::GroupOp, tile::WordDotOp,
              tile::ExchangeOp, tile::ReduceOp, tile::ScanOp>([&](auto typed) { emit(typed); });
    return {};
  }

  void emit(tile::ScratchOp op) {
    define(op, {advance(builder, scratch, builder.getI8Type(), indexConstant(scratchBytes))});
    const MemRefType type = op.getType();
    scratchBytes += roundUp(type.getNumElements() * graph::storageBytes(type.getElementType()),
                            kCacheLineBytes);
  }

  template <typename Access>
  Window windowOf(Access access, Value tile) {
    tile::ViewOp view = access.getViewOp();
    // Only AVX-512 has mask registers.
    Window window{.elementType = getElementTypeOrSelf(tile),
                  .hasFastMasks = chip.vectorBytes == 64};
    Value offset = scalarOf(view.getOffset());
    for (auto [size, oldStride, bound, oldIndex, isMasked] :
         llvm::zip(shapeOf(tile), view.getStrides(), view.getSizes(), access.getIndices(),
                   access.getMasked())) {
      const Value stride = scalarOf(oldStride);
      const Value index = scalarOf(oldIndex);
      offset = builder.createOrFold<arith::AddIOp>(
          offset, builder.createOrFold<arith::MulIOp>(index, stride));
      window.dims.push_back({size, stride,
                             isMasked ? builder.createOrFold<arith::SubIOp>(scalarOf(bound), index)
                                      : indexConstant(size)});
    }
    if (window.dims.empty())
      window.dims.push_back({1, indexConstant(1), indexConstant(1)});
    window.address = advance(builder, scalarOf(view.getBuffer()), window.elementType, offset);
    return window;
  }

  void emit(tile::LoadOp op) {
    define(op, loadTile(builder, windowOf(op, op), lanesOf(op),
                        op.getAnyPadding() ? TypedAttr() : op.getPadding()));
  }

  void emit(tile::GatherOp op) {
    const int64_t last = op.getType().getRank() - 1;
    auto operand = [&](Value tile) {
      return tile ? GatherOperand{piecesOf(tile), last >= 0 && tile::variesAlong(tile, last)}
                  : GatherOperand();
    };
    define(op, gatherTile(builder, windowOf(op, op), lanesOf(op), operand(op.getOffsets()),
                          operand(op.getPredicate()), op.getPadding()));
  }

  void emit(tile::StoreOp op) {
    storeTile(builder, windowOf(op, op.getValue()), piecesOf(op.getValue()));
  }

  void emit(tile::PrefetchOp op) {
    const Type type = op.getBuffer().getType().getElementType();
    const Value first = advance(builder, scalarOf(op.getBuffer()), type, scalarOf(op.getOffset()));
    const int64_t bytes = static_cast<int64_t>(op.getCount()) * graph::storageBytes(type);
    for (int64_t line = 0; line < bytes; line += kCacheLineBytes)
      LLVM::Prefetch::create(builder,
                             advance(builder, first, builder.getI8Type(), indexConstant(line)),
                             /*rw=*/0, /*hint=*/3, /*cache=*/1);
  }

  void emit(tile::IotaOp op) {
    defineByPosition(op, [&](const SmallVector<int64_t> &position) {
      return laneNumbers(builder, pieceTypeOf(op), position.back());
    });
  }

  void emit(tile::BroadcastOp op) {
    const bool keepsLanes = llvm::is_contained(op.getDims(), op.getType().getRank() - 1);
    std::map<SmallVector<int64_t>, Value> made;
    defineByPosition(op, [&](const SmallVector<int64_t> &position) {
      SmallVector<int64_t> from =
          llvm::map_to_vector(op.getDims(), [&](int64_t dim) { return position[dim]; });
      from.resize(std::max<size_t>(from.size(), 1));
      Value &piece = made[from];
      if (!piece)
        piece =
            keepsLanes ? pieceAt(op.getSource(), from) : spread(op.getSource(), from, lanesOf(op));
      return piece;
    });
  }

  void emit(tile::ExchangeOp op) {
    const auto bits = static_cast<int64_t>(op.getBits());
    const int64_t width = lanesOf(op);
    defineByPosition(op, [&](const SmallVector<int64_t> &position) {
      const Value piece = pieceAt(op.getSource(), {position.back() ^ bits});
      return shuffle(builder, piece, piece, width,
                     [&](int64_t lane) { return (lane ^ bits) % width; });
    });
  }

  void emit(tile::DotOp op) {
    const Pieces narrow = flatten({op.getLhs(), op.getRhs()});
    for (const Value operand : {op.getLhs(), op.getRhs()})
      widen(operand, op.getType().getElementType());
    emitProducts(op, [&](Value a, Value b, Value sum) -> Value {
      if (isa<FloatType>(op.getType().getElementType()))
        return math::FmaOp::create(builder, a, b, sum);
      return arith::AddIOp::create(builder, sum, arith::MulIOp::create(builder, a, b));
    });
    // Another dot may take the same operand, from a place that this one's pieces do not reach.
    defineAll({op.getLhs(), op.getRhs()}, narrow);
  }

  void emit(tile::WordDotOp op) {
    emitProducts(op, [&](Value a, Value b, Value sum) {
      return multiplyWords(builder, chip, {a, op.getLhsElement()}, {b, op.getRhsElement()}, sum);
    });
  }

  void emit(tile::GroupOp op) {
    const Value source = op.getSource();
    const int64_t dim = static_cast<int64_t>(op.getDim());
    const int64_t bits = op.getSource().getType().getElementTypeBitWidth();
    const int64_t group = 32 / bits;
    const int64_t width = lanesOf(op);
    const auto integers = VectorType::get(lanesOf(source), builder.getIntegerType(bits));
    const Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(integers));
    // The `width` elements of a row from `place` on, with zeros past the end of `dim`.
    auto partAt = [&](SmallVector<int64_t> place) {
      const int64_t left = shapeOf(source)[dim] - place[dim];
      const Value piece =
          left > 0 ? builder.createOrFold<arith::BitcastOp>(integers, pieceAt(source, place))
                   : zeros;
      return shuffle(builder, piece, zeros, width, [&](int64_t lane) {
        return dim == 0 || lane < left ? place.back() % widthOf(zeros) + lane : widthOf(zeros);
      });
    };
    defineByPosition(op, [&](SmallVector<int64_t> place) {
      Pieces parts;
      for (place[dim] *= group; std::ssize(parts) < group; place[dim] += dim == 0 ? 1 : width)
        parts.push_back(partAt(place));
      return joinIntoWords(builder, parts, dim == 0);
    });
  }

  template <typename Dot>
  void emitProducts(Dot op, llvm::function_ref<Value(Value, Value, Value)> multiplyAdd) {
    Pieces sums = piecesOf(op.getAccumulator());
    const int64_t width = lanesOf(op);
    const int64_t across = gridOf(op).back();
    for (int64_t k = 0; k < op.getLhs().getType().getDimSize(1); ++k)
      for (int64_t row = 0; row < op.getType().getDimSize(0); ++row) {
        const Value factor = spread(op.getLhs(), {row, k}, width);
        for (int64_t piece = 0; piece < across; ++piece) {
          Value &sum = sums[row * across + piece];
          sum = multiplyAdd(factor, pieceAt(op.getRhs(), {k, piece * width}), sum);
        }
      }
    define(op, sums);
  }

  void widen(Value tile, Type elementType) {
    Pieces pieces = piecesOf(tile);
    for (Value &piece : pieces)
      if (auto type = cast<VectorType>(piece.getType()); type.getElementType() != elementType)
        piece = arith::ExtFOp::create(builder, type.clone(elementType), piece);
    define(tile, pieces);
  }

  /// Combines the pieces of a reduce's source that go into its result at `position`, lane by lane.
  Value combinePieces(tile::ReduceOp op, ArrayRef<int64_t> position) {
    const Value source = op.getSource();
    const int64_t width = lanesOf(source);
    const int64_t length = shapeOf(source).back();
    SmallVector<SmallVector<int64_t>> places(1);
    for (auto [dim, size] : llvm::enumerate(shapeOf(source))) {
      const bool isReduced = llvm::is_contained(op.getDims(), static_cast<int64_t>(dim));
      const int64_t first = isReduced ? 0 : position.consume_front();
      const int64_t step = dim + 1 == shapeOf(source).size() ? width : 1;
      SmallVector<SmallVector<int64_t>> longer;
      for (const SmallVector<int64_t> &place : places)
        for (int64_t index = first; index < (isReduced ? size : first + 1); index += step)
          longer.emplace_back(place).push_back(index);
      places = std::move(longer);
    }

    Pieces terms;
    for (const SmallVector<int64_t> &place : places) {
      Value &term = terms.emplace_back(pieceAt(source, place));
      if (!reducesLanes(op) || place.back() + width <= length)
        continue;
      const TypedAttr identity = kernel::identityOf(op.getCombiner(), getElementTypeOrSelf(source));
      term = shuffle(
          builder, term, splat(arith::ConstantOp::create(builder, identity), term.getType()), width,
          [&](int64_t lane) { return place.back() + lane < length ? lane : width + lane; });
    }
    return combineAll(builder, op.getCombiner(), terms);
  }

  static bool reducesLanes(tile::ReduceOp op) {
    return llvm::is_contained(op.getDims(), op.getSource().getType().getRank() - 1);
  }

  void emit(tile::ReduceOp op) {
    defineByPosition(op, [&](SmallVector<int64_t> position) {
      if (!reducesLanes(op))
        return combinePieces(op, position);
      Pieces rows;
      for (; std::ssize(rows) < lanesOf(op); ++position.back())
        rows.push_back(position.back() < shapeOf(op).back() ? combinePieces(op, position)
                                                            : rows.back());
      return reduceEach(builder, op.getCombiner(), rows);
    });
  }

  void emit(tile::ScanOp op) {
    const Value source = op.getSource();
    const auto dim = static_cast<int64_t>(op.getDim());
    const SmallVector<int64_t> grid = gridOf(source);
    const bool isAlongLanes = dim + 1 == std::ssize(grid);
    const int64_t width = lanesOf(source);
    const int64_t stride = computeStrides(grid)[dim];
    const TypedAttr identity = kernel::identityOf(op.getCombiner(), getElementTypeOrSelf(source));
    const Value nothing = splat(arith::ConstantOp::create(builder, identity), pieceTypeOf(source));
    Pieces pieces = piecesOf(source);
    for (auto [number, piece] : llvm::enumerate(pieces)) {
      if (isAlongLanes)
        piece = scanLanes(builder, op.getCombiner(), piece, nothing);
      if (static_cast<int64_t>(number) / stride % grid[dim] == 0)
        continue;
      Value earlier = pieces[number - stride];
      if (isAlongLanes)
        earlier = shuffle(builder, earlier, earlier, width, [&](int64_t) { return width - 1; });
      piece = kernel::combine(builder, builder.getLoc(), op.getCombiner(), earlier, piece);
    }
    define(op.getResult(), pieces);

    const Value total = op.getTotal();
    defineByPosition(total, [&](SmallVector<int64_t> position) {
      position.truncate(grid.size() - 1);
      position.insert(position.begin() + dim, shapeOf(source)[dim] - 1);
      if (!isAlongLanes)
        return pieceAt(op.getResult(), position);
      const int64_t count = lanesOf(total);
      Value ends = spread(op.getResult(), position, count);
      for (int64_t lane = 1; lane < count && ++position.end()[-2] < shapeOf(total).back(); ++lane)
        ends = shuffle(builder, ends, spread(op.getResult(), position, count), count,
                       [&](int64_t at) { return at == lane ? count + at : at; });
      return ends;
    });
  }

  func::FuncOp function;
  const CpuChip &chip;
  int64_t lanes;
  Type pointer;
  Value program;
  Value scratch;
  int64_t scratchBytes = 0;
};

} // namespace

Result<int64_t> lowerToVectors(func::FuncOp function, const CpuChip &chip) {
  return VectorLowering(function, chip).run();
}

} // namespace tw::cpu
