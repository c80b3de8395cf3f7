// What can be known of a tile's elements from the ops that compute it.
#pragma once

#include "backend/simt/Layout.h"
#include "tile/TileDialect.h"

namespace tw::simt {

inline bool isTile(mlir::Value value) { return isa<mlir::TensorType>(value.getType()); }

/// What an index is for any program, if that is the same for all.
std::optional<SizeExpr> sizeOf(mlir::Value index);

/// Whether a tile is made of scalars and iotas alone, so that each thread can compute any element.
bool isRecomputable(mlir::Value tile);

/// How an integer tile changes along one dimension. Runs start at a multiple of their length, and
/// all numbers are powers of two up to kWidestAccess. Along its iota,
///
///   16 * x + iota            counts up in runs of 16
///   (16 * x + iota) / 12     is equal in runs of 4
struct Regularity {
  int64_t equalRun = 1;
  /// Each of these runs counts up from a multiple of its length.
  int64_t countingRun = 1;
  int64_t divisor = 1; // of all elements
};

/// Of a tile, or of a kernel's value along one of its axes.
Regularity regularityOf(mlir::Value value, int64_t dim);

} // namespace tw::simt
