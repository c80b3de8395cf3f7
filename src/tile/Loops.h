// Emits one loop of a schedule, and keeps track of what is known of each axis's current range.
//
// That knowledge keeps edges cheap. With 100 rows, blocks of 48 and tiles of 6, a block has 48 or
// 4 rows, so the only partial tile has 4. With TilingPolicy::peelEdges:
//
//   for %block = 0 to 100 step 48 {
//     %end = min(%block + 48, 100);  %even = %end - (%end - %block) % 6
//     for %i = %block to %even step 6 { a tile of 6 rows }
//     if %even < %end { a tile of 4 rows }
//   }
//
// Neither tile needs a mask, and only an axis's last loop is copied.
#pragma once

#include "tile/IndexBuilder.h"
#include "tile/Tiling.h"

namespace tw::tile {

/// The part of an axis that the loops so far have left.
struct Range {
  mlir::Value start;
  mlir::Value end;
  /// Every length that the range can have; empty if it depends on a symbol.
  llvm::SmallVector<int64_t, 2> lengths;
  SizeExpr limit;      // no length is greater
  int64_t divisor = 1; // of every length
  /// After the axis's last loop: the tile's size, and whether it can be longer than the range.
  int64_t tileSize = 0;
  bool isMasked = false;
  /// The tile is one of several for a remainder, of which a call runs one.
  bool isOneOfMany = false;
  /// A tile of the range that passes its end also passes the end of the whole axis.
  bool masksOnlyAtAxisEnd = false;
  /// Unless the range ends where the axis does, its length is a multiple of this.
  int64_t interiorDivisor = 1;
  /// If it is set, nothing from here on matters, and loops need not start an iteration there.
  mlir::Value stop;
  /// Set in an iteration of a loop with shares: its number.
  mlir::Value share;
  /// How far on the data lie that a loop wants prefetched.
  int64_t ahead = 0;

  bool isOneStepOf(int64_t step) const;
};

/// One for each axis of the kernel.
using Ranges = llvm::SmallVector<Range, 4>;

inline llvm::SmallVector<mlir::Value> startsOf(const Ranges &ranges) {
  return llvm::map_to_vector(ranges, [](const Range &range) { return range.start; });
}

/// How an axis's last loop treats its partial tile.
enum class Edge : uint8_t {
  NotLast,
  Shrinks,   // it may be a smaller tile
  Fits,      // the same, and a symbolic remainder has code for each length, if those are few
  KeepsSize, // it must fit an accumulator
};

class LoopEmitter {
public:
  /// Gets the ranges of one iteration and the carried tiles. Gives the next ones.
  using Body = llvm::function_ref<Tiles(const Ranges &, const Tiles &)>;

  LoopEmitter(IndexBuilder &builder, const IterationSpace &space, const TilingPolicy &policy)
      : builder(builder), space(space), policy(policy) {}

  Ranges wholeRanges();
  /// The part of `range` from `begin` to `end`, counted from its start.
  Range segmentOf(const Range &range, int64_t begin, std::optional<int64_t> end);
  Range withLengths(mlir::Value start, mlir::Value end, llvm::SmallVector<int64_t, 2> lengths);
  int64_t tileSizeFor(int64_t step) const;

  Tiles emit(const Loop &loop, Edge edge, const Ranges &ranges, Tiles carried, Body body);
  /// Emits `loops` around `body`. The last of each axis makes its tile.
  Tiles emitAll(std::span<const Loop> loops, const Ranges &ranges, const Tiles &carried, Body body);
  void emitAll(std::span<const Loop> loops, const Ranges &ranges,
               llvm::function_ref<void(const Ranges &)> body);
  /// What `loops[0]` is, given those that follow it.
  static Edge edgeOf(std::span<const Loop> loops, Edge ifLast);

private:
  using Iteration = llvm::function_ref<Tiles(mlir::Value start, const Tiles &carried)>;
  Tiles emitPlain(const Loop &loop, const Range &range, const Tiles &carried, Iteration body);
  bool hasShares(const Loop &loop, const Range &range) const;
  void emitShares(const Loop &loop, const Range &range, llvm::function_ref<void(Range)> body);
  /// Picks the code for the length of `rest`, which is a multiple of its divisor up to `longest`.
  Tiles emitEachLength(const Range &rest, int64_t longest, llvm::function_ref<Tiles(Range)> body);
  Range rangeOfStep(const Range &range, mlir::Value start, int64_t step);

  IndexBuilder &builder;
  const IterationSpace &space;
  const TilingPolicy &policy;
};

} // namespace tw::tile
