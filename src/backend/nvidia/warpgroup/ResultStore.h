// Stores a result with the copy engine. Each warp passes its own rows, a box at a time, through
// buffers of its own, so it waits for no other warp, and for the copy only when it needs the
// buffer.
#pragma once

#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

struct ResultStore {
  /// `pieces` have the layout of the sums, and `corner` is that of the whole tile.
  void emit(const Pieces &pieces, const simt::Layout &layout, Pieces corner) const;

  const simt::Thread &thread;
  const WarpgroupPlan &plan;
  mlir::Value map;
  mlir::Value shared;
  mlir::Value warp; // among the block's
};

} // namespace tw::nvidia
