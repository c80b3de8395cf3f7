// The operators that pick, join and reorder elements.
#include "frontend/onnx/Folder.h"
#include "frontend/onnx/Tables.h"
#include "support/SizeBounds.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

namespace tw::frontend::onnx {
namespace {

/// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kEndless = INT32_MAX;
constexpr int64_t kLargestStep = int64_t{1} << 56;

Status transpose(Node &node) {
  Integers reversed(node.tensor(0).rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return node.give(
      Folder(node.builder).permute(node.tensor(0), node.find<Integers>("perm").value_or(reversed)));
}

Status concat(Node &node) {
  TW_CHECK(node.requireSameTypes());
  TW_TRY(const int64_t given,
         node.opset < 4 ? node.attribute("axis", 1) : node.required<int64_t>("axis"));
  TW_TRY(const int64_t axis, node.axis(given, node.tensor(0).rank()));
  Tensors parts;
  for (size_t index = 0; index < node.inputCount(); ++index)
    if (node.has(index))
      parts.push_back(node.tensor(index));
  return node.give(Folder(node.builder).concat(parts, axis));
}

Result<Shape> lengthsOfParts(const Node &node, const SizeExpr &size) {
  if (node.has(1))
    return node.sizes(1);
  if (const auto lengths = node.find<Integers>("split"))
    return Shape(lengths->begin(), lengths->end());
  const auto count = static_cast<int64_t>(node.outputCount());
  if (count == 0 || node.find<int64_t>("num_outputs").value_or(count) != count)
    return fail(ErrorKind::Input, "Split has {} outputs, which is not its number of parts", count);
  Shape lengths(count, ceilDiv(size, SizeExpr(count)));
  if (node.opset >= 18)
    lengths.back() = size - lengths.back() * (count - 1);
  return lengths;
}

Status split(Node &node) {
  TW_TRY(const int64_t axis, node.axis(node.attribute("axis", 0), node.tensor(0).rank()));
  const SizeExpr size = node.shape(0)[axis];
  TW_TRY(const Shape lengths, lengthsOfParts(node, size));
  const SizeExpr total = std::accumulate(lengths.begin(), lengths.end(), SizeExpr());
  if (!node.builder.require({Guard::Kind::Equal, size, total}))
    return fail(ErrorKind::Shape, "cannot split an axis of {} into the parts {}",
                size.str(node.builder.symbolNames()),
                formatShape(lengths, node.builder.symbolNames()));
  SizeExpr start;
  for (const SizeExpr &length : lengths) {
    TW_CHECK(node.give(Folder(node.builder).sliceExactly(node.tensor(0), axis, start, length, 1)));
    start = start + length;
  }
  return {};
}

bool isEndless(const SizeExpr &bound) {
  return bound.constant() && (bound >= kEndless || bound <= -kEndless);
}

/// A slice's bound counted from the front, and clamped to `lowest` and `highest`. Of a symbolic
/// bound each call checks that it needs no clamping, where that is open. So `positions[:length]`
/// has the size `length`, which other sizes equal, and not min(length, 512).
Result<SizeExpr> boundWithin(graph::Builder &builder, SizeExpr bound, const SizeExpr &size,
                             const SizeExpr &lowest, const SizeExpr &highest) {
  if (isEndless(bound) && !size.constant())
    return bound > 0 ? highest : lesser(lowest, highest);
  if (bound.constant())
    return lesser(greater(bound < 0 ? bound + size : bound, lowest), highest);
  if (isAlwaysAtMost(bound, 0)) {
    TW_CHECK(builder.require({Guard::Kind::AtMost, bound, -1}));
    bound = bound + size;
  } else {
    TW_CHECK(builder.require({Guard::Kind::AtMost, 0, bound}));
  }
  if (isAlwaysAtMost(highest, bound) || isAlwaysAtMost(highest + 1, lowest))
    return highest;
  if (isAlwaysAtMost(bound, lowest))
    return lowest;
  TW_CHECK(builder.require({Guard::Kind::AtMost, lowest, bound}));
  TW_CHECK(builder.require({Guard::Kind::AtMost, bound, highest}));
  return bound;
}

Result<Tensor> sliceAlong(graph::Builder &builder, const Tensor &x, int64_t axis,
                          const SizeExpr &first, const SizeExpr &limit, int64_t step) {
  const SizeExpr size = builder.resolve(x.shape()[axis]);
  const bool ascends = step > 0;
  // NumPy's rules give simpler sizes. They differ only for a descent that starts before the front.
  if (!size.constant() && first.constant() && limit.constant() && (ascends || first >= -1)) {
    const auto unlessOpen = [](const SizeExpr &bound, bool isAtEnd) {
      return isEndless(bound) && (bound > 0) == isAtEnd ? std::nullopt : std::optional(bound);
    };
    TW_TRY(const Value part,
           builder.slice(x.valueIn(builder), axis,
                         {unlessOpen(first, !ascends), unlessOpen(limit, ascends), step}));
    return Tensor(part);
  }
  const SizeExpr highest = ascends ? size : size - 1;
  TW_TRY(const SizeExpr start, boundWithin(builder, first, size, 0, highest));
  TW_TRY(const SizeExpr stop, boundWithin(builder, limit, size, ascends ? 0 : -1, highest));
  const SizeExpr distance = greater(ascends ? stop - start : start - stop, 0);
  const SizeExpr count = ceilDiv(distance, SizeExpr(std::abs(step)));
  return Folder(builder).sliceExactly(x, axis, start, count, step);
}

/// Before operator set 10, the bounds were attributes.
Result<Shape> boundsOf(const Node &node, size_t index, std::string_view attribute) {
  if (node.opset >= 10)
    return node.sizes(index);
  TW_TRY(const Integers bounds, node.required<Integers>(attribute));
  return Shape(bounds.begin(), bounds.end());
}

Status slice(Node &node) {
  TW_TRY(const Shape starts, boundsOf(node, 1, "starts"));
  TW_TRY(const Shape ends, boundsOf(node, 2, "ends"));
  TW_TRY(const std::optional<Integers> axes, node.integersOr(3, "axes"));
  TW_TRY(const Integers steps, node.has(4) ? node.integers(4) : Integers(starts.size(), 1));
  if (!llvm::all_equal(
          {starts.size(), ends.size(), steps.size(), axes ? axes->size() : ends.size()}))
    return fail(ErrorKind::Shape, "the starts, ends, axes and steps must be equally many");
  if (llvm::is_contained(steps, 0))
    return fail(ErrorKind::Input, "the step of a slice cannot be 0");
  Tensor x = node.tensor(0);
  for (auto [index, start, end, step] : llvm::enumerate(starts, ends, steps)) {
    TW_TRY(const int64_t axis,
           node.axis(axes ? (*axes)[index] : static_cast<int64_t>(index), x.rank()));
    TW_TRY(x, sliceAlong(node.builder, x, axis, start, end,
                         std::clamp(step, -kLargestStep, kLargestStep)));
  }
  return node.give(x);
}

Status gather(Node &node) {
  TW_TRY(const int64_t axis, node.axis(node.attribute("axis", 0), node.tensor(0).rank()));
  return node.give(Folder(node.builder).take(node.tensor(0), node.tensor(1), axis));
}

Status triangle(Node &node) {
  TW_TRY(const SizeExpr diagonal, node.has(1) ? node.size(1) : SizeExpr());
  return node.give(node.builder.triangle(node.input(0), !node.flag("upper", true), diagonal));
}

} // namespace

Operators movementOperators() {
  return {
      {"Transpose", transpose}, {"Concat", concat},    {"Split", split},
      {"Slice", slice},         {"Gather", gather, 2}, {"Trilu", triangle},
  };
}

} // namespace tw::frontend::onnx
