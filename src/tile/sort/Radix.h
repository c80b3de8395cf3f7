// Orders a row by one digit of its keys after another, from the lowest.
#pragma once

#include "tile/sort/Row.h"

namespace tw::tile {

/// A longer row repays the time that more counts take.
inline constexpr int64_t kLongestRowWithByteDigits = 1024;

void sortByDigits(const Row &row);

} // namespace tw::tile
