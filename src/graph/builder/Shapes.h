#pragma once

#include "graph/builder/Symbols.h"

namespace tw::graph {

/// The shape that `a` and `b` broadcast to. The sizes that must agree for that join `agreements`.
Shape broadcastShapes(Shape a, Shape b, std::vector<SizePair> &agreements);
/// The loops, as in Operand, with which `own` is read when loops 0, 1, ... walk `broadcast`.
std::vector<int> broadcastLoops(const Shape &own, const Shape &broadcast);

} // namespace tw::graph
