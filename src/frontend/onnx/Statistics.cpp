// Norms, running totals and losses.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "frontend/onnx/Windows.h"
#include "support/SizeBounds.h"

#include <limits>

namespace tw::frontend::onnx {
namespace {

/// Normalizes each run of channels, then scales and shifts: by channel, or `isByGroup`.
Status normalizeGroups(Node &node, const Shape &shape, const SizeExpr &groups, bool isByGroup) {
  Shape grouped = shape;
  grouped[1] = floorDiv(shape[1], groups);
  grouped.insert(grouped.begin() + 1, groups);
  const int64_t rank = std::ssize(grouped);
  Shape ofParameters(rank - 1, 1);
  ofParameters[0] = groups;
  ofParameters[1] = isByGroup ? 1 : grouped[2];
  TW_TRY(const Value scale, term(node, 1).reshape(ofParameters));
  TW_TRY(const Value bias, term(node, 2).reshape(ofParameters));
  const Value epsilon = node.builder.literalFloat(node.attribute("epsilon", 1e-5));
  return node.give(term(node, 0)
                       .reshape(grouped)
                       .then(&Builder::layerNorm, {axesFrom(2, rank), epsilon, scale, bias})
                       .reshape(shape));
}

Status instanceNormalization(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  return normalizeGroups(node, shape, shape[1], /*isByGroup=*/true);
}

Status groupNormalization(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  TW_TRY(const int64_t groups, positiveAttribute(node, "num_groups"));
  return normalizeGroups(node, shape, groups, /*isByGroup=*/node.opset < 21);
}

Status meanVarianceNormalization(Node &node) {
  graph::ReduceOptions over{node.find<Integers>("axes").value_or(Axes{0, 2, 3}), true};
  if (over.axes->empty())
    over.axes.reset();
  const Term x = wide(node, 0);
  const Term centered = x - x.reduce("mean", over);
  const Term deviation = centered.apply("square").reduce("mean", over).apply("sqrt");
  return giveRounded(node, centered / (deviation + node.attribute("epsilon", 1e-9)));
}

Status lpNormalization(Node &node) {
  TW_TRY(const int64_t order, positiveAttribute(node, "p", 2));
  const graph::ReduceOptions over{Axes{node.attribute("axis", -1)}, true, {}, /*allowEmpty=*/true};
  // Scaled by the largest, so that no power overflows.
  const Term x = wide(node, 0);
  const Term largest = x.apply("abs").reduce("max", over);
  const Term isZero = largest.apply("equal", 0);
  const Term scaled =
      x / isZero.apply("logical_or", largest.apply("isinf")).apply("where", 1, largest);
  const Term norm = scaled.then(&Builder::vectorNorm, order, over);
  return giveRounded(node, scaled / isZero.apply("where", 1, norm));
}

Status localResponseNormalization(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  TW_TRY(const int64_t size, positiveAttribute(node, "size"));
  const graph::WindowOptions channels{.margins = {{(size - 1) / 2, size / 2}, {0, 0}}};
  const Term x = wide(node, 0);
  const Term means =
      x.apply("square")
          .reshape({shape[0], 1, shape[1], elementCount(std::span(shape).subspan(2))})
          .then(&Builder::averagePool, {size, 1}, channels, /*countsPadding=*/true)
          .reshape(shape);
  const Term base = means * node.attribute("alpha", 1e-4) + node.attribute("bias", 1.0);
  return giveRounded(node, x / base.apply("pow", node.attribute("beta", 0.75)));
}

Status lpPool(Node &node) {
  TW_TRY(const int64_t order, positiveAttribute(node, "p", 2));
  TW_TRY(const Integers taps, node.required<Integers>("kernel_shape"));
  TW_TRY(const graph::WindowOptions options, windowOptionsOf(node, taps.size()));
  TW_TRY(const Shape shape, shapeOfRank(node, 0, std::ssize(taps) + 2));
  Shape window{shape[1], 1};
  window.insert(window.end(), taps.begin(), taps.end());
  const Result<Value> ones =
      node.builder.full(window, node.builder.literalBool(true), node.tensor(0).type());
  const Term powers = wide(node, 0).apply("abs").apply("pow", order);
  const Term sums = powers.then(&Builder::convolution, ones, {}, shape[1], options, {});
  return giveRounded(node, sums.apply("pow", 1.0 / order));
}

Status globalLpPool(Node &node) {
  TW_TRY(const int64_t order, positiveAttribute(node, "p", 2));
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  return node.give(
      node.builder.vectorNorm(node.input(0), order, {axesFrom(2, std::ssize(shape)), true}));
}

Status cumulative(Node &node, std::string_view name) {
  TW_TRY(const int64_t given, node.integer(1));
  TW_TRY(const int64_t axis, node.axis(given, node.tensor(0).rank()));
  const graph::Slice direction{.step = node.flag("reverse") ? -1 : 1};
  TW_TRY(const Value x, wide(node, 0).slice(axis, direction));
  const Term totals(node.builder,
                    node.builder.cumulative(name, x, {axis, x.type(), node.flag("exclusive")}));
  return giveRounded(node,
                     totals.slice(axis, {.stop = node.shape(0)[axis]}).slice(axis, direction));
}

/// Each step doubles how far back an element has looked.
Status logCumulativeSumOfExp(Node &node) {
  constexpr int64_t kLongestSymbolic = int64_t{1} << 20;
  TW_TRY(const int64_t axis, axisAttribute(node, 0));
  const SizeExpr length = node.shape(0)[axis];
  const int64_t longest = length.constant().value_or(kLongestSymbolic);
  TW_CHECK(node.builder.require({Guard::Kind::AtMost, length, longest}));
  const Value nothing = node.builder.literalFloat(-std::numeric_limits<double>::infinity());
  Term totals = wide(node, 0);
  for (int64_t reach = 1; reach < longest; reach *= 2)
    totals = totals.apply(
        "logaddexp", padAlong(totals, axis, {reach, 0}, nothing).slice(axis, {.stop = length}));
  return giveRounded(node, totals);
}

/// `logarithms` is (batch, classes, ...). The node's other inputs are the labels and the weights.
Status giveLoss(Node &node, const Term &logarithms) {
  TW_TRY(const std::string reduction, choice(node, "reduction", {"mean", "sum", "none"}));
  TW_TRY(const Value all, logarithms);
  Term labels = term(node, 1).to(ElementType::I64);
  Term counts(node.builder, node.builder.full(node.shape(1), node.builder.literalBool(true)));
  if (const std::optional<int64_t> ignored = node.find<int64_t>("ignore_index")) {
    counts = labels.apply("not_equal", *ignored);
    labels = counts.apply("where", labels, 0);
  }
  const Term weights =
      node.has(2) ? wide(node, 2).then(&Builder::take, labels, 0) * counts : counts.to(all.type());
  const Term picked = logarithms.then(&Builder::takeAlongAxis, labels.expandDims({1}), 1).at(1, 0);
  const Term losses = counts.apply("where", picked.apply("negative") * weights, 0);
  if (reduction == "none")
    return giveRounded(node, losses);
  const Term sum = losses.reduce("sum", {});
  return giveRounded(node, reduction == "sum" ? sum : sum / weights.reduce("sum", {}));
}

Status softmaxCrossEntropyLoss(Node &node) {
  const Term logarithms = logSoftmax(wide(node, 0), {1});
  TW_CHECK(giveLoss(node, logarithms));
  return giveRounded(node, logarithms);
}

} // namespace

Operators statisticsOperators() {
  return {
      {"CumProd", [](Node &node) { return cumulative(node, "prod"); }, 2},
      {"CumSum", [](Node &node) { return cumulative(node, "sum"); }, 2},
      {"GlobalLpPool", globalLpPool, 1, 2},
      {"GroupNormalization", groupNormalization, 3},
      {"InstanceNormalization", instanceNormalization, 3},
      {"LRN", localResponseNormalization},
      {"LogCumSumExp", logCumulativeSumOfExp},
      {"LpNormalization", lpNormalization},
      {"LpPool", lpPool, 1, 2},
      {"MeanVarianceNormalization", meanVarianceNormalization},
      {"NegativeLogLikelihoodLoss", [](Node &node) { return giveLoss(node, wide(node, 0)); }, 2},
      {"SoftmaxCrossEntropyLoss", softmaxCrossEntropyLoss, 2}};
}

} // namespace tw::frontend::onnx
