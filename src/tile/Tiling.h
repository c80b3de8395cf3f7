// From a kernel and its schedule to tile IR.
#pragma once

#include "graph/Kernel.h"
#include "schedule/Schedule.h"
#include "tile/TileDialect.h"

namespace tw::tile {

/// Which dots of words a back end has. See Words.h.
struct WordDots {
  bool mixedBytes = false; // unsigned by signed
  bool likeBytes = false;  // both signed, or both unsigned
  bool shorts = false;     // signed
  bool bfloats = false;
};

/// What a back end asks of the tiles that it is given.
struct TilingPolicy {
  /// Move each axis's last, partial tile out of its loop, so that the others need no mask. Where
  /// the size is fixed, that tile gets its true size and needs none either.
  bool peelEdges = false;
  /// Round each tile size up to a power of two, and mask what that adds.
  bool powerOfTwoTiles = false;
  /// Follow all of the schedule's `pack`, and its `prefetch`. A back end that stages operands by
  /// itself turns this off, and then only padded windows are packed.
  bool packs = true;
  /// Without `packs`: scratch is nearer than memory, so that copying a window there can pay.
  bool hasNearScratch = true;
  /// In a kernel of several passes, leave a costly value in the output for the last pass to use.
  bool keepsCostlyValues = false;
  /// A larger tile is walked in smaller ones. For a dot this bounds each of its three matrices.
  int64_t maxTileElements = 1024;
  /// Bounds each packed operand, and the partial sums that do not fit in the output.
  int64_t maxScratchBytes = int64_t{1} << 30;
  /// Attention's second dot takes a whole tile of keys at once, and not one key at a time.
  bool hasDeepDots = false;
  bool allowTf32 = false;
  WordDots wordDots;
};

/// Adds the tile function `name` to `into`. The schedule has passed checkSchedule, and `guards` are
/// known to hold when it runs.
Result<mlir::func::FuncOp> tileKernel(const kernel::Kernel &kernel, const Schedule &schedule,
                                      std::span<const Guard> guards, const TilingPolicy &policy,
                                      llvm::StringRef name, mlir::ModuleOp into);

/// Replaces each tile.parallel by the iteration that tile.program_id picks, inner loops changing
/// fastest. Returns the number of programs.
SizeExpr assignPrograms(mlir::func::FuncOp function);

} // namespace tw::tile
