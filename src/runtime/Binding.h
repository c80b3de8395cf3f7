// Checks arrays against a signature, and gives its symbols their values.
#pragma once

#include "support/ArrayView.h"
#include "support/Signature.h"

#include <span>
#include <vector>

namespace tw::runtime {

/// Checks the count, types, ranks and sizes of `arguments` and the constraints on sizes, and gives
/// a value for each symbol. A symbol that is only a stride is left 0.
Result<std::vector<int64_t>> bindSymbols(const Signature &signature,
                                         std::span<const ArrayView> arguments);

/// Checks `arguments` likewise, and gives the shape of each result.
Result<std::vector<std::vector<int64_t>>> resultShapes(const Signature &signature,
                                                       std::span<const ArrayView> arguments);

/// The same checks, prepared once for many calls.
class Binder {};

} // namespace tw::runtime
