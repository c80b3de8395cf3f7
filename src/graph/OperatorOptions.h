// What the builder's operators take besides arrays.
#pragma once

#include "support/ElementType.h"
#include "support/SizeExpr.h"

#include <optional>
#include <utility>
#include <vector>

namespace tw::graph {

/// A negative one counts from the end.
using Axes = std::vector<int64_t>;
/// The elements to add before and after, along one axis.
using Margins = std::pair<SizeExpr, SizeExpr>;

struct ReduceOptions {
  /// All of them, if not given.
  std::optional<Axes> axes;
  bool keepDims = false;
  /// The type that the input is cast to, and that the result has (`dtype=` of sum and prod).
  std::optional<ElementType> type;
  /// The max of no elements is then the type's lowest value, and the min its highest.
  bool allowEmpty = false;
};

struct ScanOptions {
  /// It may be left out for a vector.
  std::optional<int64_t> axis;
  std::optional<ElementType> type;
  /// Starts the result with 0 for a sum, or 1 for a product.
  bool includeInitial = false;
};

/// Python's `start:stop:step`.
struct Slice {
  std::optional<SizeExpr> start;
  std::optional<SizeExpr> stop;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

/// How a window moves over an image. Each list has an entry for each spatial axis, or is empty.
struct WindowOptions {
  /// With "same", the result has ceil(size / stride) places. An odd padding has its extra element
  /// after the image (upper) or before it (lower).
  enum class Padding : uint8_t { Given, SameUpper, SameLower };

  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Padding padding = Padding::Given;
  std::vector<Margins> margins;
  /// Keeps a last window that sticks out of the padding, if it starts before the image ends.
  bool ceilMode = false;
  /// The image is (batch, spatial..., channels), and not (batch, channels, spatial...).
  bool channelsLast = false;
};

} // namespace tw::graph
