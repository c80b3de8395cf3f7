// The operators that move elements without computing.
#include "graph/builder/Shapes.h"

#include "graph/GraphDialect.h"
#include "graph/builder/Emitter.h"

#include <set>

namespace tw::graph {
namespace {

Value copy(Emitter &emitter, const Shape &shape, const Operand &operand) {
  return emitter.map(shape, operand.type, {&operand, 1},
                     [](std::span<const Expr> elements) { return elements[0]; });
}

} // namespace

Shape broadcastShapes(Shape a, Shape b, std::vector<SizePair> &agreements) {
  const size_t rank = std::max(a.size(), b.size());
  a = withRank(std::move(a), rank);
  b = withRank(std::move(b), rank);
  for (auto [size, other] : llvm::zip_equal(a, b)) {
    if (size == 1)
      size = other;
    else if (other != 1)
      agreements.emplace_back(size, other);
  }
  return a;
}

std::vector<Shape> shapesOf(std::span<const Value> values) {
  std::vector<Shape> shapes;
  for (const Value value : values)
    shapes.push_back(value.shape());
  return shapes;
}

Result<Shape> commonShape(Emitter &emitter, std::string_view name,
                          const std::vector<Shape> &shapes) {
  Shape common;
  std::vector<SizePair> agreements;
  for (const Shape &shape : shapes)
    common = broadcastShapes(common, shape, agreements);
  const std::optional<SizePair> clash = emitter.symbols.equate(agreements);
  if (!clash)
    return emitter.symbols.resolve(common);
  const auto texts =
      llvm::map_to_vector(shapes, [&](const Shape &shape) { return emitter.str(shape); });
  return emitter.error(
      ErrorKind::Shape, "{} cannot broadcast the shapes {}: the sizes {} and {} differ", name,
      fmt::join(texts, " and "), emitter.str(clash->first), emitter.str(clash->second));
}

bool broadcastsTo(Emitter &emitter, const Shape &own, const Shape &shape) {
  std::vector<SizePair> agreements;
  for (auto [size, wanted] : llvm::zip(llvm::reverse(own), llvm::reverse(shape)))
    if (size != 1)
      agreements.emplace_back(size, wanted);
  return own.size() <= shape.size() && !emitter.symbols.equate(agreements);
}

std::vector<int> broadcastLoops(const Shape &own, const Shape &broadcast, int firstLoop) {
  std::vector<int> loops;
  int loop = static_cast<int>(broadcast.size() - own.size());
  for (const SizeExpr &size : own) {
    loops.push_back(size == 1 && broadcast[loop] != 1 ? Operand::kBroadcast : firstLoop + loop);
    ++loop;
  }
  return loops;
}

Shape withRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

SizeExpr countAlong(Value x, std::span<const int> axes) {
  SizeExpr count = 1;
  for (const int axis : axes)
    count = count * x.shape()[axis];
  return count;
}

Result<AlongAxis> alongAxis(Builder &builder, Emitter &emitter, Value x,
                            std::optional<int64_t> axis) {
  if (!axis) {
    TW_TRY(x, builder.reshape(x, {-1}));
  }
  TW_TRY(const int dim, emitter.normalizeAxis(axis.value_or(0), x));
  return AlongAxis{x, dim};
}

Result<Value> Builder::full(const Shape &shape, Value value, std::optional<ElementType> type) {
  if (value.rank() != 0)
    return emitter->error(ErrorKind::Shape, "full needs one value, not an array of shape {}",
                          emitter->str(value.shape()));
  const ElementType element = type.value_or(value.type());
  TW_CHECK(emitter->checkShape(shape));
  TW_CHECK(emitter->checkFits(value, element));
  if (value.isWeak())
    return emitter->fill(shape, element, emitter->scalar(value, element));
  return copy(*emitter, shape, {value, element});
}

Result<Value> Builder::astype(Value x, ElementType type) {
  if (x.isWeak())
    return full({}, x, type);
  if (x.type() == type)
    return x;
  return copy(*emitter, x.shape(), {x, type, broadcastLoops(x.shape(), x.shape())});
}

Result<Value> Builder::bitcast(Value x, ElementType type) {
  if (bytesOf(x.type()) != bytesOf(type) || x.type() == ElementType::Bool ||
      type == ElementType::Bool)
    return emitter->error(ErrorKind::Type, "the bits of {} cannot be read as {}", nameOf(x.type()),
                          nameOf(type));
  if (x.type() == type || (!isFloat(x.type()) && !isFloat(type)))
    return astype(x, type);
  const Operand operand{emitter->array(x), x.type(), broadcastLoops(x.shape(), x.shape())};
  return emitter->map(x.shape(), type, {&operand, 1}, [&](std::span<const Expr> e) {
    return e[0].bitcast(emitter->mlirType(type));
  });
}

Result<Value> Builder::permute(Value x, std::span<const int64_t> axes) {
  if (std::ssize(axes) != x.rank())
    return emitter->error(ErrorKind::Shape,
                          "the axes ({}) are not an order of the {} dimensions of the shape {}",
                          fmt::join(axes, ", "), x.rank(), emitter->str(x.shape()));
  TW_TRY(const std::vector<int> order, emitter->normalizeAxes(axes, x));
  if (llvm::is_sorted(order))
    return emitter->array(x);
  Shape shape;
  Operand operand{x, x.type(), std::vector<int>(order.size())};
  for (auto [loop, dim] : llvm::enumerate(order)) {
    shape.push_back(x.shape()[dim]);
    operand.loops[dim] = static_cast<int>(loop);
  }
  return copy(*emitter, shape, operand);
}

Result<Value> Builder::moveAxes(Value x, const Axes &sources, const Axes &destinations) {
  if (sources.size() != destinations.size())
    return emitter->error(ErrorKind::Shape, "cannot move the axes ({}) to ({})",
                          fmt::join(sources, ", "), fmt::join(destinations, ", "));
  TW_TRY(const std::vector<int> from, emitter->normalizeAxes(sources, x));
  TW_TRY(const std::vector<int> to, emitter->normalizeAxes(destinations, x));
  Axes order(x.rank(), -1);
  for (auto [source, destination] : llvm::zip_equal(from, to))
    order[destination] = source;
  for (int dim = 0; dim < x.rank(); ++dim)
    if (!llvm::is_contained(from, dim))
      *llvm::find(order, -1) = dim;
  return permute(x, order);
}

Result<Value> Builder::matrixTranspose(Value x) {
  TW_CHECK(emitter->checkRank("matrix_transpose", x, 2));
  return moveAxes(x, {-1}, {-2});
}

Result<Value> Builder::reshape(Value x, const Shape &requested) {
  Symbols &symbols = emitter->symbols;
  const SizeExpr count = elementCount(emitter->shapeOf(x));
  const auto refuse = [&](const std::string &reason) {
    return emitter->error(ErrorKind::Shape, "cannot reshape {} to {}: {}", emitter->str(x.shape()),
                          emitter->str(requested), reason);
  };
  if (llvm::count(requested, -1) > 1)
    return refuse("only one size may be -1");

  Shape shape = symbols.resolve(requested);
  const auto inferred = llvm::find(shape, -1);
  if (inferred != shape.end())
    *inferred = 1;
  TW_CHECK(emitter->checkShape(shape));
  const SizeExpr given = elementCount(shape);
  if (inferred == shape.end()) {
    if (symbols.equate(std::array{SizePair(count, given)}))
      return refuse(
          fmt::format("they have {} and {} elements", emitter->str(count), emitter->str(given)));
  } else if (given == 0) {
    return refuse("beside a size of 0, -1 could be anything");
  } else if (const std::optional<SizeExpr> quotient = count.divideExactly(given)) {
    *inferred = *quotient;
  } else if (count.constant() && given.constant()) {
    return refuse(fmt::format("{} elements are not a multiple of {}", emitter->str(count),
                              emitter->str(given)));
  } else {
    *inferred = floorDiv(count, given);
    symbols.require({Guard::Kind::MultipleOf, count, given});
  }

  x = emitter->array(x);
  if (symbols.resolve(shape) == emitter->shapeOf(x))
    return x;
  const auto type = tensorType(shape, emitter->mlirType(x.type()));
  return emitter->wrap(ReshapeOp::create(emitter->builder, type, x->ir), x.type());
}

Result<Value> Builder::expandDims(Value x, const Axes &axes) {
  const int64_t rank = x.rank() + std::ssize(axes);
  std::set<int64_t> dims;
  for (const int64_t axis : axes)
    if (axis < -rank || axis >= rank || !dims.insert(axis < 0 ? axis + rank : axis).second)
      return emitter->error(ErrorKind::Shape,
                            "({}) does not name distinct axes among the result's {} dimensions",
                            fmt::join(axes, ", "), rank);
  Shape shape = x.shape();
  for (const int64_t dim : dims)
    shape.insert(shape.begin() + dim, 1);
  return reshape(x, shape);
}

Result<Value> Builder::squeeze(Value x, const Axes &axes) {
  TW_TRY(const std::vector<int> dims, emitter->normalizeAxes(axes, x));
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(x.shape())) {
    if (!llvm::is_contained(dims, static_cast<int>(dim)))
      shape.push_back(size);
    else if (emitter->symbols.equate(std::array{SizePair(size, 1)}))
      return emitter->error(ErrorKind::Shape, "cannot squeeze axis {} of {}: its size is not 1",
                            dim, emitter->str(x.shape()));
  }
  return reshape(x, shape);
}

Result<Values> Builder::broadcastArrays(const Values &arrays) {
  TW_TRY(const Shape shape, commonShape(*emitter, "broadcast_arrays", shapesOf(arrays)));
  Values results;
  for (const Value array : arrays) {
    TW_TRY(results.emplace_back(), broadcastTo(array, shape));
  }
  return results;
}

Result<Value> Builder::broadcastTo(Value x, const Shape &shape) {
  TW_CHECK(emitter->checkShape(shape));
  if (!broadcastsTo(*emitter, x.shape(), shape))
    return emitter->error(ErrorKind::Shape, "cannot broadcast {} to {}", emitter->str(x.shape()),
                          emitter->str(shape));
  if (x.isWeak())
    return full(shape, x);
  if (x.shape() == shape)
    return x;
  return copy(*emitter, shape, {x, x.type(), broadcastLoops(x.shape(), shape)});
}

} // namespace tw::graph
