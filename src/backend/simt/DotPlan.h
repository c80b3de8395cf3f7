// How the threads of a block share one tile.dot.
//
// Both operands lie in shared memory. The depth is walked in steps: each thread reads its fragments
// of both operands for one step, and multiplies them with matrix instructions, or with one FMA for
// each of its sums. Threads that the rows and columns leave idle take slices of the depth, and
// their partial sums are added up at the end.
//
// All layouts here number their dimensions kRow, kColumn and kDepth.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::simt {

inline constexpr std::array<int64_t, 2> kLhsDims{kRow, kDepth};
inline constexpr std::array<int64_t, 2> kRhsDims{kDepth, kColumn};
inline constexpr std::array<int64_t, 2> kResultDims{kRow, kColumn};

/// The load that can copy a dot's operand straight to shared memory, if there is one. A widening
/// between the two is left until the fragments are read.
tile::LoadOp stagedLoadOf(mlir::Value operand);
/// The element type of a dot's operand in shared memory.
mlir::Type stagedTypeOf(mlir::Value operand);

struct DotPlan {
  DotPlan(tile::DotOp dot, const Vendor &vendor, ThreadBlock block);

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
  void planMatrices(ThreadBlock block);
  void planFma(ThreadBlock block, int64_t elementBytes);
  /// The instruction's own layout, repeated, for the matrix that lacks the dimension `absent`.
  Layout expand(const Layout &own, const Digits &furtherThreads, int absent) const;
};

} // namespace tw::simt
