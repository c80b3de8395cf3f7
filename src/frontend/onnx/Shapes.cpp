// The operators that make constants, and that read or change a shape.
#include "frontend/onnx/Folder.h"
#include "frontend/onnx/Tables.h"
#include "support/Limits.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

namespace tw::frontend::onnx {
namespace {

Tensor vectorOf(const Shape &sizes) {
  return Tensor::ofSizes(ElementType::I64, {std::ssize(sizes)}, sizes);
}

/// An input that holds a shape.
Result<Shape> shapeIn(const Node &node, size_t index) {
  TW_TRY(Shape shape, node.sizes(index));
  if (shape.size() > kHighestRank)
    return fail(ErrorKind::Unsupported, "a tensor cannot have {} dimensions", shape.size());
  return shape;
}

Status constant(Node &node) {
  for (const char *name : {"value", "sparse_value"})
    if (const auto tensor = node.find<Tensor>(name))
      return node.give(*tensor);
  if (const auto number = node.find<double>("value_float"))
    return node.give(Tensor::ofNumbers(ElementType::F32, {}, {*number}));
  if (const auto numbers = node.find<Numbers>("value_floats"))
    return node.give(Tensor::ofNumbers(ElementType::F32, {std::ssize(*numbers)}, *numbers));
  if (const auto integer = node.find<int64_t>("value_int"))
    return node.give(Tensor::ofSizes(ElementType::I64, {}, {*integer}));
  if (const auto integers = node.find<Integers>("value_ints"))
    return node.give(vectorOf({integers->begin(), integers->end()}));
  return fail(ErrorKind::Unsupported, "a Constant must hold numbers");
}

Status constantOfShape(Node &node) {
  TW_TRY(const Shape shape, shapeIn(node, 0));
  const Tensor value =
      node.find<Tensor>("value").value_or(Tensor::ofNumbers(ElementType::F32, {}, {0}));
  if (elementCount(value.shape()) != 1)
    return fail(ErrorKind::Shape, "the value must have one element, not the shape {}",
                formatShape(value.shape()));
  return node.give(Folder(node.builder).expand(value.reshaped({}), shape));
}

/// A bound of a range as a size, if it is one. Exporters cast sizes to floats for a range of
/// floats.
std::optional<SizeExpr> wholeNumberIn(const Node &node, size_t index) {
  const Tensor bound = node.tensor(index);
  const auto all = elementCount(bound.shape()) == 1 ? bound.wholeNumbers() : std::nullopt;
  return all ? std::optional(all->front()) : std::nullopt;
}

Status range(Node &node) {
  TW_CHECK(node.requireSameTypes());
  const ElementType type = node.tensor(0).type();
  const auto first = wholeNumberIn(node, 0);
  const auto limit = wholeNumberIn(node, 1);
  const auto delta = wholeNumberIn(node, 2);
  if (first && limit && delta && delta->constant())
    return node.give(Folder(node.builder)
                         .arange(*first, *limit, std::max(*delta->constant(), -INT64_MAX), type));
  TW_TRY(const double start, node.number(0));
  TW_TRY(const double stop, node.number(1));
  TW_TRY(const double step, node.number(2));
  return node.give(node.builder.arangeOfFloats(start, stop, step, type));
}

Status shape(Node &node) {
  const Shape all = node.shape(0);
  const int64_t rank = std::ssize(all);
  const auto clamped = [&](int64_t axis) {
    return all.begin() + std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const auto start = clamped(node.attribute("start", 0));
  const auto end = clamped(node.find<int64_t>("end").value_or(rank));
  return node.give(vectorOf({start, std::max(start, end)}));
}

Status size(Node &node) {
  const SizeExpr count = elementCount(node.shape(0));
  if (!isManageable(count))
    return fail(ErrorKind::Unsupported, "the number of elements is too intricate a formula");
  return node.give(Tensor::ofSizes(ElementType::I64, {}, {count}));
}

/// What the -1 of `shape` stands for. The sizes that both shapes have are cancelled first, since a
/// product of sums does not divide easily.
std::optional<SizeExpr> inferredSize(Shape own, const Shape &shape) {
  SizeExpr others = 1;
  for (const SizeExpr &size : shape) {
    if (const auto same = llvm::find(own, size); same != own.end() && size != 0)
      own.erase(same);
    else if (size != -1)
      others = others * size;
  }
  return elementCount(own).divideExactly(others);
}

Status reshape(Node &node) {
  TW_TRY(Shape shape, shapeIn(node, 1));
  const Shape own = node.shape(0);
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (size != 0 || node.flag("allowzero"))
      continue;
    if (dim >= own.size())
      return fail(ErrorKind::Shape, "the 0 at axis {} copies a size that the shape {} lacks", dim,
                  formatShape(own, node.builder.symbolNames()));
    size = own[dim];
  }
  if (llvm::count(shape, -1) == 1)
    *llvm::find(shape, -1) = inferredSize(own, shape).value_or(-1);
  return node.give(Folder(node.builder).reshape(node.tensor(0), shape));
}

Status flatten(Node &node) {
  const Shape own = node.shape(0);
  int64_t axis = node.attribute("axis", 1);
  if (axis != std::ssize(own)) {
    TW_TRY(axis, node.axis(axis, std::ssize(own)));
  }
  const Shape shape{elementCount(std::span(own).first(axis)),
                    elementCount(std::span(own).subspan(axis))};
  return node.give(Folder(node.builder).reshape(node.tensor(0), shape));
}

Result<std::set<int64_t>> dimsOf(const Node &node, const Integers &axes, int64_t rank) {
  std::set<int64_t> dims;
  for (const int64_t axis : axes) {
    TW_TRY(const int64_t dim, node.axis(axis, rank));
    dims.insert(dim);
  }
  return dims;
}

/// Without axes, the rank would depend on whether a symbolic size is 1. So each call checks that
/// it is more.
Status squeeze(Node &node) {
  const Shape own = node.shape(0);
  TW_TRY(const std::optional<Integers> axes, node.integersOr(1, "axes"));
  TW_TRY(const std::set<int64_t> dims, dimsOf(node, axes.value_or(Integers()), std::ssize(own)));
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(own)) {
    if (dims.contains(dim) && !node.builder.require({Guard::Kind::Equal, size, 1}))
      return fail(ErrorKind::Shape, "cannot squeeze axis {} of {}: its size is not 1", dim,
                  formatShape(own, node.builder.symbolNames()));
    if (!axes && !size.constant())
      TW_CHECK(node.builder.require({Guard::Kind::AtMost, 2, size}));
    if (axes ? !dims.contains(dim) : size != 1)
      shape.push_back(size);
  }
  return node.give(Folder(node.builder).reshape(node.tensor(0), shape));
}

Status unsqueeze(Node &node) {
  Shape shape = node.shape(0);
  TW_TRY(const std::optional<Integers> axes, node.integersOr(1, "axes"));
  if (!axes)
    return fail(ErrorKind::Input, "Unsqueeze needs its axes");
  TW_TRY(const std::set<int64_t> dims, dimsOf(node, *axes, std::ssize(shape) + std::ssize(*axes)));
  if (dims.size() != axes->size())
    return fail(ErrorKind::Shape, "an axis is repeated in ({})", fmt::join(*axes, ", "));
  for (const int64_t dim : dims)
    shape.insert(shape.begin() + dim, 1);
  return node.give(Folder(node.builder).reshape(node.tensor(0), shape));
}

Status expand(Node &node) {
  TW_TRY(const Shape shape, shapeIn(node, 1));
  return node.give(Folder(node.builder).expand(node.tensor(0), shape));
}

} // namespace

Operators shapeOperators() {
  return {
      {"Constant", constant, 0},
      {"ConstantOfShape", constantOfShape},
      {"Range", range, 3},
      {"Shape", shape},
      {"Size", size},
      {"Reshape", reshape, 2},
      {"Flatten", flatten},
      {"Squeeze", squeeze},
      {"Unsqueeze", unsqueeze},
      {"Expand", expand, 2},
  };
}

} // namespace tw::frontend::onnx
