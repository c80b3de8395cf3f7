#include "frontend/onnx/Formulas.h"

#include "graph/builder/Types.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace tw::frontend::onnx {

Term term(const Node &node, size_t index) { return {node.builder, node.input(index)}; }

Term wide(const Node &node, size_t index) {
  return term(node, index).to(graph::wideType(node.tensor(index).type()));
}

Status giveRounded(Node &node, const Term &output) {
  return node.give(output.to(node.tensor(0).type()));
}

Term positions(Builder &builder, const SizeExpr &count, int64_t trailing, ElementType type) {
  return asLine({builder, builder.arange(0, count, 1, type)}, trailing);
}

Term asLine(const Term &x, int64_t trailing) {
  Shape shape(trailing + 1, 1);
  shape[0] = -1;
  return x.reshape(shape);
}

Term zeros(Builder &builder, const Shape &shape, ElementType type) {
  return {builder, builder.full(shape, builder.literalBool(false), type)};
}

Term padAlong(const Term &x, int64_t axis, const graph::Margins &margins, Value value) {
  if (!x)
    return x;
  std::vector<graph::Margins> all(x.value().rank());
  all[axis < 0 ? axis + all.size() : axis] = margins;
  return x.then(&Builder::pad, all, value);
}

Term stack(const Terms &parts, int64_t axis) {
  Terms layers;
  for (const Term &part : parts)
    layers.push_back(part.expandDims({axis}));
  return Term::concat(layers, axis);
}

Axes axesFrom(int64_t first, int64_t rank) {
  Axes axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// The greatest element's 1 is kept out of the sum, which would round the others away.
Term logSoftmax(const Term &x, const Axes &axes) {
  if (!x)
    return x;
  const graph::ReduceOptions rows{.axes = axes, .keepDims = true, .allowEmpty = true};
  const Term shifted = x - x.reduce("max", rows);
  const Term isGreatest = shifted.apply("equal", 0);
  const Term others = isGreatest.apply("where", 0, shifted.apply("exp")).reduce("sum", rows);
  const Term ties = isGreatest.to(x.value().type()).reduce("sum", rows) - 1;
  return shifted - (others + ties).apply("log1p");
}

Result<Shape> shapeOfRank(const Node &node, size_t index, int64_t rank, bool orMore) {
  Shape shape = node.shape(index);
  if (std::ssize(shape) == rank || (orMore && std::ssize(shape) > rank))
    return shape;
  return fail(ErrorKind::Shape, "input {} of {} needs {} dimensions{}, but has the shape {}", index,
              node.type(), rank, orMore ? " or more" : "",
              formatShape(shape, node.builder.symbolNames()));
}

Result<int64_t> axisAttribute(const Node &node, int otherwise) {
  return node.axis(node.attribute("axis", otherwise), node.tensor(0).rank());
}

Result<Axes> axesOrAll(const Node &node, const std::optional<Integers> &axes) {
  const int64_t rank = node.tensor(0).rank();
  Axes all = axes.value_or(axesFrom(0, rank));
  for (int64_t &axis : all) {
    TW_TRY(axis, node.axis(axis, rank));
  }
  return all;
}

Result<std::string> choice(const Node &node, std::string_view name,
                           std::initializer_list<const char *> choices) {
  std::string chosen = node.attribute(name, *choices.begin());
  if (std::ranges::count(choices, chosen) > 0)
    return chosen;
  return fail(ErrorKind::Input, "{} has no {} '{}'", node.type(), name, chosen)
      .note("the choices are {}", fmt::join(choices, ", "));
}

Result<int64_t> positiveAttribute(const Node &node, std::string_view name,
                                  std::optional<int64_t> otherwise) {
  TW_TRY(const int64_t value,
         otherwise ? node.find<int64_t>(name).value_or(*otherwise) : node.required<int64_t>(name));
  if (value < 1 || value > int64_t{1} << 31)
    return fail(ErrorKind::Input, "the {} of {} cannot be {}", name, node.type(), value);
  return value;
}

Result<ElementType> typeAttribute(const Node &node, std::string_view name, ElementType otherwise) {
  const int64_t dataType = node.attribute(name, 0);
  return dataType == 0 ? otherwise : elementTypeOf(dataType);
}

Result<int64_t> unrolledSteps(const Node &node, const SizeExpr &steps) {
  constexpr int64_t kMostSteps = 1024;
  if (!steps.constant())
    return fail(ErrorKind::Unsupported, "{} needs a known number of steps, not {}", node.type(),
                steps.str(node.builder.symbolNames()))
        .note("give that size a value, with --dim or dims=");
  if (*steps.constant() > kMostSteps)
    return fail(ErrorKind::Unsupported, "{} is unrolled, so it can take at most {} steps",
                node.type(), kMostSteps)
        .note("run the model on shorter pieces, and pass the state from one to the next");
  return std::max<int64_t>(*steps.constant(), 0);
}

} // namespace tw::frontend::onnx
