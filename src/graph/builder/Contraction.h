// Sums of products over labeled dimensions, of which einsum and every other product are made.
//
// With the labels i = 0, j = 1 and k = 2, a matmul takes {a, {0, 2}} and {b, {2, 1}} to {0, 1}.
// A label that the result lacks is summed over, and one that an array repeats walks its diagonal.
#pragma once

#include "graph/builder/Emitter.h"

namespace tw::graph {

/// One for each dimension. Operand::kBroadcast stands for a dimension of size 1 that has none.
using Labels = std::vector<int>;

struct Factor {
  Value value;
  Labels labels;
};

/// Converts the factors to `type` and contracts them, two at a time and in a cheap order.
/// Dimensions that share a label must be known to have one size.
Result<Value> contract(Builder &builder, Emitter &emitter, std::vector<Factor> factors,
                       const Labels &result, ElementType type);

} // namespace tw::graph
