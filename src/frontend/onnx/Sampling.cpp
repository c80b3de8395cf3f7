// The operators that read an image between its elements, at places that data names.
#include "frontend/onnx/Interpolation.h"
#include "frontend/onnx/Tables.h"
#include "frontend/onnx/Windows.h"
#include "graph/builder/Types.h"

namespace tw::frontend::onnx {
namespace {

/// The elements along one axis that each sample reads. Both are (batch, taps, samples). An index is
/// a whole number in a float type, and counts for nothing if it is outside the image.
struct Taps {
  Term indices;
  Term weights;
};

/// `at` is (batch, samples).
Taps tapsAround(const Term &at, const Filter &filter) {
  const Term sample = at.expandDims({1});
  const Term indices = sample.apply("floor") +
                       (positions(at.builder(), 2 * filter.reach(), 1) - (filter.reach() - 1));
  return {indices, filter.weightAt(indices - sample)};
}

Taps tapAt(const Term &index) {
  const Term indices = index.expandDims({1});
  return {indices, indices.apply("equal", indices)};
}

/// The same array, read from a copy that has axis 1 last in memory.
Term withChannelsLast(const Term &x) {
  return x.then(&Builder::moveAxes, {1}, {-1}).stored().then(&Builder::moveAxes, {-1}, {1});
}

/// The weighted elements of `image` that make up each sample: (batch, channels, taps..., samples).
Result<Value> weightedTaps(const Term &image, const std::vector<Taps> &axes) {
  TW_TRY(const Value pixels, image);
  Builder &builder = image.builder();
  const Shape &shape = pixels.shape();
  const int64_t count = std::ssize(axes);
  Term place = zeros(builder, {}, ElementType::I64);
  Term weight(builder, builder.literalInteger(1));
  for (int64_t number = 0; number < count; ++number) {
    const auto &[indices, weights] = axes[number];
    const SizeExpr &size = shape[2 + number];
    Axes others = axesFrom(1, count + 2);
    others.erase(others.begin() + 1 + number);
    place = place * size + clamp(indices.to(ElementType::I64), 0, size - 1).expandDims(others);
    weight = weight * isWithin(indices, 0, size - 1).apply("where", weights, 0).expandDims(others);
  }
  Shape flat(count + 3, 1);
  flat[0] = shape[0];
  flat[1] = shape[1];
  flat.back() = elementCount(std::span(shape).subspan(2));
  const Term elements = image.reshape(flat).then(&Builder::takeAlongAxis, place, -1);
  weight = weight.stored(); // for all channels
  return weight.apply("equal", 0).apply("where", 0, elements * weight);
}

/// With its channels last, a tap is a few whole vectors. That must pay for two transposes.
bool isWorthTransposing(const Shape &image, const std::vector<Taps> &axes) {
  constexpr int64_t kFewestChannels = 16;
  if (image[1].constant().value_or(0) < kFewestChannels ||
      llvm::any_of(axes, [](const Taps &taps) { return !taps.indices; }))
    return false;
  SizeExpr taps = 1;
  for (const Taps &each : axes)
    taps = taps * each.indices->shape()[1];
  const std::optional<int64_t> read = (taps * axes.front().indices->shape()[2]).constant();
  return taps != 1 && read.value_or(INT64_MAX) >=
                          elementCount(std::span(image).subspan(2)).constant().value_or(0);
}

/// (batch, channels, samples).
Term sampled(const Term &image, const std::vector<Taps> &axes) {
  const bool transposes = image && isWorthTransposing(image->shape(), axes);
  const auto laidOut = [&](const Term &x) { return transposes ? withChannelsLast(x) : x; };
  return laidOut(Term(image.builder(), weightedTaps(laidOut(image), axes))
                     .reduce("sum", {axesFrom(2, 2 + std::ssize(axes))}));
}

/// Brings `x` into an axis of `size`, as GridSample's padding does.
Term folded(const Term &x, const SizeExpr &size, std::string_view padding, bool alignsCorners) {
  if (padding == "zeros")
    return x;
  if (padding == "border")
    return clamp(x, 0, size - 1);
  const double mirror = alignsCorners ? 0 : -0.5;
  const SizeExpr span = max(alignsCorners ? size - 1 : size, 1);
  const Term phase = (x - mirror).apply("remainder", span * 2);
  return clamp(phase.apply("minimum", phase.apply("negative") + span * 2) + mirror, 0, size - 1);
}

Status gridSample(Node &node) {
  TW_TRY(const Shape image, shapeOfRank(node, 0, 3, /*orMore=*/true));
  TW_TRY(const Shape grid, shapeOfRank(node, 1, std::ssize(image)));
  TW_TRY(const std::string mode,
         choice(node, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}));
  TW_TRY(const std::string padding,
         choice(node, "padding_mode", {"zeros", "border", "reflection"}));
  const bool alignsCorners = node.flag("align_corners");
  const int64_t count = std::ssize(image) - 2;
  const std::span<const SizeExpr> places = std::span(grid).subspan(1, count);
  const Term points = wide(node, 1).reshape({grid[0], elementCount(places), count});
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < count; ++axis) {
    const SizeExpr &size = image[2 + axis];
    const Term fraction = (points.at(2, count - 1 - axis) + 1) / 2;
    const Term at = alignsCorners ? fraction * (size - 1) : fraction * size - 0.5;
    Taps taps = mode == "nearest" ? tapAt(at.apply("round"))
                                  : tapsAround(at, {.isCubic = mode.ends_with("cubic")});
    taps.indices = folded(taps.indices, size, padding, alignsCorners);
    axes.push_back(std::move(taps));
  }
  Shape shape{image[0], image[1]};
  shape.insert(shape.end(), places.begin(), places.end());
  return giveRounded(node, sampled(wide(node, 0), axes).reshape(shape));
}

Status affineGrid(Node &node) {
  TW_TRY(const Shape size, node.sizes(1));
  const int64_t count = std::ssize(size) - 2;
  if (count < 1)
    return fail(ErrorKind::Shape, "AffineGrid needs the size of a batch of images");
  Shape ofMatrices(count + 1, 1);
  ofMatrices[0] = size[0];
  ofMatrices.insert(ofMatrices.end(), {count, count + 1});
  const Term matrices = wide(node, 0).reshape(ofMatrices);
  const ElementType type = graph::wideType(node.tensor(0).type());
  Term grid = matrices.at(count + 2, count);
  for (int64_t axis = 0; axis < count; ++axis) {
    const SizeExpr &length = size[2 + axis];
    const Term doubled = positions(node.builder, length, count - axis, type) * 2;
    const Term line =
        node.flag("align_corners") ? doubled / max(length - 1, 1) : (doubled + 1) / length;
    grid = grid + matrices.at(count + 2, count - 1 - axis) * (line - 1);
  }
  return giveRounded(node, grid);
}

/// RoiAlign's samples along one axis: (regions, bins * ratio).
Term samplesOfRegions(const Node &node, int64_t coordinate, int64_t count, bool isHalfPixel) {
  const Term corners =
      wide(node, 1) * node.attribute("spatial_scale", 1.0) - (isHalfPixel ? 0.5 : 0);
  const Term start = corners.slice(1, {coordinate, coordinate + 1});
  Term length = corners.slice(1, {coordinate + 2, coordinate + 3}) - start;
  if (!isHalfPixel)
    length = length.apply("maximum", 1);
  return start + length / count * (positions(node.builder, count, 0, ElementType::F32) + 0.5);
}

Status roiAlign(Node &node) {
  TW_TRY(const Shape image, shapeOfRank(node, 0, 4));
  TW_TRY(const Shape regions, shapeOfRank(node, 1, 2));
  TW_TRY(const std::string mode, choice(node, "mode", {"avg", "max"}));
  TW_TRY(const std::string mapping,
         choice(node, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}));
  if (node.attribute("sampling_ratio", 0) == 0)
    return fail(ErrorKind::Unsupported, "RoiAlign needs a fixed number of samples in each bin")
        .note("export the model with a positive sampling_ratio");
  TW_TRY(const int64_t ratio, positiveAttribute(node, "sampling_ratio"));
  TW_TRY(const int64_t height, positiveAttribute(node, "output_height", 1));
  TW_TRY(const int64_t width, positiveAttribute(node, "output_width", 1));
  const bool isHalfPixel = node.opset >= 16 && mapping == "half_pixel";

  // The batch is one more axis to sample along, so that no image is copied for a region.
  const auto spread = [&](const Term &x, const Axes &missing) {
    return x.expandDims(missing)
        .then(&Builder::broadcastTo, {regions[0], height * ratio, width * ratio})
        .reshape({1, -1});
  };
  const Term batch(node.builder,
                   node.builder.checkedIndices("RoiAlign", node.input(2), 0, image[0]));
  std::vector<Taps> axes{tapAt(spread(batch, {1, 2}))};
  for (const int64_t axis : {0, 1}) {
    const int64_t count = (axis == 0 ? height : width) * ratio;
    const Term at = spread(samplesOfRegions(node, 1 - axis, count, isHalfPixel), {2 - axis});
    Taps taps = tapsAround(clamp(at, 0, image[2 + axis] - 1), {});
    taps.weights = taps.weights * isWithin(at, -1, image[2 + axis]).expandDims({1});
    axes.push_back(std::move(taps));
  }
  const Term volume = wide(node, 0).permute({1, 0, 2, 3}).expandDims({0});
  const Term taps = Term(node.builder, weightedTaps(volume, axes))
                        .reshape({image[1], 4, regions[0], height, ratio, width, ratio});
  const graph::ReduceOptions bin{Axes{1, 4, 6}};
  const Term bins =
      mode == "max" ? taps.reduce("max", bin) : taps.reduce("sum", bin) / ratio / ratio;
  return giveRounded(node, bins.permute({1, 0, 2, 3}));
}

/// Samples the image for each tap of each window, and multiplies that by the weights.
Status deformConv(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(Shape image, shapeOfRank(node, 0, 3, /*orMore=*/true));
  TW_TRY(const Shape weights, shapeOfRank(node, 1, std::ssize(image)));
  TW_TRY(Shape result, shapeOfRank(node, 2, std::ssize(image)));
  TW_TRY(const int64_t groups, positiveAttribute(node, "group", 1));
  TW_TRY(const int64_t offsetGroups, positiveAttribute(node, "offset_group", 1));
  const int64_t count = std::ssize(image) - 2;
  TW_TRY(const graph::WindowOptions options, windowOptionsOf(node, count));
  const SizeExpr taps = elementCount(std::span(weights).subspan(2));
  const SizeExpr places = elementCount(std::span(result).subspan(2));
  image[0] = image[0] * offsetGroups;
  image[1] = floorDiv(image[1], offsetGroups);

  Shape ofOffsets{image[0]}; // then the taps, the coordinates and the places
  ofOffsets.insert(ofOffsets.end(), weights.begin() + 2, weights.end());
  ofOffsets.emplace_back(count);
  ofOffsets.insert(ofOffsets.end(), result.begin() + 2, result.end());
  const Term offsets = wide(node, 2).reshape(ofOffsets);
  std::vector<Taps> axes;
  for (int64_t axis = 0; axis < count; ++axis) {
    const Term regular =
        positions(builder, weights[2 + axis], 2 * count - axis - 1) * options.dilations[axis] +
        positions(builder, result[2 + axis], count - axis - 1) * options.strides[axis] -
        options.margins[axis].first;
    const Term at = offsets.at(count + 1, axis) + regular;
    axes.push_back(tapsAround(at.reshape({image[0], taps * places}), {}));
  }
  Term columns = sampled(wide(node, 0).reshape(image), axes);
  if (node.has(4))
    columns = columns * term(node, 4).reshape({image[0], 1, taps * places});
  result[1] = weights[0];
  const Term sums = wide(node, 1)
                        .reshape({groups, floorDiv(weights[0], groups), weights[1] * taps})
                        .then(&Builder::matmul,
                              columns.reshape({result[0], groups, weights[1] * taps, places}), {})
                        .reshape(result);
  return giveRounded(node, node.has(3) ? sums + asLine(term(node, 3), count) : sums);
}

} // namespace

Operators samplingOperators() {
  return {{"AffineGrid", affineGrid, 2},
          {"DeformConv", deformConv, 3},
          {"GridSample", gridSample, 2},
          {"RoiAlign", roiAlign, 3}};
}

} // namespace tw::frontend::onnx
