#include "frontend/onnx/Folder.h"

#include "frontend/onnx/KnownFunctions.h"
#include "graph/builder/Term.h"
#include "support/ArrayWalk.h"
#include "support/Limits.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace tw::frontend::onnx {
namespace {

using MaybeTensor = std::optional<Tensor>;

constexpr int64_t kMostFolded = 1024;

bool isSmall(const Shape &shape) {
  const auto isInRange = [](const SizeExpr &size) {
    return size.constant() && size >= 0 && size <= kMostFolded;
  };
  return llvm::all_of(shape, isInRange) && isInRange(elementCount(shape));
}

Integers constantsOf(const Shape &sizes) {
  Integers constants;
  for (const SizeExpr &size : sizes)
    constants.push_back(size.constantTerm());
  return constants;
}

int64_t countOf(std::span<const SizeExpr> shape) { return elementCount(shape).constantTerm(); }

/// A symbolic size is taken to fit in an i32 if it does for modest symbols. Each call checks it.
bool fitsIn(const SizeExpr &size, ElementType type) {
  const std::optional<int64_t> value = size.constant();
  const int bits = 8 * bytesOf(type);
  if (!value && type == ElementType::I32) {
    constexpr int64_t kModest = 256;
    return llvm::isInt<32>(size.evaluate(Integers(size.symbols().back() + 1, kModest)));
  }
  if (!value)
    return (bits >= 32 && !isUnsigned(type)) || type == ElementType::Bool;
  if (type == ElementType::Bool)
    return *value == 0 || *value == 1;
  return isUnsigned(type) ? *value >= 0 && llvm::isUIntN(bits, *value) : llvm::isIntN(bits, *value);
}

/// The tensor whose elements are those at `positions` of `sources`, laid end to end.
MaybeTensor picked(const Tensors &sources, const Shape &shape, const Integers &positions) {
  const auto pick = [&]<typename T>(std::optional<std::vector<T>> (Tensor::*elementsOf)()
                                        const) -> std::optional<std::vector<T>> {
    std::vector<T> all;
    for (const Tensor &source : sources) {
      const auto elements = (source.*elementsOf)();
      if (!elements)
        return std::nullopt;
      llvm::append_range(all, *elements);
    }
    std::vector<T> chosen;
    for (const int64_t position : positions)
      chosen.push_back(all[position]);
    return chosen;
  };
  const ElementType type = sources.front().type();
  if (std::optional<Shape> sizes = pick(&Tensor::sizes))
    return Tensor::ofSizes(type, shape, std::move(*sizes));
  const std::optional<Numbers> numbers = isFloat(type) ? pick(&Tensor::numbers) : std::nullopt;
  return numbers ? MaybeTensor(Tensor::ofNumbers(type, shape, *numbers)) : std::nullopt;
}

MaybeTensor viewOf(const Tensor &x, const Shape &shape, const Shape &strides, int64_t offset = 0) {
  const Integers dims = constantsOf(shape);
  Integers index(dims.size());
  Integers positions(countOf(shape), offset);
  for (int64_t &position : positions) {
    for (auto [at, stride] : llvm::zip_equal(index, strides))
      position += at * stride.constantTerm();
    nextIndex(index, dims);
  }
  return picked({x}, shape, positions);
}

/// The shape that two shapes broadcast to, if they do.
Shape merged(const Shape &a, const Shape &b) {
  Shape shape = a.size() >= b.size() ? a : b;
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a.size() >= b.size() ? b : a)))
    if (size == 1)
      size = other;
  return shape;
}

bool broadcastsTo(const Shape &own, const Shape &shape) {
  return llvm::all_of(llvm::zip(llvm::reverse(own), llvm::reverse(shape)), [](const auto &pair) {
    return std::get<0>(pair) == 1 || std::get<0>(pair) == std::get<1>(pair);
  });
}

MaybeTensor foldBroadcast(const Tensor &x, const Shape &shape) {
  if (!Folder::canFold(x) || !isSmall(shape) || !broadcastsTo(x.shape(), shape))
    return std::nullopt;
  Shape strides = rowMajorStrides(x.shape());
  for (auto [stride, size] : llvm::zip_equal(strides, x.shape()))
    if (size == 1)
      stride = 0;
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return viewOf(x, shape, strides);
}

template <typename T>
std::optional<std::vector<T>> applyToEach(std::string_view name, const Tensors &operands,
                                          std::optional<std::vector<T>> (Tensor::*elementsOf)()
                                              const) {
  std::vector<std::vector<T>> rows(countOf(operands.front().shape()));
  for (const Tensor &operand : operands) {
    const auto elements = (operand.*elementsOf)();
    if (!elements)
      return std::nullopt;
    for (auto [row, element] : llvm::zip_equal(rows, *elements))
      row.push_back(element);
  }
  std::vector<T> results;
  for (const std::vector<T> &row : rows) {
    const std::optional<T> result = applyFormula(name, row);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

MaybeTensor foldElementwise(std::string_view name, Tensors operands) {
  Shape shape;
  for (const Tensor &operand : operands)
    shape = merged(shape, operand.shape());
  if (!llvm::all_of(operands, Folder::canFold) || countOf(shape) == 0)
    return std::nullopt;
  for (Tensor &operand : operands) {
    const MaybeTensor spread = foldBroadcast(operand, shape);
    if (!spread)
      return std::nullopt;
    operand = *spread;
  }
  const ElementType given = operands.back().type();
  if (isFloat(given)) {
    if (const std::optional<Numbers> numbers = applyToEach(name, operands, &Tensor::numbers))
      return Tensor::ofNumbers(given, shape, *numbers);
    if (llvm::all_of(operands, [](const Tensor &x) { return x.numbers().has_value(); }))
      return std::nullopt;
    // Sizes that were cast to floats stay known for as long as they stay whole.
    name = name == "divide" ? "divide_exactly" : name;
  }
  const ElementType type = isComparison(name) ? ElementType::Bool : given;
  const std::optional<Shape> sizes = applyToEach(name, operands, &Tensor::wholeNumbers);
  const auto isGood = [&](const SizeExpr &size) {
    return fitsIn(size, type) && isManageable(size);
  };
  if (!sizes || !llvm::all_of(*sizes, isGood))
    return std::nullopt;
  return Tensor::ofSizes(type, shape, *sizes);
}

MaybeTensor foldCast(const Tensor &x, ElementType type) {
  const std::optional<Numbers> numbers = x.numbers();
  // Larger integers would be rounded twice.
  const auto isExact = [](double number) { return std::abs(number) < 0x1p53; };
  if (numbers && isFloat(type) && (isFloat(x.type()) || llvm::all_of(*numbers, isExact)))
    return Tensor::ofNumbers(type, x.shape(), *numbers);
  std::optional<Shape> sizes = x.sizes();
  if (!sizes && numbers && llvm::all_of(*numbers, isExact)) {
    sizes.emplace();
    for (const double number : *numbers)
      sizes->emplace_back(type == ElementType::Bool ? int64_t{number != 0}
                                                    : static_cast<int64_t>(number));
  }
  if (!sizes || (numbers && isFloat(type)))
    return std::nullopt;
  for (SizeExpr &size : *sizes) {
    if (type == ElementType::Bool)
      size = *applyFormula("not_equal", Shape{size, 0});
    if (!fitsIn(size, type) || !isManageable(size))
      return std::nullopt;
  }
  return Tensor::ofSizes(type, x.shape(), std::move(*sizes));
}

MaybeTensor foldTake(const Tensor &x, const Tensor &indices, int64_t axis, const Shape &shape) {
  if (!Folder::canFold(x) || !Folder::canFold(indices) || !isSmall(shape))
    return std::nullopt;
  const std::optional<Shape> picks = indices.sizes();
  const int64_t size = x.shape()[axis].constantTerm();
  const auto exists = [&](const SizeExpr &pick) {
    return pick.constant() && pick >= -size && pick < size;
  };
  if (!picks || !llvm::all_of(*picks, exists))
    return std::nullopt;
  const int64_t inner = countOf(std::span(x.shape()).subspan(axis + 1));
  Integers positions;
  for (int64_t first = 0; first < countOf(x.shape()); first += size * inner)
    for (const int64_t pick : constantsOf(*picks))
      llvm::append_range(positions, llvm::map_range(llvm::seq(inner), [&](int64_t offset) {
                           return first + (pick + size) % size * inner + offset;
                         }));
  return picked({x}, shape, positions);
}

MaybeTensor foldConcat(const Tensors &parts, int64_t axis) {
  const auto across = [&](Shape shape) {
    if (axis < std::ssize(shape))
      shape[axis] = 0;
    return shape;
  };
  Shape shape = across(parts.front().shape());
  for (const Tensor &part : parts) {
    if (!Folder::canFold(part) || across(part.shape()) != across(shape))
      return std::nullopt;
    shape[axis] = shape[axis] + part.shape()[axis];
  }
  if (!isSmall(shape))
    return std::nullopt;
  const int64_t rows = countOf(shape) == 0 ? 0 : countOf(std::span(shape).first(axis));
  Integers positions;
  for (int64_t row = 0; row < rows; ++row) {
    int64_t first = 0;
    for (const Tensor &part : parts) {
      const int64_t length = countOf(part.shape()) / rows;
      llvm::append_range(positions, llvm::seq(first + row * length, first + (row + 1) * length));
      first += rows * length;
    }
  }
  return picked(parts, shape, positions);
}

/// The builder's division rounds down.
Result<Value> truncatedQuotient(graph::Builder &builder, Value a, Value b) {
  graph::Term floored = graph::Term(builder, a).apply("floor_divide", b);
  if (!floored || isUnsigned(floored->type()))
    return floored;
  const graph::Term isInexact = (floored * b).apply("not_equal", a);
  return floored + floored.apply("less", 0).apply("logical_and", isInexact);
}

/// Sizes do not wrap, so a call is refused where a folded i32 would.
Result<Tensor> checkedForWrapping(graph::Builder &builder, const Tensor &folded) {
  if (folded.type() != ElementType::I32)
    return folded;
  const Shape sizes = *folded.sizes();
  for (const SizeExpr &size : sizes) {
    TW_CHECK(builder.require({Guard::Kind::AtMost, INT32_MIN, size}));
    TW_CHECK(builder.require({Guard::Kind::AtMost, size, INT32_MAX}));
  }
  return folded;
}

Result<Tensor> tensorOf(const Result<Value> &value) {
  return value.map([](Value each) { return Tensor(each); });
}

} // namespace

bool Folder::canFold(const Tensor &x) { return x.isKnown() && isSmall(x.shape()); }

/// Known scalars become literals, as in a traced program. One operand stays an array, which gives
/// the result its type and its rank.
Values Folder::valuesOf(std::string_view name, const Tensors &operands) {
  const auto weight = [](const Tensor &x) {
    return std::pair(x.rank(), !x.isKnown() || elementCount(x.shape()) != 1);
  };
  const size_t first = name == "where" ? 1 : 0;
  const Tensor &anchor = *std::ranges::max_element(std::span(operands).subspan(first), {}, weight);
  Values values;
  for (const Tensor &operand : operands) {
    const bool isArray = &operand == &anchor || values.size() < first;
    const std::optional<Value> scalar = isArray ? std::nullopt : operand.scalarIn(builder);
    values.push_back(scalar ? *scalar : operand.valueIn(builder));
  }
  return values;
}

Result<Tensor> Folder::elementwise(std::string_view name, const Tensors &operands) {
  if (MaybeTensor folded = foldElementwise(name, operands))
    return checkedForWrapping(builder, *folded);
  const Values values = valuesOf(name, operands);
  if (name == "divide" && !isFloat(operands.front().type()))
    return tensorOf(truncatedQuotient(builder, values[0], values[1]));
  return tensorOf(builder.elementwise(name, values));
}

Result<Tensor> Folder::astype(const Tensor &x, ElementType type) {
  if (x.type() == type)
    return x;
  if (MaybeTensor folded = canFold(x) ? foldCast(x, type) : std::nullopt)
    return checkedForWrapping(builder, *folded);
  return tensorOf(builder.astype(x.valueIn(builder), type));
}

Result<Tensor> Folder::arange(const SizeExpr &start, const SizeExpr &stop, int64_t step,
                              ElementType type) {
  const SizeExpr count =
      step > 0 ? ceilDiv(stop - start, step) : ceilDiv(start - stop, SizeExpr(step) * -1);
  // A symbolic start would turn one range into as many scalars.
  if (step == 0 || !start.constant() || !isSmall({count}))
    return tensorOf(builder.arange(start, stop, step, type));
  Shape elements;
  for (SizeExpr index = 0; index != count; index = index + 1)
    elements.push_back(start + index * step);
  return Tensor::ofSizes(type, {count}, std::move(elements));
}

Result<Tensor> Folder::reshape(const Tensor &x, const Shape &shape) {
  if (canFold(x) && isSmall(shape) && elementCount(shape) == elementCount(x.shape()))
    return x.reshaped(shape);
  return tensorOf(builder.reshape(x.valueIn(builder), shape));
}

Result<Tensor> Folder::expand(const Tensor &x, const Shape &given) {
  Shape padded = given;
  padded.insert(padded.begin(), std::max<int64_t>(x.rank() - std::ssize(given), 0), 1);
  const Shape shape = merged(padded, x.shape());
  if (shape == x.shape())
    return x;
  if (MaybeTensor folded = foldBroadcast(x, shape))
    return *folded;
  if (const std::optional<Value> scalar = x.scalarIn(builder))
    return tensorOf(builder.full(shape, *scalar, x.type()));
  return tensorOf(builder.broadcastTo(x.valueIn(builder), shape));
}

Result<Tensor> Folder::permute(const Tensor &x, const Integers &axes) {
  if (canFold(x) && std::ranges::is_permutation(axes, llvm::to_vector(llvm::seq(x.rank())))) {
    Shape shape;
    Shape strides;
    for (const int64_t axis : axes) {
      shape.push_back(x.shape()[axis]);
      strides.push_back(rowMajorStrides(x.shape())[axis]);
    }
    if (MaybeTensor folded = viewOf(x, shape, strides))
      return *folded;
  }
  return tensorOf(builder.permute(x.valueIn(builder), axes));
}

Result<Tensor> Folder::sliceExactly(const Tensor &x, int64_t axis, const SizeExpr &start,
                                    const SizeExpr &count, int64_t step) {
  Shape shape = x.shape();
  const SizeExpr size = std::exchange(shape[axis], count);
  const auto exists = [&](const SizeExpr &at) { return at.constant() && at >= 0 && at < size; };
  if (canFold(x) && isSmall(shape) &&
      (count == 0 || (exists(start) && exists(start + (count - 1) * step)))) {
    Shape strides = rowMajorStrides(x.shape());
    const SizeExpr offset = start * std::exchange(strides[axis], strides[axis] * step);
    if (MaybeTensor folded = viewOf(x, shape, strides, offset.constantTerm()))
      return *folded;
  }
  return tensorOf(builder.sliceExactly(x.valueIn(builder), axis, start, count, step));
}

Result<Tensor> Folder::take(const Tensor &x, const Tensor &indices, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  if (MaybeTensor folded = foldTake(x, indices, axis, shape))
    return *folded;
  const Value array = x.valueIn(builder);
  const std::optional<Shape> only =
      elementCount(indices.shape()) == 1 ? indices.sizes() : std::nullopt;
  if (!only || !only->front().constant())
    return tensorOf(builder.take(array, indices.valueIn(builder), axis));
  graph::Subscripts subscripts(axis, graph::Slice{});
  subscripts.emplace_back(only->front());
  return tensorOf(graph::Term(builder, builder.index(array, subscripts)).reshape(shape));
}

Result<Tensor> Folder::concat(const Tensors &parts, int64_t axis) {
  if (MaybeTensor folded = foldConcat(parts, axis))
    return *folded;
  Values values;
  for (const Tensor &part : parts)
    values.push_back(part.valueIn(builder));
  return tensorOf(builder.concat(values, axis));
}

} // namespace tw::frontend::onnx
