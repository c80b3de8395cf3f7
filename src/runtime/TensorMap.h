// What a GPU's copy engine has to know of an array. ModuleFormat.fbs explains the fields.
#pragma once

#include "support/SizeExpr.h"

namespace tw::runtime {

struct TensorMap {
  /// Of the kernel's parameter.
  static constexpr int kBytes = 128;
  static constexpr int kAlignment = 64;
  static constexpr size_t kMostDimensions = 5;
  /// Coordinates are i32, and a box may reach past the end.
  static constexpr int64_t kLargestSize = (int64_t{1} << 31) - 1024;

  struct Dimension {
    SizeExpr size;
    SizeExpr stride;
    int box = 1;
  };

  int operand = 0;
  SizeExpr offset;
  std::vector<Dimension> dimensions;
  int swizzle = 0;
};

} // namespace tw::runtime
