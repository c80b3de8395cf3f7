// Moves tiles between memory and vector registers.
//
// A tile is cut along its last dimension: a 2x12 tile with 8 lanes is four pieces, of which the
// second and fourth use half their lanes. The strides choose the instructions:
//
//   the last stride is 1             plain vector accesses
//   the one before it is 1           the same along that dimension, and a transpose in registers;
//                                    2 to 4 rows that leave no gap are stored as one vector
//   the last is -1, 2, 3 or 4        for loads, plain or masked ones and a shuffle
//   otherwise                        gathers and scatters
#pragma once

#include "backend/PieceLowering.h"

namespace tw::cpu {

/// One tile's place in memory.
struct Window {
  struct Dim {
    int64_t size;
    mlir::Value stride;
    mlir::Value extent; // how many are in bounds; at least 1, and perhaps more than `size`
  };
  mlir::Value address; // of the first element
  mlir::Type elementType;
  llvm::SmallVector<Dim> dims; // at least one
  bool hasFastMasks = false;   // the chip has, for stores
};

/// Elements out of bounds are `padding`, or anything if that is null.
Pieces loadTile(mlir::ImplicitLocOpBuilder &builder, const Window &window, int64_t width,
                mlir::TypedAttr padding);

/// A tile.gather's offsets or predicate, cut as its result is. It has no pieces if it is missing.
struct GatherOperand {
  Pieces pieces;
  bool variesInRow = false;
};
Pieces gatherTile(mlir::ImplicitLocOpBuilder &builder, const Window &window, int64_t width,
                  const GatherOperand &offsets, const GatherOperand &predicate,
                  mlir::TypedAttr padding);

void storeTile(mlir::ImplicitLocOpBuilder &builder, const Window &window, const Pieces &pieces);

mlir::Value advance(mlir::ImplicitLocOpBuilder &builder, mlir::Value address,
                    mlir::Type elementType, mlir::Value elements);
/// The vector first, first + 1, ...
mlir::Value laneNumbers(mlir::ImplicitLocOpBuilder &builder, mlir::VectorType type, int64_t first);

} // namespace tw::cpu
