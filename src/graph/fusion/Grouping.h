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
//   - A view (transpose, broadcast, slice, fill) joins all its users.
//   - An elementwise op joins its only user, unless that would compute it many times over.
//   - A reduction joins its only user if it runs once for each value of the group's outer axes.
//     Several may share a group when they walk the same axes, as those of softmax do.
#pragma once

#include "graph/GraphDialect.h"
#include "graph/Program.h"
#include "graph/fusion/Indices.h"

namespace tw::graph {

/// Where a tensor lies.
struct Placement {
  enum class Kind : uint8_t { Argument, Result, Constant, Temporary } kind;
  int index; // of the argument or result, or in FusionPlan::constants or ::temporaries
  Shape strides;
  int alignment = kVectorAlignment;
};

/// One place where an op is computed.
struct Site {
  int group;
  Indices result;
  Indices loops; // of a linalg.generic
  std::vector<Indices> operands;
  bool reduces = false;
};

struct Group {
  /// The group computes `root` at `rootIndices`, and writes it to `destination`.
  mlir::Value root;
  Indices rootIndices;
  Placement destination;

  Shape axisSizes;
  kernel::AxisSet reducedAxes = 0;
  bool hasContraction = false;
  int opCount = 0;
};

struct FusionPlan {
  std::vector<Group> groups; // each reads only what later ones write
  llvm::DenseMap<mlir::Value, Placement> placements;
  llvm::DenseMap<mlir::Operation *, std::vector<Site>> sites;
  std::vector<mlir::ElementsAttr> constants;
  std::vector<mlir::RankedTensorType> temporaries;
};

/// The operand that a reshape takes its elements from, looking through other reshapes.
mlir::Value originOf(ReshapeOp reshape);

Result<FusionPlan> planFusion(const Program &program);

} // namespace tw::graph
