// Resize works one axis at a time: it gathers each sample's neighbours, and sums them by weight.
// Indices and weights are formulas of the position, so the sizes may be symbolic.
#include "frontend/onnx/Interpolation.h"
#include "frontend/onnx/Tables.h"
#include "graph/builder/Types.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tw::frontend::onnx {
namespace {

struct Axis {
  int64_t dim;
  SizeExpr from;
  SizeExpr to;
  /// Without it, the scale is to / from.
  std::optional<double> scale;
  /// The region of interest.
  double start = 0;
  double end = 1;

  std::optional<double> knownScale() const {
    if (scale || !from.constant() || !to.constant())
      return scale;
    return static_cast<double>(*to.constant()) / static_cast<double>(*from.constant());
  }
};

/// floor(size * scale). A scale that was rounded to f32 counts as the largest number that rounds
/// so, since 10 * 0.7 is meant to be 7.
SizeExpr scaledSize(const SizeExpr &size, double scale) {
  constexpr int64_t kUnit = 1 << 24;
  const bool isExact = std::fmod(scale, 0x1p-12) == 0;
  const auto units = static_cast<int64_t>(isExact ? scale * kUnit : scale * (kUnit + 1) + 1);
  const int64_t common = std::gcd(units, kUnit);
  return floorDiv(size * (units / common), kUnit / common);
}

Status keepAspectRatio(const Node &node, std::vector<Axis> &axes) {
  TW_TRY(const std::string policy,
         choice(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (policy == "stretch" || axes.empty())
    return {};
  Numbers scales;
  for (const Axis &axis : axes) {
    if (!axis.knownScale() || axis.from == 0)
      return fail(ErrorKind::Unsupported, "Resize keeps the aspect ratio only of known sizes")
          .note("give the image's sizes values, with --dim or dims=");
    scales.push_back(*axis.knownScale());
  }
  const double scale = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  for (Axis &axis : axes) {
    axis.scale = scale;
    axis.to = std::llround(scale * static_cast<double>(*axis.from.constant()));
  }
  return {};
}

Status checkCount(const Node &node, size_t given, size_t needed, std::string_view what) {
  if (given != needed)
    return fail(ErrorKind::Shape, "{} needs {} {}, but got {}", node.type(), needed, what, given);
  return {};
}

Status setScales(const Node &node, size_t index, std::vector<Axis> &axes) {
  TW_TRY(const Numbers scales,
         node.has(index) ? node.numbers(index) : node.required<Numbers>("scales"));
  TW_CHECK(checkCount(node, scales.size(), axes.size(), "scales"));
  for (size_t number = 0; number < axes.size(); ++number) {
    if (std::isnan(scales[number]) || scales[number] <= 0 || scales[number] >= 0x1p31)
      return fail(ErrorKind::Input, "{} cannot have the scale {}", node.type(), scales[number]);
    axes[number].scale = scales[number];
    axes[number].to = scaledSize(axes[number].from, scales[number]);
  }
  return {};
}

Result<std::vector<Axis>> axesOf(const Node &node, bool crops) {
  TW_TRY(const Axes dims, axesOrAll(node, node.find<Integers>("axes")));
  std::vector<Axis> axes;
  for (const int64_t dim : dims)
    axes.push_back({dim, node.shape(0)[dim]});
  if (crops && node.has(1)) {
    TW_TRY(const Numbers region, node.numbers(1));
    TW_CHECK(checkCount(node, region.size(), 2 * axes.size(), "bounds"));
    for (size_t number = 0; number < axes.size(); ++number)
      std::tie(axes[number].start, axes[number].end) =
          std::pair(region[number], region[number + axes.size()]);
  }
  if (!node.has(3) || elementCount(node.shape(3)) == 0) {
    TW_CHECK(setScales(node, node.opset < 11 || node.type() == "Upsample" ? 1 : 2, axes));
    return axes;
  }
  TW_TRY(const Shape sizes, node.sizes(3));
  TW_CHECK(checkCount(node, sizes.size(), axes.size(), "sizes"));
  for (size_t number = 0; number < axes.size(); ++number)
    axes[number].to = sizes[number];
  TW_CHECK(keepAspectRatio(node, axes));
  return axes;
}

class Resize {
public:
  explicit Resize(Node &node) : node(node), builder(node.builder) {}

  Status import() {
    TW_TRY(mode, choice(node, "mode", {"nearest", "linear", "cubic"}));
    if (node.opset >= 11 && node.type() == "Resize") {
      TW_TRY(mapping, choice(node, "coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                              "align_corners", "asymmetric", "tf_half_pixel_for_nn", kCrop}));
      TW_TRY(rounding, choice(node, "nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
    }
    TW_TRY(std::vector<Axis> axes, axesOf(node, mapping == kCrop));
    std::erase_if(axes, [](const Axis &axis) {
      return axis.to == axis.from && axis.scale.value_or(1) == 1 && axis.start == 0 &&
             axis.end == 1;
    });
    const ElementType type = node.tensor(0).type();
    Term x = term(node, 0);
    if (mode != "nearest")
      x = x.to(isFloat(type) ? graph::wideType(type) : ElementType::F32);
    // The last axis is the slowest to gather along, so it goes when the image is smallest.
    std::ranges::sort(axes, {}, [](const Axis &axis) {
      const bool shrinks =
          axis.knownScale() ? *axis.knownScale() < 1 : axis.to.constant().has_value();
      return std::pair(!shrinks, shrinks ? axis.dim : -axis.dim);
    });
    for (const Axis &axis : axes)
      x = mode == "nearest" ? nearest(x, axis) : Term(builder, interpolated(x, axis));
    if (mapping == kCrop)
      for (const Axis &axis : axes)
        x = extrapolated(x, axis);
    return giveRounded(node, mode == "nearest" || isFloat(type) ? x : x.apply("round"));
  }

private:
  static constexpr const char *kCrop = "tf_crop_and_resize";

  Term real(const SizeExpr &size) const { return Term(builder, builder.size(size)) * 1.0; }
  int64_t axesAfter(const Axis &axis) const { return node.tensor(0).rank() - axis.dim - 1; }

  /// Where each sample lies in the input, in f64.
  Term coordinates(const Axis &axis) const {
    const Term index = positions(builder, axis.to, 0, ElementType::F64);
    const auto unscaled = [&](const Term &x) {
      return axis.scale ? x / *axis.scale : x * axis.from / axis.to;
    };
    const Term isSingle = real(axis.to).apply("equal", 1);
    Term stretched = index * (axis.from - 1) / max(axis.to - 1, 1);
    Term centered = unscaled(index + 0.5) - 0.5;
    if (mapping == "asymmetric")
      return unscaled(index);
    if (mapping == "align_corners")
      return stretched;
    if (mapping == "tf_half_pixel_for_nn")
      return unscaled(index + 0.5);
    if (mapping == "pytorch_half_pixel")
      return isSingle.apply("where", 0, centered);
    if (mapping == "half_pixel_symmetric")
      return centered + (real(axis.from) - unscaled(real(axis.to))) / 2;
    if (mapping == kCrop)
      return isSingle.apply("where", real(axis.from - 1) / 2, stretched) * (axis.end - axis.start) +
             real(axis.from - 1) * axis.start;
    return centered;
  }

  static Term gathered(const Term &x, const Axis &axis, const Term &indices) {
    return x.then(&Builder::take, clamp(indices, 0, axis.from - 1).to(ElementType::I32), axis.dim);
  }

  /// Whether a whole scale just repeats each element, as in the usual upsampling.
  bool repeats() const {
    if (mapping == "asymmetric" || mapping == "tf_half_pixel_for_nn")
      return rounding == "floor";
    return mapping.find("half_pixel") != std::string::npos && rounding.starts_with("round");
  }

  Term nearest(const Term &x, const Axis &axis) const {
    const std::optional<SizeExpr> factor = axis.to.divideExactly(axis.from);
    if (repeats() && factor && factor->constant() &&
        (!axis.scale || *axis.scale == static_cast<double>(*factor->constant())))
      return x.then(&Builder::repeat, {*factor}, axis.dim);
    // A scale is only as precise as f32, and 3.5 / 0.7 is meant to be 5.
    const Term at = coordinates(axis).to(axis.scale ? ElementType::F32 : ElementType::F64);
    if (rounding == "round_prefer_floor")
      return gathered(x, axis, (at - 0.5).apply("ceil"));
    if (rounding == "round_prefer_ceil")
      return gathered(x, axis, (at + 0.5).apply("floor"));
    // Before there was a choice, a shrinking axis rounded up.
    const bool roundsUp = node.opset < 11 && axis.scale.value_or(1) < 1;
    return gathered(x, axis, at.apply(roundsUp ? "ceil" : rounding));
  }

  /// What distances are multiplied by: antialiasing widens the filter where the image shrinks.
  Result<double> compression(const Axis &axis) const {
    if (!node.flag("antialias") || axis.to == 0)
      return 1;
    if (!axis.knownScale())
      return fail(ErrorKind::Unsupported, "Resize antialiases only at a known scale")
          .note("give the image's sizes values, with --dim or dims=");
    return std::clamp(*axis.knownScale(), 0x1p-31, 1.0);
  }

  Result<Value> interpolated(const Term &x, const Axis &axis) const {
    TW_TRY(const Value image, x);
    TW_TRY(const double shrink, compression(axis));
    const Filter filter{mode == "cubic", node.attribute("cubic_coeff_a", Filter::kUsualSlope)};
    const auto reach = static_cast<int64_t>(std::ceil(filter.reach() / shrink));
    const Term at = coordinates(axis);
    const Term neighbours = at.apply("floor") + (positions(builder, 2 * reach, 1) - (reach - 1));
    Term weights = filter.weightAt((neighbours - at) * shrink);
    if (node.flag("exclude_outside"))
      weights = isWithin(neighbours, 0, axis.from - 1).apply("where", weights, 0);
    if (node.flag("exclude_outside") || shrink < 1)
      weights = weights / weights.reduce("sum", {Axes{0}});
    return (gathered(x, axis, neighbours) *
            weights.to(image.type()).expandDims(axesFrom(2, 2 + axesAfter(axis))))
        .reduce("sum", {Axes{axis.dim}});
  }

  Term extrapolated(const Term &x, const Axis &axis) const {
    return asLine(isWithin(coordinates(axis), 0, axis.from - 1), axesAfter(axis))
        .apply("where", x, node.attribute("extrapolation_value", 0.0));
  }

  Node &node;
  Builder &builder;
  std::string mode;
  std::string mapping = "asymmetric";
  std::string rounding = "floor";
};

Status resize(Node &node) { return Resize(node).import(); }

} // namespace

Operators resizeOperators() { return {{"Resize", resize}, {"Upsample", resize, 1, 7}}; }

} // namespace tw::frontend::onnx
