#pragma once

#include "support/Error.h"

namespace tw {

/// The kind of an index out of range, and of whatever else a graph.refuse finds.
inline constexpr auto kIndexError = ErrorKind{static_cast<int>(ErrorKind::Internal) + 1};

} // namespace tw
