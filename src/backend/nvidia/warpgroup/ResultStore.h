// Stores a result with the copy engine. Each warp passes its own rows, a box at a time, through
// buffers of its own, so it waits for no other warp, and for the copy only when it needs the
// buffer.
#pragma once

#include "backend/nvidia/warpgroup/Tensor.h"
#include "backend/simt/Takeover.h"

namespace tw::nvidia {

struct ResultStore {
  /// With boxes of 16 rows, and at most `warpColumns`. None if the copy engine cannot store it.
  static std::optional<Tensor> tensorOf(tile::StoreOp store, int64_t warpColumns = INT32_MAX);

  /// Within each box, `layout` is that of a matrix instruction's sums.
  void emit(tile::StoreOp store, const simt::Layout &layout) const;

  const simt::Takeover::Host &host;
  const Tensor &tensor;
  int64_t start;   // of the first warp's buffers, in shared memory
  int64_t buffers; // of each warp
  mlir::Value map;
  mlir::Value shared;
  mlir::Value warp; // among the block's
};

} // namespace tw::nvidia
