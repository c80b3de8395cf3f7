// The operators that pad, repeat or reorder elements.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "support/SizeBounds.h"

namespace tw::frontend::onnx {
namespace {

using graph::Margins;

/// The first input without the elements that negative margins cut off. Those margins become 0.
Term cutOff(const Node &node, std::vector<Margins> &margins) {
  const Shape shape = node.shape(0);
  const auto cut = [](SizeExpr &width) {
    return greater(0 - std::exchange(width, greater(width, 0)), 0);
  };
  graph::Subscripts ranges;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    ranges.emplace_back(
        graph::Slice{cut(margins[dim].first), greater(shape[dim] - cut(margins[dim].second), 0)});
  return term(node, 0).then(&Builder::index, ranges);
}

/// It pads first and cuts then, so a negative margin may reach into the other one.
Term padOrCut(const Node &node, const std::vector<Margins> &margins, const Result<Value> &value) {
  std::vector<Margins> added;
  added.reserve(margins.size());
  for (const auto &[before, after] : margins)
    added.emplace_back(greater(before, 0), greater(after, 0));
  Term x = term(node, 0).then(&Builder::pad, added, value);
  for (int64_t dim = 0; dim < std::ssize(margins); ++dim)
    if (const auto &[before, after] = margins[dim]; margins[dim] != added[dim])
      x = x.then(&Builder::sliceExactly, dim, greater(0 - before, 0),
                 node.shape(0)[dim] + before + after, 1);
  return x;
}

Result<std::vector<Margins>> marginsOf(const Node &node) {
  const auto asSizes = [](const Integers &pads) { return Shape(pads.begin(), pads.end()); };
  TW_TRY(const Shape pads,
         node.opset < 11 ? node.required<Integers>("pads").map(asSizes) : node.sizes(1));
  TW_TRY(const std::optional<Integers> named, node.integersOr(3, "axes"));
  TW_TRY(const Axes axes, axesOrAll(node, named));
  if (pads.size() != 2 * axes.size())
    return fail(ErrorKind::Shape, "Pad needs {} pads for {} axes, but got {}", 2 * axes.size(),
                axes.size(), pads.size());
  std::vector<Margins> margins(node.tensor(0).rank());
  for (size_t number = 0; number < axes.size(); ++number)
    margins[axes[number]] = {pads[number], pads[number + axes.size()]};
  return margins;
}

/// A literal where it is known, since kernels then pad as they read.
Result<Value> paddingOf(const Node &node) {
  Builder &builder = node.builder;
  if (node.opset < 11)
    return builder.literalFloat(node.attribute("value", 0.0));
  if (!node.has(2) || elementCount(node.shape(2)) == 0)
    return builder.literalBool(false);
  if (!node.tensor(2).isKnown())
    return builder.reshape(node.input(2), {});
  if (isFloat(node.tensor(2).type()))
    return node.number(2).map([&](double number) { return builder.literalFloat(number); });
  return node.size(2).map([&](const SizeExpr &size) { return builder.size(size); });
}

Status pad(Node &node) {
  TW_TRY(const std::string mode, choice(node, "mode", {"constant", "edge", "reflect", "wrap"}));
  TW_TRY(std::vector<Margins> margins, marginsOf(node));
  if (mode == "constant")
    return node.give(padOrCut(node, margins, paddingOf(node)));
  const Term x = cutOff(node, margins);
  return node.give(x.then(&Builder::padWithElements, margins, mode));
}

Status centerCropPad(Node &node) {
  TW_TRY(const Shape wanted, node.sizes(1));
  TW_TRY(const Axes axes, axesOrAll(node, node.find<Integers>("axes")));
  if (wanted.size() != axes.size())
    return fail(ErrorKind::Shape, "CenterCropPad got {} sizes for {} axes", wanted.size(),
                axes.size());
  Term x = term(node, 0);
  for (size_t number = 0; number < axes.size(); ++number) {
    const SizeExpr size = node.shape(0)[axes[number]];
    const SizeExpr added = greater(wanted[number] - size, 0);
    const SizeExpr start = floorDiv(greater(size - wanted[number], 0), 2);
    x = padAlong(x.slice(axes[number], {start, start + wanted[number]}), axes[number],
                 {floorDiv(added, 2), added - floorDiv(added, 2)}, node.builder.literalBool(false));
  }
  return node.give(x);
}

Status tile(Node &node) {
  TW_TRY(const Shape counts, node.sizes(1));
  TW_CHECK(shapeOfRank(node, 0, std::ssize(counts)));
  return node.give(node.builder.tile(node.input(0), counts));
}

Status depthToSpace(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 4));
  TW_TRY(const SizeExpr block, positiveAttribute(node, "blocksize"));
  TW_TRY(const std::string mode, choice(node, "mode", {"DCR", "CRD"}));
  const SizeExpr depth = floorDiv(shape[1], block * block);
  const Term x = term(node, 0);
  const Term blocks = mode == "DCR" ? x.reshape({shape[0], block, block, depth, shape[2], shape[3]})
                                          .permute({0, 3, 4, 1, 5, 2})
                                    : x.reshape({shape[0], depth, block, block, shape[2], shape[3]})
                                          .permute({0, 1, 4, 2, 5, 3});
  return node.give(blocks.reshape({shape[0], depth, shape[2] * block, shape[3] * block}));
}

Status spaceToDepth(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 4));
  TW_TRY(const SizeExpr block, positiveAttribute(node, "blocksize"));
  TW_TRY(const std::string mode, choice(node, "mode", {"DCR", "CRD"}));
  const SizeExpr height = floorDiv(shape[2], block);
  const SizeExpr width = floorDiv(shape[3], block);
  return node.give(term(node, 0)
                       .reshape({shape[0], shape[1], height, block, width, block})
                       .permute(mode == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4})
                       .reshape({shape[0], shape[1] * block * block, height, width}));
}

Status reverseSequence(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2, /*orMore=*/true));
  TW_TRY(const int64_t time, node.axis(node.attribute("time_axis", 0), 2));
  const int64_t rank = std::ssize(shape);
  const Term lengths = asLine(term(node, 1).reshape({shape[1 - time]}), rank - 2 + time);
  const Term steps = positions(node.builder, shape[time], rank - 1 - time);
  const Term sources = steps.apply("less", lengths).apply("where", lengths - steps - 1, steps);
  return node.give(term(node, 0).then(&Builder::takeAlongAxis, sources, time));
}

Status eyeLike(Node &node) {
  TW_TRY(const Shape shape, shapeOfRank(node, 0, 2));
  TW_TRY(const ElementType type, typeAttribute(node, "dtype", node.tensor(0).type()));
  return node.give(node.builder.eye(shape[0], shape[1], node.attribute("k", 0), type));
}

} // namespace

Operators rearrangingOperators() {
  return {{"CenterCropPad", centerCropPad, 2},
          {"DepthToSpace", depthToSpace},
          {"EyeLike", eyeLike},
          {"Pad", pad, 1, 2},
          {"ReverseSequence", reverseSequence, 2},
          {"SpaceToDepth", spaceToDepth},
          {"Tile", tile, 2, 6}};
}

} // namespace tw::frontend::onnx
