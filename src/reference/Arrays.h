#pragma once

#include "support/ArrayView.h"

#include <cstddef>
#include <optional>

namespace tw::reference {

/// Whether an element holds what poison() writes.
bool isPoison(const std::byte *element, ElementType type);
/// The row-major position of an element in the longest run of poison, if there is any.
std::optional<int64_t> middleOfLongestPoison(const ArrayView &array);

} // namespace tw::reference
