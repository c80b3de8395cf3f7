// The operators that move elements without computing.
#include "graph/builder/Shapes.h"

#include "graph/GraphDialect.h"
#include "graph/builder/Emitter.h"

namespace tw::graph {
namespace {

Value copy(Emitter &emitter, const Shape &shape, const Operand &operand) {
  return emitter.map(shape, operand.type, {&operand, 1},
                     [](std::span<const Expr> elements) { return elements[0]; });
}

} // namespace

Shape broadcastShapes(Shape a, Shape b, std::vector<SizePair> &agreements) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (auto [size, other] : llvm::zip_equal(a, b)) {
    if (size == 1)
      size = other;
    else if (other != 1)
      agreements.emplace_back(size, other);
  }
  return a;
}

std::vector<int> broadcastLoops(const Shape &own, const Shape &broadcast) {
  std::vector<int> loops;
  int loop = static_cast<int>(broadcast.size() - own.size());
  for (const SizeExpr &size : own) {
    loops.push_back(size == 1 && broadcast[loop] != 1 ? Operand::kBroadcast : loop);
    ++loop;
  }
  return loops;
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

Result<Value> Builder::broadcastTo(Value x, const Shape &shape) {
  TW_CHECK(emitter->checkShape(shape));
  std::vector<SizePair> agreements;
  for (auto [own, wanted] : llvm::zip(llvm::reverse(x.shape()), llvm::reverse(shape)))
    if (own != 1)
      agreements.emplace_back(own, wanted);
  if (x.rank() > std::ssize(shape) || emitter->symbols.equate(agreements))
    return emitter->error(ErrorKind::Shape, "cannot broadcast {} to {}", emitter->str(x.shape()),
                          emitter->str(shape));
  if (x.isWeak())
    return full(shape, x);
  if (x.shape() == shape)
    return x;
  return copy(*emitter, shape, {x, x.type(), broadcastLoops(x.shape(), shape)});
}

} // namespace tw::graph
