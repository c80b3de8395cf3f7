// A matmul's vectors lie along its columns, its rows or its depth, whichever is estimated cheapest.
// "Wide" is the outer axis along the vectors, and "tall" the other one.
#pragma once

#include "schedule/Schedule.h"
#include "target/Target.h"

#include <array>
#include <cmath>

namespace tw::cpu {

/// Up to this many rows, packing costs more than it saves.
constexpr int64_t kFewRows = 16;

/// An outer axis, and the operand that varies along it.
struct Side {
  const Axis *axis;
  Packed operand;
  int64_t size;
  bool isContiguousAcross;
  bool isContiguousInDepth;
  bool isContiguousInResult;
  bool isConstant; // and so is packed ahead of time
  int64_t tile = 1;
};

struct Orientation {
  Side tall;
  Side wide;
  bool isAlongDepth;
  double cycles = INFINITY; // for one batch

  /// Whether vectors can be loaded from the wide operand as it lies.
  bool isReadable() const {
    return isAlongDepth ? wide.isContiguousInDepth : wide.isContiguousAcross;
  }
};

struct Terms {
  int64_t depth;
  int64_t group; // for each step of a register tile
  int64_t bytes; // of a factor
  int64_t lanes;
};

/// With the vectors along the columns, the rows and the depth, each with its best register tile.
std::array<Orientation, 3> orientationsOf(const Side &row, const Side &column, const Terms &terms,
                                          const CpuChip &chip);

} // namespace tw::cpu
