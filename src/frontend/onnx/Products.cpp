// Products and convolutions other than MatMul, Gemm and Conv.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "frontend/onnx/Windows.h"

namespace tw::frontend::onnx {
namespace {

using graph::WindowOptions;

Status einsum(Node &node) {
  TW_TRY(const std::string equation, node.required<std::string>("equation"));
  return giveRounded(node, {node.builder, node.builder.einsum(equation, node.inputs())});
}

/// Each token's matrices are gathered, so the work is that of the groups that it picks.
Status groupedMatMul(Node &node) {
  TW_CHECK(shapeOfRank(node, 0, 2));
  TW_CHECK(shapeOfRank(node, 1, 3));
  TW_CHECK(shapeOfRank(node, 2, 2));
  const bool isTransposed = node.flag("transB");
  const Term matrices = wide(node, 1).then(&Builder::take, node.input(2), 0);
  const Term tokens = wide(node, 0).expandDims({1, isTransposed ? 2 : 3});
  Term sums = (tokens * matrices).reduce("sum", {Axes{isTransposed ? 3 : 2}});
  if (node.has(3))
    sums = sums + term(node, 3).then(&Builder::take, node.input(2), 0);
  return giveRounded(node, sums);
}

/// Replaces the margins with what ConvTranspose cuts off its whole result.
Status findCuts(const Node &node, const Shape &image, const Shape &weights,
                WindowOptions &options) {
  const size_t count = image.size() - 2;
  const Integers extra = node.find<Integers>("output_padding").value_or(Integers(count));
  const std::optional<Integers> wanted = node.find<Integers>("output_shape");
  if (extra.size() != count || (wanted && wanted->size() < count))
    return fail(ErrorKind::Shape, "ConvTranspose needs an output padding and shape for {} axes",
                count);
  for (size_t axis = 0; axis < count; ++axis) {
    graph::Margins &cut = options.margins[axis];
    if (wanted || options.padding != WindowOptions::Padding::Given) {
      const SizeExpr stretched = image[axis + 2] * options.strides[axis];
      const SizeExpr whole = stretched - options.strides[axis] + extra[axis] +
                             (weights[axis + 2] - 1) * options.dilations[axis] + 1;
      const SizeExpr total =
          whole - (wanted ? (*wanted)[wanted->size() - count + axis] : stretched);
      const bool isUpper = options.padding == WindowOptions::Padding::SameUpper;
      cut.first = max(floorDiv(isUpper ? total : total + 1, 2), 0);
      cut.second = total - cut.first;
    }
    cut.second = cut.second - extra[axis];
  }
  return {};
}

Status convTranspose(Node &node) {
  TW_TRY(const Shape image, shapeOfRank(node, 0, 3, /*orMore=*/true));
  TW_TRY(const Shape weights, shapeOfRank(node, 1, std::ssize(image)));
  TW_TRY(const int64_t groups, positiveAttribute(node, "group", 1));
  TW_TRY(WindowOptions options, windowOptionsOf(node, image.size() - 2));
  TW_CHECK(findCuts(node, image, weights, options));
  const Term sums =
      term(node, 0).then(&Builder::transposedConvolution, node.input(1), groups, options);
  return node.give(node.has(2) ? sums + asLine(term(node, 2), std::ssize(image) - 2) : sums);
}

/// A transposed convolution in which each tap of the block has a channel to itself.
Status columnsToImage(Node &node) {
  TW_TRY(const Shape columns, shapeOfRank(node, 0, 3));
  TW_TRY(Shape image, node.sizes(1));
  TW_TRY(Shape block, node.sizes(2));
  if (image.size() != block.size())
    return fail(ErrorKind::Shape, "Col2Im got a block of {} axes for an image of {}", block.size(),
                image.size());
  TW_TRY(WindowOptions options, windowOptionsOf(node, image.size()));
  const SizeExpr taps = elementCount(block);
  const SizeExpr channels = floorDiv(columns[1], taps);
  Shape places{columns[0] * channels, taps};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    auto &[before, after] = options.margins[axis];
    const SizeExpr room =
        image[axis] + before + after - (block[axis] - 1) * options.dilations[axis] - 1;
    const SizeExpr steps = floorDiv(room, options.strides[axis]);
    places.push_back(steps + 1);
    after = after - (room - steps * options.strides[axis]);
  }
  block.insert(block.begin(), {taps, 1});
  image.insert(image.begin(), {columns[0], channels});
  const Term identity(node.builder, node.builder.eye(taps, taps, 0, node.tensor(0).type()));
  return node.give(term(node, 0)
                       .reshape(places)
                       .then(&Builder::transposedConvolution, identity.reshape(block), 1, options)
                       .reshape(image));
}

Status causalConvolution(Node &node) {
  Builder &builder = node.builder;
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 3));
  TW_TRY(const Shape weights, shapeOfRank(node, 1, 3));
  TW_TRY(const int64_t dilation, positiveAttribute(node, "dilation", 1));
  TW_TRY(const std::string activation, choice(node, "activation", {"none", "silu", "swish"}));
  const Shape history{shape[0], shape[1], (weights[2] - 1) * dilation};
  const Term past = node.has(3) ? wide(node, 3).then(&Builder::broadcastTo, history)
                                : zeros(builder, history, node.tensor(0).type());
  const Term samples = Term::concat({past, wide(node, 0)}, 2);
  TW_TRY(const Value sums,
         shape[2] == 0 ? term(node, 0)
                       : samples.then(&Builder::convolution, node.input(1), node.optionalInput(2),
                                      shape[1], {.dilations = {dilation}}, {}));
  TW_CHECK(
      giveRounded(node, {builder, activation == "none" ? sums : builder.activation("silu", sums)}));
  return giveRounded(node, samples.slice(2, {.start = shape[2]}));
}

} // namespace

Operators productOperators() {
  return {{"CausalConvWithState", causalConvolution, 2},
          {"Col2Im", columnsToImage, 3},
          {"ConvTranspose", convTranspose, 2},
          {"Einsum", einsum},
          {"GroupedMatMul", groupedMatMul, 3}};
}

} // namespace tw::frontend::onnx
