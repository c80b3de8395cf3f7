// What the operators that are formulas of the builder's functions share:
//
//   Status softsign(Node &node) {
//     const Term x = wide(node, 0);
//     return giveRounded(node, x / (x.apply("abs") + 1));
//   }
#pragma once

#include "frontend/onnx/Operator.h"
#include "graph/builder/Term.h"

namespace tw::frontend::onnx {

using graph::Axes;
using graph::Builder;
using graph::Term;
using Terms = std::vector<Term>;

/// An input that is there.
Term term(const Node &node, size_t index);
/// The same, with floats of under 32 bits as f32.
Term wide(const Node &node, size_t index);
/// Gives `output` in the type of the first input.
Status giveRounded(Node &node, const Term &output);

/// 0, 1, ... up to `count`, followed by `trailing` dimensions of size 1.
Term positions(Builder &builder, const SizeExpr &count, int64_t trailing = 0,
               ElementType type = ElementType::I64);
/// The elements of `x` in a line, followed by `trailing` dimensions of size 1.
Term asLine(const Term &x, int64_t trailing);
Term zeros(Builder &builder, const Shape &shape, ElementType type);
/// `x` with `margins` of `value` along one axis.
Term padAlong(const Term &x, int64_t axis, const graph::Margins &margins, Value value);
/// `parts`, along a new axis. There is at least one.
Term stack(const Terms &parts, int64_t axis);
/// The axes from `first` up to `rank`.
Axes axesFrom(int64_t first, int64_t rank);

/// Unlike the builder's, it is precise where a probability is within a rounding of 1.
Term logSoftmax(const Term &x, const Axes &axes);

Term clamp(const Term &x, const auto &lowest, const auto &highest) {
  return x.apply("maximum", lowest).apply("minimum", highest);
}
/// Whether `x` is in the closed range.
Term isWithin(const Term &x, const auto &lowest, const auto &highest) {
  return x.apply("greater_equal", lowest).apply("logical_and", x.apply("less_equal", highest));
}

/// The shape of an input, which must have so many dimensions, or with `orMore` at least so many.
Result<Shape> shapeOfRank(const Node &node, size_t index, int64_t rank, bool orMore = false);
/// The attribute "axis", of the first input and counted from the front.
Result<int64_t> axisAttribute(const Node &node, int otherwise);
/// The axes of the first input in a list, counted from the front, or all of them without one.
Result<Axes> axesOrAll(const Node &node, const std::optional<Integers> &axes);
/// An attribute that is one of `choices`. The first is the default.
Result<std::string> choice(const Node &node, std::string_view name,
                           std::initializer_list<const char *> choices);
/// An attribute from 1 to 2^31. Without a default it is required.
Result<int64_t> positiveAttribute(const Node &node, std::string_view name,
                                  std::optional<int64_t> otherwise = {});
/// The type that an attribute names, or `otherwise` if it is absent or 0.
Result<ElementType> typeAttribute(const Node &node, std::string_view name, ElementType otherwise);
/// `steps` as the number of times that the node's body is written out. There are no loops in a
/// graph, so it must be known.
Result<int64_t> unrolledSteps(const Node &node, const SizeExpr &steps);

} // namespace tw::frontend::onnx
