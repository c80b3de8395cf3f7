#pragma once

#include "support/ElementType.h"

#include <cstdint>
#include <span>

namespace tw {

/// An array that someone else owns. Strides are in elements, and may be zero or negative.
struct ArrayView {
  void *data = nullptr; // the element at index 0, 0, ...
  ElementType type = ElementType::F32;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;
};

} // namespace tw
