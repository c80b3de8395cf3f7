// A matrix as the copy engine sees it, and its tile in shared memory.
//
// The tile is cut along its contiguous dimension into panels of at most 128 bytes, which is as wide
// as a swizzle goes. A panel's lines lie one after the other. One copy moves a box: some lines of
// one panel. For a 64 x 256 tile of bf16 with contiguous rows:
//
//   panel 0: columns 0 to 63 of row 0, of row 1, ...      panel 1: columns 64 to 127 of row 0, ...
//
// If the view's offset differs between programs, as in a batch, the tensor map has two further
// dimensions, whose coordinates spell that offset in units of 16 bytes.
#pragma once

#include "backend/simt/Access.h"
#include "runtime/TensorMap.h"

namespace tw::nvidia {

/// A swizzle starts anew at each multiple of this.
inline constexpr int64_t kSwizzleAlignment = 1024;

struct Tensor {
  /// None if the copy engine cannot make the access.
  static std::optional<Tensor> of(const simt::Access &access);
  /// The same, for a tile that a load gives, perhaps widened.
  static std::optional<Tensor> ofLoaded(mlir::Value tile);

  runtime::TensorMap map() const;
  /// Of its tile, for a reader that calls the dimensions `dims`.
  simt::SharedLayout layout(std::array<int64_t, 2> dims) const;
  /// The i32 coordinates, in the map's order, of the element at `indices`. `scalarOf` lowers an
  /// index.
  Pieces corner(const simt::Thread &thread,
                llvm::function_ref<mlir::Value(mlir::Value)> scalarOf) const;

  int64_t lines() const { return shape[1 - fastDim]; }
  mlir::Type elementType() const { return tile::ViewOp(view).getType().getElementType(); }
  int64_t lineBytes() const { return std::min(widestLine, shape[fastDim] * elementBytes); }
  int64_t panelWidth() const { return lineBytes() / elementBytes; }
  int64_t panelBytes() const { return lines() * lineBytes(); }
  int64_t boxBytes() const { return boxLines * lineBytes(); }
  int64_t tileBytes() const { return shape[0] * shape[1] * elementBytes; }
  /// Of the element `position` along `dim` and 0 along the other, before the swizzle.
  int64_t offsetOf(int dim, int64_t position) const;
  int64_t swizzled(int64_t offset) const { return offset ^ (offset >> 3 & (lineBytes() - 16)); }

  tile::ViewOp view;
  std::array<mlir::Value, 2> indices;
  std::array<int64_t, 2> shape;
  std::array<SizeExpr, 2> sizes;
  SizeExpr lineStride;
  std::optional<SizeExpr> offset; // if all programs have the same
  int fastDim = 1;
  int64_t elementBytes = 0;
  int64_t boxLines = 0;
  int64_t widestLine = 128; // in bytes
  /// Whether the matrix's lines end at multiples of 16 bytes.
  bool hasWholeChunks = false;
};

} // namespace tw::nvidia
