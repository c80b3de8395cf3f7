// Evaluates a kernel's scalar formulas on one tile of its axes.
//
// A value gets only the dimensions that it varies on, and is broadcast where it meets another: in
// `x[i, j] * exp(scale[i])` the exponential is a tile of one dimension. A read is loaded with its
// dimensions in the order that is wanted, so nothing is ever transposed.
#pragma once

#include "tile/Loops.h"

namespace tw::tile {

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
  mlir::Value shift; // a further offset, if it is set
};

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
  /// Supplies a value that was computed elsewhere, as a whole tile.
  void define(mlir::Value value, mlir::Value tile) { values[value] = {tile, tileDims}; }

  /// What a read or the write accesses: the kernel's buffer, unless it has been redirected.
  template <typename Access>
  Array arrayOf(Access access) const {
    if (auto found = redirected.find(access); found != redirected.end())
      return found->second;
    return {values.at(access.getBuffer()).value, access.getAt().getSizes()};
  }
  void redirect(mlir::Operation *access, Array array) { redirected[access] = std::move(array); }
  /// Ends the redirection of reads. What follows a sum is not walked in the tiles that were packed.
  void readUnpacked();

  mlir::Value load(const Array &array, const Dims &dims, mlir::TypedAttr padding = {});
  void store(mlir::Value tile, const Array &array);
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
  Tile computeIndex(const Shape &coefficients, const Dims &dims);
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
