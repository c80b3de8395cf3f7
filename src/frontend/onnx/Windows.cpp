// Convolution and pooling.
#include "frontend/onnx/Windows.h"

#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "support/SizeBounds.h"

namespace tw::frontend::onnx {
namespace {

using graph::WindowOptions;
using Padding = WindowOptions::Padding;

Status convolution(Node &node) {
  TW_CHECK(node.requireSameTypes());
  TW_TRY(const Shape image, shapeOfRank(node, 0, 3, /*orMore=*/true));
  TW_TRY(const WindowOptions options, windowOptionsOf(node, image.size() - 2));
  return node.give(node.builder.convolution(node.input(0), node.input(1), node.optionalInput(2),
                                            node.attribute("group", 1), options));
}

struct Pool {
  Shape window;
  WindowOptions options;
};

Result<Pool> poolOf(const Node &node) {
  TW_TRY(const Integers window, node.required<Integers>("kernel_shape"));
  TW_TRY(WindowOptions options, windowOptionsOf(node, window.size()));
  return Pool{{window.begin(), window.end()}, std::move(options)};
}

Status averagePool(Node &node) {
  TW_TRY(const Pool pool, poolOf(node));
  return node.give(node.builder.averagePool(node.input(0), pool.window, pool.options,
                                            node.flag("count_include_pad")));
}

/// For each place and each tap along a spatial axis, the index that it reads. A tap in the padding
/// gets the index of the window's nearest tap in the image.
Term tapIndices(Builder &builder, const Pool &pool, size_t axis, const SizeExpr &size,
                const SizeExpr &places) {
  const WindowOptions &options = pool.options;
  const int64_t stride = options.strides[axis];
  const int64_t dilation = options.dilations[axis];
  const SizeExpr span = (pool.window[axis] - 1) * dilation + 1;
  const SizeExpr padding = greater((places - 1) * stride + span - size, 0);
  const SizeExpr before =
      options.padding == Padding::Given
          ? options.margins[axis].first
          : floorDiv(padding + (options.padding == Padding::SameLower ? 1 : 0), 2);
  const Term starts =
      (Term(builder, builder.arange(0, places, 1, ElementType::I64)) * stride - before)
          .reshape({places, 1});
  const Term first = starts.apply("remainder", dilation);
  const Term last = (starts - size).apply("remainder", dilation) + (size - dilation);
  const Term indices = starts + builder.arange(0, span, dilation, ElementType::I64);
  return clamp(indices, first, last);
}

/// Where in the whole image the first greatest element of each window is.
Result<Value> positionsOfMaxima(const Node &node, const Pool &pool, Value maxima) {
  Builder &builder = node.builder;
  const Shape shape = node.shape(0);
  Term windows = term(node, 0);
  Term positions =
      Term(builder, builder.arange(0, elementCount(shape), 1, ElementType::I64)).reshape(shape);
  Axes taps;
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    TW_TRY(const Value indices,
           tapIndices(builder, pool, axis, shape[axis + 2], maxima.shape()[axis + 2]));
    const auto dim = static_cast<int64_t>(2 + 2 * axis);
    windows = windows.then(&Builder::take, indices, dim);
    positions = positions.then(&Builder::take, indices, dim);
    taps.push_back(dim + 1);
  }
  const Term isGreatest = windows.apply("equal", builder.expandDims(maxima, taps))
                              .apply("logical_or", windows.apply("isnan"));
  Term found = isGreatest.apply("where", positions, INT64_MAX).reduce("min", {taps});
  if (!node.flag("storage_order"))
    return found;
  // Within a channel, the first spatial axis then counts fastest.
  const Shape strides = rowMajorStrides(shape);
  Term reordered = found - found.apply("remainder", strides[1]);
  for (size_t dim = 2; dim < shape.size(); ++dim)
    reordered =
        reordered + found.apply("floor_divide", strides[dim]).apply("remainder", shape[dim]) *
                        elementCount(std::span(shape).subspan(2, dim - 2));
  return reordered;
}

Status maxPool(Node &node) {
  TW_TRY(const Pool pool, poolOf(node));
  TW_TRY(const Value maxima, node.builder.maxPool(node.input(0), pool.window, pool.options));
  TW_CHECK(node.give(maxima));
  return node.wants(1) ? node.give(positionsOfMaxima(node, pool, maxima)) : Status();
}

Status globalPool(Node &node, std::string_view reduction) {
  TW_TRY(const Shape image, shapeOfRank(node, 0, 3, /*orMore=*/true));
  const Axes axes = axesFrom(2, std::ssize(image));
  return node.give(node.builder.reduce(reduction, node.input(0), {axes, /*keepDims=*/true}));
}

} // namespace

Result<WindowOptions> windowOptionsOf(const Node &node, size_t spatialRank) {
  const auto list = [&](std::string_view name, size_t count, int64_t usual) -> Result<Integers> {
    Integers given = node.find<Integers>(name).value_or(Integers());
    if (!given.empty() && given.size() != count)
      return fail(ErrorKind::Shape, "'{}' must have {} numbers, not {}", name, count, given.size());
    given.resize(count, usual);
    return given;
  };
  WindowOptions options{.margins = std::vector<graph::Margins>(spatialRank)};
  TW_TRY(options.strides, list("strides", spatialRank, 1));
  TW_TRY(options.dilations, list("dilations", spatialRank, 1));
  TW_TRY(const Integers pads, list("pads", 2 * spatialRank, 0));
  const std::string mode = node.attribute("auto_pad", "NOTSET");
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    options.padding = mode == "SAME_UPPER" ? Padding::SameUpper : Padding::SameLower;
  } else if (mode == "NOTSET" || mode.empty()) {
    options.ceilMode = node.flag("ceil_mode");
    for (size_t axis = 0; axis < spatialRank; ++axis)
      options.margins[axis] = {pads[axis], pads[spatialRank + axis]};
  } else if (mode != "VALID") {
    return fail(ErrorKind::Input, "'{}' is not a mode of auto_pad", mode);
  }
  return options;
}

Operators windowOperators() {
  return {
      {"Conv", convolution, 2},
      {"MaxPool", maxPool},
      {"AveragePool", averagePool},
      {"GlobalAveragePool", [](Node &node) { return globalPool(node, "mean"); }},
      {"GlobalMaxPool", [](Node &node) { return globalPool(node, "max"); }},
  };
}

} // namespace tw::frontend::onnx
