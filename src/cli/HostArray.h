#pragma once

#include "runtime/AlignedBuffer.h"
#include "support/ArrayView.h"
#include "support/Error.h"

#include <cstddef>
#include <vector>

namespace tw::cli {

/// A row-major array in host memory that the command owns.
class HostArray {
public:
  /// The elements are not initialized. Fails if there is not enough memory.
  static Result<HostArray> allocate(ElementType type, std::vector<int64_t> shape);

  /// The element at a row-major position. A 64-bit integer may be rounded.
  double valueAt(int64_t position) const;
  ArrayView view() const { return {storage.data(), type, shape, strides}; }
  std::span<std::byte> bytes() const { return {storage.data(), size_t(count) * bytesOf(type)}; }

  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  int64_t count = 0;

private:
  std::vector<int64_t> strides;
  runtime::AlignedBuffer storage;
};

inline std::vector<ArrayView> viewsOf(const std::vector<HostArray> &arrays) {
  std::vector<ArrayView> views;
  views.reserve(arrays.size());
  for (const HostArray &array : arrays)
    views.push_back(array.view());
  return views;
}

} // namespace tw::cli
