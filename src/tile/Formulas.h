// Evaluates a kernel's scalar formulas on one tile of its axes.
//
// A value gets only the dimensions that it varies on, and is broadcast where it meets another: in
// `x[i, j] * exp(scale[i])` the exponential is a tile of one dimension. A read is loaded with its
// dimensions in the order that is wanted, so nothing is ever transposed.
#pragma once

#include "tile/Loops.h"

namespace tw::tile {

class Lookahead;

/// The axis of each dimension of a tile.
using Dims = llvm::SmallVector<int, 4>;

/// An array in memory, indexed by the kernel's axes.
struct Array {
  mlir::Value buffer;
  Shape strides; // one for each axis, then an offset
  /// Of scratch: where the ranges that it holds start.
  llvm::SmallVector<mlir::Value> origins;
  /// A packed operand lies in panels of one tile along this axis, which are `panelStride` apart
  /// for each index that they cover.
  int panelAxis = -1;
  int64_t panelStride = 0;
  /// Above 1, the elements are words, each of so many steps along the depth. See Words.h.
  int64_t group = 1;
  mlir::Value shift; // a further offset, if it is set
  std::shared_ptr<const Lookahead> lookahead;
};

inline std::optional<SizeExpr> endOf(kernel::WithinOp within) {
  return within.getEnd() ? std::optional(within.getEnd()->getSizes().front()) : std::nullopt;
}

class Formulas {
public:
  /// `arguments` stand for the kernel's.
  Formulas(IndexBuilder &builder, const kernel::Kernel &kernel, mlir::ValueRange arguments);

  /// The same values, for the tile that `ranges` give, with dimensions for the axes in `dims`.
  Formulas at(const Ranges &ranges, Dims dims) const;
  const Ranges &ranges() const { return tileRanges; }
  const Dims &dims() const { return tileDims; }

  /// `value` on the whole tile. Loads give `padding` past the end of a reduced axis, if it is set.
  mlir::Value evaluate(mlir::Value value, mlir::TypedAttr padding = {});
  /// Evaluates now the parts of `value` that are the same all along the reduced axes.
  void hoist(mlir::Value value);
  /// Supplies a value that was computed elsewhere, as a tile along `dims`, or as a whole one.
  void define(mlir::Value value, mlir::Value tile, const Dims &dims) {
    values[value] = {tile, dims};
  }
  void define(mlir::Value value, mlir::Value tile) { define(value, tile, tileDims); }
  /// Gives the whole tile of the kernel's inner dot, when a formula needs it.
  std::function<mlir::Value(Formulas &)> emitInnerDot;

  /// What a read or the write accesses: the kernel's buffer, unless it has been redirected.
  template <typename Access>
  Array arrayOf(Access access) const {
    if (const Array *array = redirectionOf(access))
      return *array;
    return {values.at(access.getBuffer()).value, access.getAt().getSizes()};
  }
  /// From now on an op's result is loaded from `array`, or a write goes there.
  void redirect(mlir::Operation *op, Array array) { redirected[op] = std::move(array); }
  const Array *redirectionOf(mlir::Operation *op) const;
  /// Ends all redirection but of writes. What follows a sum is not walked in the packed tiles.
  void readUnpacked();

  /// A dot's factor on the whole tile, with zeros past the end of each reduced axis.
  mlir::Value factor(mlir::Value value);

  mlir::Value load(const Array &array, const Dims &dims, mlir::TypedAttr padding = {});
  /// `offsets` and `predicate` are tiles along `dims`. One of them may be null.
  mlir::Value gather(const Array &array, const Dims &dims, mlir::Value offsets,
                     mlir::Value predicate, mlir::TypedAttr padding);
  /// Whether `shift` plus a linear function of the axes is at least 0, and below `end` if given.
  mlir::Value isWithin(const Shape &at, mlir::Value shift, const std::optional<SizeExpr> &end);
  /// A tile along `dims` as a whole one.
  mlir::Value broadcast(mlir::Value tile, const Dims &dims) {
    return expand({tile, dims}, tileDims);
  }
  /// Combines a whole tile along those of `axes` that it has.
  mlir::Value reduceTile(kernel::Combiner combiner, mlir::Value tile, kernel::AxisSet axes);
  void store(mlir::Value tile, const Array &array);
  /// Asks for the tile that lies ahead, if a loop wants that and its last dimension is contiguous.
  void prefetch(const Array &array);
  mlir::Value constant(mlir::TypedAttr scalar);
  /// `tile`, with `padding` past the end of each reduced axis.
  mlir::Value padded(mlir::Value tile, mlir::TypedAttr padding);
  /// The reduced axes on which the tile can pass the end.
  kernel::AxisSet maskedReducedAxes() const;
  /// Applies a kernel's elementwise op to tiles of one shape.
  mlir::Value apply(mlir::Operation *op, mlir::ValueRange tiles);

private:
  /// A scalar stands for a value that is the same for the whole tile.
  struct Tile {
    mlir::Value value;
    Dims dims;
  };

  void computeUpTo(mlir::Value value, kernel::AxisSet allowed, mlir::TypedAttr padding);
  Tile compute(mlir::Operation *op, mlir::TypedAttr padding);
  mlir::Value computeRead(kernel::ReadOp read, const Dims &dims, mlir::TypedAttr padding);
  /// A linear function at the tile's first element, and how much it is greater at each element.
  mlir::Value firstOf(const Shape &at);
  Tile stepsOf(const Shape &at, const Dims &dims, mlir::Type type);
  Tile computeIndex(kernel::IndexOp index, const Dims &dims);
  Tile computeWithin(const Shape &at, mlir::Value shift, const std::optional<SizeExpr> &end);
  mlir::Value expand(const Tile &tile, const Dims &dims);
  mlir::Value iota(int axis);
  mlir::RankedTensorType typeOf(const Dims &dims, mlir::Type elementType) const;
  Dims dimsOf(kernel::AxisSet axes) const;
  /// A view of `array` along `dims`, and the tile's indices and masks in it.
  std::tuple<mlir::Value, llvm::SmallVector<mlir::Value>, llvm::SmallVector<bool>>
  locate(const Array &array, const Dims &dims);

  IndexBuilder *builder;
  const kernel::Kernel *kernel;
  Ranges tileRanges;
  Dims tileDims;
  llvm::DenseMap<mlir::Value, Tile> values;
  llvm::SmallDenseMap<mlir::Operation *, Array, 2> redirected;
};

} // namespace tw::tile
