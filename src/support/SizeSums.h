#pragma once

#include "support/SizeExpr.h"

namespace tw {

/// `a + b`, in which a maximum and a minimum cancel if they can: max(n - 3, 0) + min(n, 3) is n.
/// The two slices of a dimension so join to its old size, and not to a formula twice as long.
SizeExpr joinedSize(const SizeExpr &a, const SizeExpr &b);

} // namespace tw
