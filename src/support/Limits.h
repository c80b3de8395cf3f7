// The limits on input that several readers share. docs/limits.md lists them all.
#pragma once

#include "support/SizeExpr.h"

namespace tw {

/// How deep brackets may nest in any source, since parsers recurse on them.
inline constexpr int kMaxNesting = 256;
/// Of a tensor in a program.
inline constexpr int kMaxRank = 30;

/// Whether its fixed sizes, other than 0, multiply to more than 2^56.
bool hasTooManyElements(std::span<const SizeExpr> shape);

/// False for a formula so long that computing further with it could take forever.
bool isManageable(const SizeExpr &size);

/// A sum as a single factor, which products do not multiply out. It is written floordiv(sum, 1).
SizeExpr enclosed(const SizeExpr &size);

} // namespace tw
