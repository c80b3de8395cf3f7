// Where the elements of a strided array lie, and how to move them to another layout.
#pragma once

#include "support/ArrayView.h"

#include <cstdint>
#include <vector>

namespace tw::runtime {

/// The bytes from an array's lowest address to its highest, counted from its first element.
struct Extent {
  int64_t begin = 0; // negative if a stride is
  int64_t end = 0;
  int64_t bytes() const { return end - begin; }
};

/// Zero bytes for an array with no elements.
inline Extent extentOf(const ArrayView &array) {
  const int64_t elementBytes = bytesOf(array.type);
  Extent extent{.end = elementBytes};
  for (size_t dim = 0; dim < array.shape.size(); ++dim) {
    if (array.shape[dim] == 0)
      return {};
    const int64_t reach = (array.shape[dim] - 1) * array.strides[dim] * elementBytes;
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

/// Whether each dimension steps over all of those with smaller strides, so that no two elements
/// can share an address.
bool hasDistinctElements(const ArrayView &array);
/// Whether its elements fill its extent, in any order.
bool isDense(const ArrayView &array);

/// One loop of a copy. The strides are in bytes.
struct CopyLoop {
  int64_t count;
  int64_t toStride;
  int64_t fromStride;
};

/// The fewest loops, outermost first and at least one, that copy between two arrays of one shape.
std::vector<CopyLoop> copyLoops(const ArrayView &to, const ArrayView &from);
/// Copies between host arrays of one shape and type that do not overlap.
void copyOnHost(const ArrayView &to, const ArrayView &from);

} // namespace tw::runtime
