// Reading an array at indices that other arrays hold, and checking those indices.
#pragma once

#include "graph/builder/Emitter.h"

namespace tw::graph {

/// What indexes one dimension of a gather's source.
struct Pick {
  /// An array of integers, which `loops` walk as in Operand. Without it, the one loop is the index.
  std::optional<Value> indices;
  std::vector<int> loops;
};

/// The array of `shape` with the elements of `x` that `picks` name. A negative index counts from
/// the end. One out of range is an error of the function `name`: now if it is a constant, and
/// otherwise at the call.
Result<Value> gather(Builder &builder, Emitter &emitter, std::string_view name, Value x,
                     const Shape &shape, std::span<const Pick> picks);

/// Builder::takeAlongAxis() with no check. An index that is negative or too great gives zero.
Value pickAlong(Emitter &emitter, Value x, Value indices, int dim);

/// Checks that -size <= index < size: now, or at each call if that depends on symbols.
Status checkIndex(Emitter &emitter, const SizeExpr &index, size_t axis, const SizeExpr &size);

} // namespace tw::graph
