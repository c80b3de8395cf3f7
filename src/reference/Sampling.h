#pragma once

#include "reference/Evaluator.h"

namespace tw::reference {

/// The part of each result to compare: all of it if `workLimit` allows. Otherwise, along each
/// dimension, the first indices, the last ones and a seeded choice of those between them.
std::vector<Grid> chooseSamples(const Evaluator &evaluator, std::span<const ArrayView> results,
                                double workLimit);

} // namespace tw::reference
