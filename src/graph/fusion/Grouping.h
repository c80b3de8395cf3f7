// Grouping: decide which tensors lie in memory, and at which indices the others are computed.
//
// Each tensor in memory is the root of a group, whose axes are its dimensions. Walking the graph
// backwards, an op learns where its result is wanted: in which group, and at which indices. It
// either joins those groups, passing indices on to its operands through its maps, or is stored.
//
//   y = relu(transpose(a) @ b)      y[a0, a1]  wants  matmul[a0, a1], which adds the axis a2
//                                              wants  transpose[a0, a2] and b[a2, a1]
//                                              wants  a[a2, a0]
//
// The rules look only at indices and costs:
//   - A view (transpose, broadcast, slice, pad, fill) joins all its users.
//   - An elementwise op joins its only user, unless that would compute it many times over.
//   - A reduction joins its only user if it runs once for each value of the group's outer axes.
//   - An op that has a schedule of its own is a group by itself, but for views.
//
// Three more joins are made on trial, since only the finished kernel shows whether they work
// (Vetoes.h): a further pass over the same axes, as in softmax; a dot inside a reduction; and a
// softmax inside a dot.
#pragma once

#include "graph/fusion/Placements.h"

#include "llvm/ADT/DenseSet.h"

#include <set>

namespace tw::graph {

/// One place where an op is computed.
struct Site {
  int group;
  Indices result;
  Indices loops; // of a linalg.generic
  std::vector<Indices> operands;
  enum class Walk : uint8_t { Nothing, ReducedAxes, InnerAxis } walks = Walk::Nothing;
};

struct Group {
  /// The group computes `root` at `rootIndices`, and writes it to `destination`.
  mlir::Value root;
  Indices rootIndices;
  Placement destination;

  Shape axisSizes;
  kernel::AxisSet reducedAxes = 0;
  kernel::AxisSet innerAxis = 0;
  bool hasContraction = false;
  bool hasScan = false;
  int opCount = 0;

  /// The op whose schedule came with the program, and the axis of each of its loops, if it has one.
  mlir::Operation *scheduled = nullptr;
  Indices scheduledLoops;
  /// A dot's operand is computed, since a schedule asked for that.
  bool hasFusedProducer = false;

  /// The ops that joined on trial.
  llvm::SmallVector<mlir::Operation *> furtherPasses;
  mlir::Operation *innerDot = nullptr;
  mlir::Operation *softmaxDot = nullptr;
};

struct FusionPlan {
  Placements placements;
  std::vector<Group> groups; // each reads only what later ones write
  std::map<mlir::Operation *, std::vector<Site>> sites;
  /// Where each tensor.extract and padded slice finds its source.
  std::map<mlir::Operation *, Placement> sources;
};

/// The ops whose trials have failed.
struct Vetoes {
  llvm::DenseSet<mlir::Operation *> joins;
  llvm::DenseSet<mlir::Operation *> softmaxDots;

  size_t size() const { return joins.size() + softmaxDots.size(); }
};

/// The operands of dots that schedules want computed in place, by the root of their group.
using FusedOperands = llvm::DenseMap<mlir::Value, std::set<Packed>>;

Result<FusionPlan> planFusion(const Program &program, const Vetoes &vetoes,
                              const FusedOperands &fused);

} // namespace tw::graph
