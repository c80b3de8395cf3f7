#include "backend/cpu/Memory.h"

#include "backend/cpu/Shuffles.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tw::cpu {
namespace {

/// Accesses a window row by row, in vectors of one width.
class Rows {
public:
  Rows(ImplicitLocOpBuilder &builder, const Window &window, int64_t width)
      : builder(builder), window(window), last(window.dims.back()), width(width),
        type(VectorType::get(width, window.elementType)),
        alignment(graph::storageBytes(window.elementType)) {}

  Pieces load(TypedAttr padding) {
    const Value filler = arith::ConstantOp::create(
        builder,
        padding ? DenseElementsAttr::get(type, Attribute(padding)) : builder.getZeroAttr(type));
    Pieces pieces;
    forEachRow([&](Value offset, Value isInside) {
      // A row out of bounds reads the first row instead, which needs no branch.
      const Value start = select(isInside, offset, index(0));
      for (int64_t first = 0; first < last.size; first += width) {
        const Value piece = loadPiece(start, first, filler);
        pieces.push_back(padding ? select(isInside, piece, filler) : piece);
      }
    });
    return pieces;
  }

  Pieces gather(const GatherOperand &offsets, const GatherOperand &predicate, TypedAttr padding) {
    const Value filler =
        arith::ConstantOp::create(builder, DenseElementsAttr::get(type, Attribute(padding)));
    Pieces pieces;
    forEachRow([&](Value offset, Value isInside) {
      const size_t start = pieces.size();
      auto ofRow = [&](const GatherOperand &operand) {
        const bool isOfRow = !operand.pieces.empty() && !operand.variesInRow;
        return isOfRow ? vector::ExtractOp::create(builder, operand.pieces[start], 0) : Value();
      };
      if (const Value shift = ofRow(offsets))
        offset = arith::AddIOp::create(
            builder, offset, arith::IndexCastOp::create(builder, offset.getType(), shift));
      if (const Value holds = ofRow(predicate))
        isInside = builder.createOrFold<arith::AndIOp>(isInside, holds);
      auto loadRow = [&] {
        Pieces row;
        for (int64_t first = 0; first < last.size; first += width) {
          const size_t piece = start + row.size();
          row.push_back(loadPiece(offset, first, filler,
                                  offsets.variesInRow ? offsets.pieces[piece] : Value(),
                                  predicate.variesInRow ? predicate.pieces[piece] : Value()));
        }
        return row;
      };
      if (matchPattern(isInside, m_One()))
        return pieces.append(loadRow());
      auto branch = scf::IfOp::create(
          builder, isInside,
          [&](OpBuilder &, Location) { scf::YieldOp::create(builder, loadRow()); },
          [&](OpBuilder &, Location) {
            scf::YieldOp::create(builder, Pieces(ceilDiv(last.size, width), filler));
          });
      llvm::append_range(pieces, branch.getResults());
    });
    return pieces;
  }

  void store(ArrayRef<Value> pieces) {
    forEachRow([&](Value offset, Value isInside) {
      const OpBuilder::InsertionGuard guard(builder);
      if (!matchPattern(isInside, m_One()))
        builder.setInsertionPointToStart(scf::IfOp::create(builder, isInside, false).thenBlock());
      for (int64_t first = 0; first < last.size; first += width)
        storePiece(offset, first, pieces.consume_front());
    });
  }

private:
  Value index(int64_t value) { return arith::ConstantIndexOp::create(builder, value); }
  Value select(Value condition, Value a, Value b) {
    return builder.createOrFold<arith::SelectOp>(condition, a, b);
  }
  Value offsetAt(Value offset, int64_t steps, Value stride) {
    return builder.createOrFold<arith::AddIOp>(
        offset, builder.createOrFold<arith::MulIOp>(stride, index(steps)));
  }
  Value isBelow(int64_t position, Value extent) {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, index(position), extent);
  }

  void forEachRow(llvm::function_ref<void(Value offset, Value isInside)> body) {
    visit(ArrayRef(window.dims).drop_back(), index(0), isBelow(0, index(1)), body);
  }

  void visit(ArrayRef<Window::Dim> dims, Value offset, Value isInside,
             llvm::function_ref<void(Value, Value)> body) {
    if (dims.empty())
      return body(offset, isInside);
    for (int64_t position = 0; position < dims.front().size; ++position)
      visit(dims.drop_front(), offsetAt(offset, position, dims.front().stride),
            position == 0 ? isInside
                          : builder.createOrFold<arith::AndIOp>(
                                isInside, isBelow(position, dims.front().extent)),
            body);
  }

  /// How many lanes of the piece that starts at `first` are in bounds, if that is known.
  std::optional<int64_t> lanesAt(int64_t first) const {
    const std::optional<int64_t> extent = last.size == 1 ? 1 : getConstantIntValue(last.extent);
    if (!extent)
      return std::nullopt;
    return std::clamp<int64_t>(std::min(*extent, last.size) - first, 0, width);
  }

  Value maskAt(int64_t first) {
    const VectorType numbers = type.clone(builder.getI32Type());
    const Value extent = builder.createOrFold<arith::IndexCastOp>(
        builder.getI32Type(), builder.createOrFold<arith::MinSIOp>(last.extent, index(last.size)));
    return builder.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::slt, laneNumbers(builder, numbers, first),
        builder.createOrFold<vector::BroadcastOp>(numbers, extent));
  }

  bool isContiguous() const { return width == 1 || isOneInteger(last.stride); }

  /// One address if the lanes are adjacent and `isForEachLane` is false, and otherwise a vector.
  Value addressAt(Value offset, int64_t first, bool isForEachLane = false) {
    const Value address =
        advance(builder, window.address, window.elementType, offsetAt(offset, first, last.stride));
    if (isContiguous() && !isForEachLane)
      return address;
    const VectorType numbers = type.clone(builder.getI64Type());
    const Value stride = builder.createOrFold<vector::BroadcastOp>(
        numbers, builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), last.stride));
    const Value offsets =
        builder.createOrFold<arith::MulIOp>(laneNumbers(builder, numbers, 0), stride);
    return LLVM::GEPOp::create(builder, type.clone(address.getType()), window.elementType, address,
                               offsets);
  }

  /// Two loads cover all from the first lane's element to the last one's, and nothing beyond.
  Value loadStrided(Value offset, int64_t first, int64_t lanes, int64_t stride, Value filler) {
    const int64_t span = (lanes - 1) * std::abs(stride) + 1;
    const int64_t half = llvm::bit_floor<uint64_t>(span);
    const int64_t lowest = std::min<int64_t>((lanes - 1) * stride, 0);
    auto loadFrom = [&](int64_t element) {
      const Value start = offsetAt(offset, first * stride + lowest + element, index(1));
      return LLVM::LoadOp::create(builder, VectorType::get(half, window.elementType),
                                  advance(builder, window.address, window.elementType, start),
                                  alignment);
    };
    const Value piece =
        shuffle(builder, loadFrom(0), loadFrom(span - half), width, [&](int64_t lane) {
          const int64_t element = std::min(lane, lanes - 1) * stride - lowest;
          return element < half ? element : element + 2 * half - span;
        });
    return shuffle(builder, piece, filler, width,
                   [&](int64_t lane) { return lane < lanes ? lane : width + lane; });
  }

  /// `chosen` if `mask` holds in all lanes (AND) or in any (OR). Only one of the two runs.
  Value branchOn(vector::CombiningKind kind, Value mask, function_ref<Value()> chosen,
                 function_ref<Value()> otherwise) {
    return scf::IfOp::create(
               builder, vector::ReductionOp::create(builder, kind, mask),
               [&](OpBuilder &, Location) { scf::YieldOp::create(builder, chosen()); },
               [&](OpBuilder &, Location) { scf::YieldOp::create(builder, otherwise()); })
        .getResult(0);
  }

  Value loadMasked(Value address, Value mask, Value filler) {
    return LLVM::MaskedLoadOp::create(builder, type, address, mask, filler, alignment);
  }

  /// A masked load of narrow elements is emulated, and most pieces of a padded row need none.
  Value loadUnlessMasked(Value address, Value mask, Value filler) {
    return branchOn(
        vector::CombiningKind::AND, mask,
        [&] { return LLVM::LoadOp::create(builder, type, address, alignment); },
        [&] { return loadMasked(address, mask, filler); });
  }

  /// A gather takes as long with no lane as with all.
  Value gatherPiece(Value addresses, Value mask, Value filler, bool mayBeEmpty) {
    const auto gather = [&]() -> Value {
      return LLVM::masked_gather::create(builder, type, addresses, mask, filler, alignment);
    };
    return mayBeEmpty ? branchOn(vector::CombiningKind::OR, mask, gather, [&] { return filler; })
                      : gather();
  }

  Value loadBackwards(Value offset, int64_t first, Value mask, Value filler) {
    const auto reversed = [&](Value piece) {
      return shuffle(builder, piece, piece, width, [&](int64_t lane) { return width - 1 - lane; });
    };
    const Value lowest = offsetAt(offset, first + width - 1, last.stride);
    return reversed(loadMasked(advance(builder, window.address, window.elementType, lowest),
                               reversed(mask), filler));
  }

  /// `shifts` and `predicate` are for each lane, if they are given.
  Value loadPiece(Value offset, int64_t first, Value filler, Value shifts = {},
                  Value predicate = {}) {
    constexpr int64_t kShortStride = 4;
    if (lanesAt(first) == 0)
      return filler;
    auto mask = [&] {
      return predicate ? builder.createOrFold<arith::AndIOp>(predicate, maskAt(first))
                       : maskAt(first);
    };
    const int64_t lanes = predicate || shifts ? 0 : lanesAt(first).value_or(0);
    const int64_t stride = getConstantIntValue(last.stride).value_or(INT64_MAX);
    if (!isContiguous() && lanes > 0 && stride >= -1 && stride <= kShortStride)
      return loadStrided(offset, first, lanes, stride, filler);
    if (!isContiguous() && stride == -1 && !shifts)
      return loadBackwards(offset, first, mask(), filler);

    Value address = addressAt(offset, first, static_cast<bool>(shifts));
    if (shifts)
      address = LLVM::GEPOp::create(builder, type.clone(window.address.getType()),
                                    window.elementType, address, shifts);
    if (shifts || !isContiguous())
      return gatherPiece(address, mask(), filler, predicate || (first > 0 && !lanesAt(first)));
    if (predicate && alignment < 4 && !window.hasFastMasks)
      return loadUnlessMasked(address, mask(), filler);
    if (!llvm::isPowerOf2_64(lanes))
      return loadMasked(address, mask(), filler);
    const Value piece = LLVM::LoadOp::create(builder, VectorType::get(lanes, window.elementType),
                                             address, alignment);
    if (lanes == width)
      return piece;
    return shuffle(builder, piece, lanesFrom(builder, filler, filler, 0, lanes), width,
                   [&](int64_t lane) { return std::min(lane, lanes); });
  }

  /// Stores the first `count` lanes, which may be none or more than all, in halves. The branches go
  /// the same way for every row.
  void storeSomeLanes(Value piece, Value address, Value count) {
    auto either = [&](Value condition, function_ref<void()> chosen,
                      function_ref<void()> otherwise) {
      auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
      const OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(branch.thenBlock());
      chosen();
      builder.setInsertionPointToStart(branch.elseBlock());
      otherwise();
    };
    auto storeHalves = [&] {
      Value rest = piece;
      Value next = address;
      for (int64_t half = width / 2; half > 0; half /= 2) {
        const Value taken = arith::AndIOp::create(builder, count, index(half));
        const Value low = lanesFrom(builder, rest, rest, 0, half);
        const Value isTaken = isBelow(0, taken);
        either(isTaken, [&] { LLVM::StoreOp::create(builder, low, next, alignment); }, [] {});
        rest = select(isTaken, lanesFrom(builder, rest, rest, half, half), low);
        next = advance(builder, next, window.elementType, taken);
      }
    };
    either(
        isBelow(width - 1, count),
        [&] { LLVM::StoreOp::create(builder, piece, address, alignment); },
        [&] { either(isBelow(0, count), storeHalves, [] {}); });
  }

  void storePiece(Value offset, int64_t first, Value piece) {
    const std::optional<int64_t> lanes = lanesAt(first);
    if (lanes == 0)
      return;
    const Value address = addressAt(offset, first);
    if (!isContiguous()) {
      LLVM::masked_scatter::create(builder, piece, address, maskAt(first), alignment);
    } else if (!lanes && window.hasFastMasks) {
      LLVM::MaskedStoreOp::create(builder, piece, address, maskAt(first), alignment);
    } else if (!lanes) {
      storeSomeLanes(
          piece, address,
          builder.createOrFold<arith::SubIOp>(
              builder.createOrFold<arith::MinSIOp>(last.extent, index(last.size)), index(first)));
    } else {
      // Two or three narrow stores are several times faster than a masked one on AMD's chips.
      if (*lanes < width)
        piece = lanesFrom(builder, piece, piece, 0, *lanes);
      LLVM::StoreOp::create(builder, piece, address, alignment);
    }
  }

  ImplicitLocOpBuilder &builder;
  const Window &window;
  const Window::Dim &last;
  int64_t width;
  VectorType type;
  unsigned alignment;
};

bool isWorthTransposing(const Window &window, int64_t width) {
  if (window.dims.size() < 2 || width == 1 || isOneInteger(window.dims.back().stride))
    return false;
  const Window::Dim &rows = window.dims.end()[-2];
  return isOneInteger(rows.stride) && 2 * rows.size >= width;
}

Window transposed(Window window) {
  std::swap(window.dims.end()[-2], window.dims.back());
  return window;
}

/// Swaps the last two dimensions of the tile in `pieces`, which has the shape of `window`.
Pieces transposeTile(ImplicitLocOpBuilder &builder, const Window &window, const Pieces &pieces) {
  const int64_t width = widthOf(pieces.front());
  const int64_t rows = window.dims.end()[-2].size;
  const int64_t columns = window.dims.back().size;
  const int64_t across = ceilDiv(columns, width);
  const int64_t down = ceilDiv(rows, width);
  Pieces result;
  for (ArrayRef<Value> rest = pieces; !rest.empty(); rest = rest.drop_front(rows * across)) {
    const size_t start = result.size();
    result.resize(start + columns * down);
    for (int64_t block = 0; block < down * across; ++block) {
      const int64_t top = block / across * width;
      const int64_t left = block % across * width;
      Pieces square;
      for (int64_t row = top; row < top + width; ++row)
        square.push_back(rest[std::min(row, rows - 1) * across + left / width]);
      square = transposeSquare(builder, square);
      for (int64_t column = left; column < std::min(left + width, columns); ++column)
        result[start + column * down + top / width] = square[column - left];
    }
  }
  return result;
}

/// Whether a few rows of one piece each take turns in memory, as an image's colours do.
bool isInterleaved(const Window &window, int64_t width) {
  constexpr int64_t kMostRows = 4;
  if (window.dims.size() != 2)
    return false;
  const Window::Dim &rows = window.dims.front();
  const Window::Dim &columns = window.dims.back();
  return rows.size <= kMostRows && isOneInteger(rows.stride) && columns.size == width &&
         getConstantIntValue(columns.stride) == rows.size &&
         getConstantIntValue(rows.extent) == rows.size &&
         getConstantIntValue(columns.extent) == width;
}

void storeInterleaved(ImplicitLocOpBuilder &builder, const Window &window, const Pieces &rows) {
  const int64_t width = widthOf(rows.front());
  const int64_t count = std::ssize(rows);
  const auto pairAt = [&](int64_t row) {
    return lanesFrom(builder, rows[std::min(row, count - 1)], rows[std::min(row + 1, count - 1)], 0,
                     2 * width);
  };
  const Value block = shuffle(builder, pairAt(0), pairAt(2), count * width,
                              [&](int64_t lane) { return lane % count * width + lane / count; });
  LLVM::StoreOp::create(builder, block, window.address, graph::storageBytes(window.elementType));
}

/// LLVM moves 16-bit floats through f32, with library calls on some chips, so they travel as i16.
/// Those of 8 bits it does not know.
Type carrierOf(Type type) {
  const bool isNarrow = type.isFloat(8) || type.isFloat(16);
  return isNarrow ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth()) : type;
}

Window carrierOf(Window window) {
  window.elementType = carrierOf(window.elementType);
  return window;
}

TypedAttr carrierOf(TypedAttr scalar) {
  if (!scalar || carrierOf(scalar.getType()) == scalar.getType())
    return scalar;
  return IntegerAttr::get(carrierOf(scalar.getType()),
                          cast<FloatAttr>(scalar).getValue().bitcastToAPInt());
}

Pieces bitcast(ImplicitLocOpBuilder &builder, Pieces pieces, Type elementType) {
  for (Value &piece : pieces)
    if (auto type = cast<VectorType>(piece.getType()); type.getElementType() != elementType)
      piece = arith::BitcastOp::create(builder, type.clone(elementType), piece);
  return pieces;
}

} // namespace

Pieces gatherTile(ImplicitLocOpBuilder &builder, const Window &window, int64_t width,
                  const GatherOperand &offsets, const GatherOperand &predicate, TypedAttr padding) {
  const Window carried = carrierOf(window);
  return bitcast(builder,
                 Rows(builder, carried, width).gather(offsets, predicate, carrierOf(padding)),
                 window.elementType);
}

Pieces loadTile(ImplicitLocOpBuilder &builder, const Window &window, int64_t width,
                TypedAttr padding) {
  Window carried = carrierOf(window);
  padding = carrierOf(padding);
  if (!isWorthTransposing(window, width))
    return bitcast(builder, Rows(builder, carried, width).load(padding), window.elementType);
  carried = transposed(carried);
  return bitcast(builder,
                 transposeTile(builder, carried, Rows(builder, carried, width).load(padding)),
                 window.elementType);
}

void storeTile(ImplicitLocOpBuilder &builder, const Window &window, const Pieces &pieces) {
  Window carried = carrierOf(window);
  Pieces stored = bitcast(builder, pieces, carried.elementType);
  const int64_t width = widthOf(pieces.front());
  if (isInterleaved(window, width))
    return storeInterleaved(builder, carried, stored);
  if (isWorthTransposing(window, width)) {
    stored = transposeTile(builder, carried, stored);
    carried = transposed(carried);
  }
  Rows(builder, carried, width).store(stored);
}

Value advance(ImplicitLocOpBuilder &builder, Value address, Type elementType, Value elements) {
  if (isZeroInteger(elements))
    return address;
  return LLVM::GEPOp::create(
      builder, address.getType(), carrierOf(elementType), address,
      builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), elements));
}

Value laneNumbers(ImplicitLocOpBuilder &builder, VectorType type, int64_t first) {
  auto numbers = llvm::map_to_vector(llvm::seq(type.getNumElements()), [&](int64_t lane) {
    return APInt(type.getElementTypeBitWidth(), first + lane);
  });
  return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, numbers));
}

} // namespace tw::cpu
