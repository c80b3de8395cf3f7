#pragma once

#include "graph/Builder.h"
#include "graph/builder/Symbols.h"

namespace tw::graph {

/// The shape that `a` and `b` broadcast to. The sizes that must agree for that join `agreements`.
Shape broadcastShapes(Shape a, Shape b, std::vector<SizePair> &agreements);
std::vector<Shape> shapesOf(std::span<const Value> values);
/// The shape that `shapes` broadcast to, or an error of the function `name`.
Result<Shape> commonShape(Emitter &emitter, std::string_view name,
                          const std::vector<Shape> &shapes);
/// Requires `own` to broadcast to `shape`. False if it cannot.
bool broadcastsTo(Emitter &emitter, const Shape &own, const Shape &shape);
/// The loops, as in Operand, with which `own` is read when those from `firstLoop` on walk
/// `broadcast`.
std::vector<int> broadcastLoops(const Shape &own, const Shape &broadcast, int firstLoop = 0);
/// `shape`, after as many ones as give it `rank` dimensions.
Shape withRank(Shape shape, size_t rank);
/// The product of the sizes of `axes`.
SizeExpr countAlong(Value x, std::span<const int> axes);

struct AlongAxis {
  Value x;
  int dim;
};
/// An array and one of its dimensions. Without an axis, the array is flattened.
Result<AlongAxis> alongAxis(Builder &builder, Emitter &emitter, Value x,
                            std::optional<int64_t> axis);

} // namespace tw::graph
