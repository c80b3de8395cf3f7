// The operators that read or write at indices, and those that find indices.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "frontend/onnx/Windows.h"
#include "graph/builder/Types.h"

namespace tw::frontend::onnx {
namespace {

using graph::Slice;

/// The part of the data that GatherElements and ScatterElements reach: along the axes other than
/// `axis`, the indices may be shorter.
Result<Value> reachedPart(const Node &node, int64_t axis) {
  const Shape data = node.shape(0);
  TW_TRY(const Shape indices, shapeOfRank(node, 1, std::ssize(data)));
  graph::Subscripts ranges;
  for (int64_t dim = 0; dim < std::ssize(data); ++dim) {
    if (dim != axis)
      TW_CHECK(node.builder.require({Guard::Kind::AtMost, indices[dim], data[dim]}));
    ranges.emplace_back(dim == axis ? Slice{} : Slice{.stop = indices[dim]});
  }
  return node.builder.index(node.input(0), ranges);
}

Status gatherElements(Node &node) {
  TW_TRY(const int64_t axis, axisAttribute(node, 0));
  TW_TRY(const Value data, reachedPart(node, axis));
  return node.give(node.builder.takeAlongAxis(data, node.input(1), axis));
}

/// Puts `updates` into `x`, as the attribute "reduction" says.
Result<Value> scattered(const Node &node, const Term &x, const Term &indices, const Term &updates,
                        int64_t axis) {
  TW_TRY(const std::string name,
         choice(node, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
  const auto put = [&](const Term &target, const Result<Value> &values,
                       std::optional<std::string_view> reduction) {
    return target.then(&Builder::putAlongAxis, indices, values, axis, reduction);
  };
  if (name == "none")
    return put(x, updates, std::nullopt);
  if (name != "mean")
    return put(x, updates, name == "add" ? "sum" : (name == "mul" ? "prod" : name.c_str()));
  TW_TRY(const Value data, x);
  const ElementType type = graph::wideType(graph::sumType(data.type()));
  const Value one = node.builder.literalInteger(1);
  const Term counts = put({node.builder, node.builder.full(data.shape(), one, type)}, one, "sum");
  return put(x.to(type), updates, "sum")
      .apply(isFloat(type) ? "divide" : "floor_divide", counts)
      .to(data.type());
}

Status scatterElements(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const int64_t axis, axisAttribute(node, 0));
  TW_TRY(const Value part, reachedPart(node, axis));
  Term result(builder, scattered(node, {builder, part}, term(node, 1), term(node, 2), axis));
  // What the indices do not reach is joined on again, one axis at a time.
  graph::Subscripts reached;
  for (const SizeExpr &size : part.shape())
    reached.emplace_back(Slice{.stop = size});
  for (int64_t dim = 0; dim < part.rank(); ++dim) {
    reached[dim] = Slice{.start = part.shape()[dim]};
    if (builder.resolve(part.shape()[dim]) != node.shape(0)[dim])
      result = Term::concat({result, term(node, 0).then(&Builder::index, reached)}, dim);
    reached[dim] = Slice{};
  }
  return node.give(result);
}

/// The number of coordinates in each index of GatherND or ScatterND, which skip `batchRank` axes.
Result<int64_t> coordinateCount(const Node &node, int64_t batchRank) {
  TW_TRY(const Shape indices,
         shapeOfRank(node, 1, std::clamp<int64_t>(batchRank, 0, INT32_MAX) + 1, /*orMore=*/true));
  const int64_t count = indices.back().constant().value_or(-1);
  if (batchRank < 0 || count < 0 || count > node.tensor(0).rank() - batchRank)
    return fail(ErrorKind::Shape, "{} cannot index {} with indices of the shape {}", node.type(),
                formatShape(node.shape(0), node.builder.symbolNames()),
                formatShape(indices, node.builder.symbolNames()));
  return count;
}

Status gatherND(Node &node) {
  const int64_t batchRank = node.attribute("batch_dims", 0);
  TW_TRY(const int64_t count, coordinateCount(node, batchRank));
  const Shape indices = node.shape(1);
  const int64_t last = std::ssize(indices) - 1;
  graph::Subscripts subscripts;
  for (int64_t dim = 0; dim < batchRank + count; ++dim) {
    TW_TRY(subscripts.emplace_back(), dim < batchRank
                                          ? positions(node.builder, indices[dim], last - dim - 1)
                                          : term(node, 1).at(last, dim - batchRank));
  }
  return node.give(node.builder.index(node.input(0), subscripts));
}

Status scatterND(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const int64_t count, coordinateCount(node, 0));
  const Shape data = node.shape(0);
  const Shape indices = node.shape(1);
  const SizeExpr updates = elementCount(std::span(indices).first(indices.size() - 1));
  const SizeExpr width = elementCount(std::span(data).subspan(count));
  const Term coordinates = term(node, 1).reshape({updates, count});
  Term rows = zeros(builder, {updates}, ElementType::I64);
  for (int64_t dim = 0; dim < count; ++dim) {
    TW_TRY(const Value coordinate, coordinates.at(1, dim));
    rows = rows * data[dim] + builder.checkedIndices("ScatterND", coordinate, dim, data[dim]);
  }
  const Term matrix = term(node, 0).reshape({elementCount(std::span(data).first(count)), width});
  const Term fresh = term(node, 2).reshape({updates, width});
  return node.give(Term(builder, scattered(node, matrix, asLine(rows, 1), fresh, 0)).reshape(data));
}

Status tensorScatter(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const int64_t axis, axisAttribute(node, -2));
  TW_TRY(const std::string mode, choice(node, "mode", {"linear", "circular"}));
  const Shape cache = node.shape(0);
  const int64_t rank = std::ssize(cache);
  TW_TRY(const Shape update, shapeOfRank(node, 1, rank));
  TW_CHECK(builder.require({Guard::Kind::AtMost, update[axis], cache[axis]}));
  const Term starts = node.has(2) ? asLine(term(node, 2), rank - 1)
                                  : zeros(builder, Shape(rank, 1), ElementType::I64);
  Term sources = positions(builder, cache[axis], rank - axis - 1) - starts;
  if (mode == "circular") {
    sources = sources.apply("remainder", cache[axis]);
  } else if (node.has(2)) {
    TW_TRY(const Value overruns,
           isWithin(starts, 0, cache[axis] - update[axis]).apply("logical_not"));
    TW_CHECK(builder.refuseIf(overruns, "TensorScatter would write outside its cache"));
  }
  const Term isNew = isWithin(sources, 0, update[axis] - 1);
  const Term fresh =
      term(node, 1).then(&Builder::takeAlongAxis, isNew.apply("where", sources, 0), axis);
  return node.give(isNew.apply("where", fresh, node.input(0)));
}

Result<Shape> unpooledShape(const Node &node) {
  if (node.has(2))
    return node.sizes(2);
  TW_TRY(const Integers window, node.required<Integers>("kernel_shape"));
  TW_TRY(Shape shape, shapeOfRank(node, 0, std::ssize(window) + 2));
  TW_TRY(const graph::WindowOptions options, windowOptionsOf(node, window.size()));
  for (size_t axis = 0; axis < window.size(); ++axis)
    shape[axis + 2] = (shape[axis + 2] - 1) * options.strides[axis] + window[axis] -
                      options.margins[axis].first - options.margins[axis].second;
  return shape;
}

Status maxUnpool(Node &node) {
  TW_TRY(const Shape shape, unpooledShape(node));
  return node.give(
      asLine(zeros(node.builder, shape, node.tensor(0).type()), 0)
          .then(&Builder::putAlongAxis, asLine(term(node, 1), 0), asLine(term(node, 0), 0), 0, {})
          .reshape(shape));
}

/// The condition decides the result's shape, so it must be known.
Status compress(Node &node) {
  TW_TRY(const Integers condition, node.integers(1));
  Shape kept;
  for (int64_t place = 0; place < std::ssize(condition); ++place)
    if (condition[place] != 0)
      kept.emplace_back(place);
  const Value indices =
      Tensor::ofSizes(ElementType::I64, {std::ssize(kept)}, kept).valueIn(node.builder);
  return node.give(node.builder.take(node.input(0), indices, node.find<int64_t>("axis")));
}

/// Whether each position along a new axis of `depth` is the one in `indices`.
Term isAt(const Term &indices, const SizeExpr &depth, int64_t axis, int64_t rank) {
  return indices.expandDims({axis}).apply("equal",
                                          positions(indices.builder(), depth, rank - axis - 1));
}

Status oneHot(Node &node) {
  const int64_t rank = node.tensor(0).rank() + 1;
  TW_TRY(const int64_t axis, node.axis(node.attribute("axis", -1), rank));
  const auto truncated = [](double depth) { return SizeExpr(std::clamp(depth, -1.0, 0x1p60)); };
  TW_TRY(const SizeExpr depth,
         isFloat(node.tensor(1).type()) ? node.number(1).map(truncated) : node.size(1));
  Term indices = term(node, 0).to(ElementType::I64);
  if (node.opset >= 11)
    indices = indices.apply("less", 0).apply("where", indices + depth, indices);
  const Term values = term(node, 2).reshape({2});
  return node.give(
      isAt(indices, depth, axis, rank).apply("where", values.at(0, 1), values.at(0, 0)));
}

Status hardmax(Node &node) {
  const bool flattens = node.opset < 13;
  TW_TRY(int64_t axis, axisAttribute(node, flattens ? 1 : -1));
  const Shape original = node.shape(0);
  Shape shape = original;
  if (flattens) {
    shape[axis] = elementCount(std::span(original).subspan(axis));
    shape.resize(axis + 1);
  }
  TW_TRY(const Value x, term(node, 0).reshape(shape));
  const Term first(node.builder, node.builder.positionOf("max", x, axis, /*keepDims=*/false));
  return giveRounded(node, isAt(first, shape[axis], axis, x.rank()).reshape(original));
}

Status positionOf(Node &node, std::string_view extreme) {
  TW_TRY(const int64_t axis, axisAttribute(node, 0));
  const bool takesLast = node.flag("select_last_index");
  TW_TRY(const Value x, term(node, 0).slice(axis, {.step = takesLast ? -1 : 1}));
  const Term found(node.builder,
                   node.builder.positionOf(extreme, x, axis, node.flag("keepdims", true)));
  return node.give(takesLast ? found.apply("negative") + (node.shape(0)[axis] - 1) : found);
}

Status topK(Node &node) {
  TW_TRY(const int64_t axis, axisAttribute(node, -1));
  TW_TRY(const SizeExpr count, node.size(1));
  const Value x = node.input(0);
  TW_TRY(const Value indices,
         node.builder.sortedPositions(x, axis, count, node.flag("largest", true)));
  TW_CHECK(node.give(node.builder.takeAlongAxis(x, indices, axis)));
  return node.give(indices);
}

} // namespace

Operators indexingOperators() {
  return {{"ArgMax", [](Node &node) { return positionOf(node, "max"); }},
          {"ArgMin", [](Node &node) { return positionOf(node, "min"); }},
          {"Compress", compress, 2},
          {"GatherElements", gatherElements, 2},
          {"GatherND", gatherND, 2},
          {"Hardmax", hardmax},
          {"MaxUnpool", maxUnpool, 2},
          {"OneHot", oneHot, 3},
          {"Scatter", scatterElements, 3},
          {"ScatterElements", scatterElements, 3},
          {"ScatterND", scatterND, 3},
          {"TensorScatter", tensorScatter, 2},
          {"TopK", topK, 2, 10}};
}

} // namespace tw::frontend::onnx
