#pragma once

#include "support/ArrayView.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace tw {

/// Steps `index` to the next one in row-major order. After the last it gives false, and all zeros.
inline bool nextIndex(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (size_t dim = index.size(); dim-- > 0;) {
    if (++index[dim] < shape[dim])
      return true;
    index[dim] = 0;
  }
  return false;
}

/// Calls `visit` with the address of each element, in row-major order.
template <typename Visit>
void forEachElement(const ArrayView &array, Visit visit) {
  if (std::ranges::count(array.shape, 0) != 0)
    return;
  const bool isScalar = array.shape.empty();
  const int64_t length = isScalar ? 1 : array.shape.back();
  const int64_t step = isScalar ? 0 : array.strides.back() * bytesOf(array.type);
  std::vector<int64_t> row(isScalar ? 0 : array.shape.size() - 1);
  do {
    auto *first = static_cast<std::byte *>(array.data);
    for (size_t dim = 0; dim < row.size(); ++dim)
      first += row[dim] * array.strides[dim] * bytesOf(array.type);
    for (int64_t column = 0; column < length; ++column)
      visit(first + column * step);
  } while (nextIndex(row, array.shape));
}

} // namespace tw
