// How the threads of a block share one tile.dot.
//
// Both operands lie in shared memory. The depth is walked in steps: each thread reads its fragments
// of both operands for one step, and multiplies them with matrix instructions, or with one FMA for
// each of its sums. Threads that the rows and columns leave idle take slices of the depth, and
// their partial sums are added up at the end.
//
// In a function that goes on to reduce its products, each warp takes whole rows. The reductions
// then need only shuffles, and two dots with the same rows agree on who has which.
//
// All layouts here number their dimensions kRow, kColumn and kDepth.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::simt {

inline constexpr std::array<int64_t, 2> kLhsDims{kRow, kDepth};
inline constexpr std::array<int64_t, 2> kRhsDims{kDepth, kColumn};
inline constexpr std::array<int64_t, 2> kResultDims{kRow, kColumn};

/// The loaded tile that can be copied straight to shared memory for a dot's operand, or null. A
/// widening between the two is left until the fragments are read.
mlir::Value stagedLoadOf(mlir::Value operand);
/// Whether the function that `dot` stands in has a tile.reduce.
bool feedsReduction(tile::DotOp dot);

struct DotPlan {
  /// With a `warpTile`, each warp has one block of that many rows and columns.
  DotPlan(tile::DotOp dot, const Vendor &vendor, ThreadBlock block,
          std::optional<std::array<int64_t, 2>> warpTile = {});

  std::array<int64_t, 3> shape;
  std::optional<MatrixInstruction> instruction; // without one, FMA
  /// A thread issues one instruction in a step for each number that these spell.
  Digits repeats;
  Digits steps;
  /// One step's fragments, and the sums. Threads with a depth digit hold partial sums.
  Layout lhs;
  Layout rhs;
  Layout sums;

  Layout resultLayout() const { return sums.keeping(kResultDims); }

private:
  void chooseInstruction(tile::DotOp dot, const Vendor &vendor);
  void interleave(int dim);
  /// With `isContiguous` each warp has one block of the tile. Otherwise the warps' parts alternate.
  void planMatrices(ThreadBlock block, bool keepsRowsWhole, bool isContiguous);
  /// `covered` is where the digits of the repeats start, and `ends` where they stop.
  void planRepeats(const Digits &warps, std::array<int64_t, 3> covered,
                   std::array<int64_t, 2> ends);
  void planFma(ThreadBlock block, int64_t elementBytes, bool keepsRowsWhole);
  /// The instruction's own layout, repeated, for the matrix that lacks the dimension `absent`.
  Layout expand(const Layout &own, const Digits &furtherThreads, int absent) const;
};

} // namespace tw::simt
