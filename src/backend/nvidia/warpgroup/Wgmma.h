// Products of tiles with wgmma. One instruction multiplies 64 rows by up to 256 columns, along 32
// bytes of the depth, and each of its four warps holds 16 rows of the sums.
#pragma once

#include "backend/nvidia/warpgroup/AsyncInstructions.h"
#include "backend/nvidia/warpgroup/Tensor.h"

namespace tw::nvidia {

inline constexpr int64_t kInstructionRows = 64;
inline constexpr int64_t kInstructionDepthBytes = 32;

/// Each warpgroup has `ownRows` of them, in parts of 64.
simt::Layout layoutOfSums(int64_t rows, int64_t columns, int64_t ownRows);

/// A tile in shared memory, as matrix descriptors name it.
class DescribedTile {
public:
  /// `depthDim` is 1 for a left operand, and 0 for a right one.
  DescribedTile(const simt::Thread &thread, const Tensor &tensor, int depthDim,
                simt::Address start);

  /// Moves the start on by `count` (an i32) times `side` rows or columns.
  void advance(mlir::Value count, int64_t side);
  /// The low word of the descriptor of what starts there: its address, and the panels' distance.
  mlir::Value lowWordAt(int64_t side, int64_t depth) const;
  SharedFactor at(int64_t side, int64_t depth) const;

  int64_t depth() const { return tensor.shape[depthDim]; }
  int64_t instructionDepth() const { return kInstructionDepthBytes / tensor.elementBytes; }

private:
  const simt::Thread &thread;
  const Tensor &tensor;
  int depthDim;
  mlir::Value base; // in units of 16 bytes
  int64_t offset;   // in bytes
};

} // namespace tw::nvidia
