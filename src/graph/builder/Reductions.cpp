// The operators that have reduced loops.
#include "graph/builder/Emitter.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Types.h"

#include <limits>

namespace tw::graph {
namespace {

enum class Identity : uint8_t { Zero, One, Lowest, Highest };

struct Reduction {
  std::string_view name;
  ElementType (*typeFor)(ElementType input);
  Identity identity;
  Expr (*combine)(Expr total, Expr element);
};

ElementType same(ElementType type) { return type; }
ElementType truth(ElementType) { return ElementType::Bool; }
ElementType widestInteger(ElementType type) {
  if (isFloat(type))
    return type;
  return isUnsigned(type) ? ElementType::U64 : ElementType::I64;
}

constexpr Reduction kReductions[]{
    {"sum", widestInteger, Identity::Zero, operator+ },
     {"prod", widestInteger, Identity::One, operator* }, {"max", same, Identity::Lowest, maximum},
      {"min", same, Identity::Highest, minimum},
      {"any", truth, Identity::Zero, operator| },
       {
           "all",
           truth,
           Identity::One,
           operator& },
      };

Value identityOf(Builder &builder, Identity identity, ElementType type) {
  if (identity == Identity::Zero || identity == Identity::One)
    return builder.literalInteger(identity == Identity::One ? 1 : 0);
  const bool isHighest = identity == Identity::Highest;
  if (isFloat(type))
    return builder.literalFloat(std::numeric_limits<double>::infinity() * (isHighest ? 1 : -1));
  if (type == ElementType::Bool)
    return builder.literalBool(isHighest);
  const int bits = 8 * bytesOf(type);
  if (isUnsigned(type))
    return builder.literalUnsigned(isHighest ? llvm::maxUIntN(bits) : 0);
  return builder.literalInteger(isHighest ? llvm::maxIntN(bits) : llvm::minIntN(bits));
}

Result<std::vector<int>> reducedAxes(const Emitter &emitter, Value x,
                                     const ReduceOptions &options) {
  if (options.axes)
    return emitter.normalizeAxes(*options.axes, x);
  std::vector<int> all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// The greatest of no elements is undefined.
Status requireElements(Emitter &emitter, std::string_view name, Value x,
                       std::span<const int> axes) {
  const Shape shape = emitter.shapeOf(x);
  for (const int axis : axes)
    if (shape[axis] == 0)
      return emitter.error(ErrorKind::Shape, "{} has no value along the empty axis {} of {}", name,
                           axis, emitter.str(shape));
  for (const int axis : axes)
    if (!shape[axis].constant())
      emitter.symbols.require({Guard::Kind::AtMost, 1, shape[axis]});
  return {};
}

Result<Value> mean(Builder &builder, const Emitter &emitter, Value x, ReduceOptions options) {
  const ElementType type = options.type.value_or(isFloat(x.type()) ? x.type() : ElementType::F64);
  TW_TRY(const std::vector<int> axes, reducedAxes(emitter, x, options));
  SizeExpr count = 1;
  for (const int axis : axes)
    count = count * x.shape()[axis];
  // The sum, and the count too, may be beyond f16 when the mean is not.
  options.type = isFloat(type) && bytesOf(type) < 4 ? ElementType::F32 : type;
  TW_TRY(const Value sum, builder.reduce("sum", x, options));
  TW_TRY(const Value quotient, builder.elementwise("divide", {sum, builder.size(count)}));
  return builder.astype(quotient, type);
}

/// The dimensions of a matmul's operand before its matrix.
Shape batchOf(Value x) {
  return {x.shape().begin(), x.shape().end() - std::min<int64_t>(x.rank(), 2)};
}

} // namespace

std::vector<std::string_view> reductionNames() {
  std::vector<std::string_view> names{"mean"};
  for (const Reduction &reduction : kReductions)
    names.push_back(reduction.name);
  return names;
}

Result<Value> Builder::reduce(std::string_view name, Value x, const ReduceOptions &options) {
  if (name == "mean")
    return mean(*this, *emitter, x, options);
  const Reduction *reduction = std::ranges::find(kReductions, name, &Reduction::name);
  if (reduction == std::end(kReductions))
    return emitter->error(ErrorKind::Unsupported, "there is no reduction '{}'", name);
  const bool isLogical = reduction->typeFor == truth;
  const ElementType type =
      options.type && !isLogical ? *options.type : reduction->typeFor(x.type());
  TW_TRY(const std::vector<int> axes, reducedAxes(*emitter, x, options));
  if (axes.empty())
    return astype(x, type);
  if (reduction->identity == Identity::Lowest || reduction->identity == Identity::Highest)
    TW_CHECK(requireElements(*emitter, name, x, axes));

  Shape shape;
  Shape keptShape;
  Operand operand{x, type};
  int nextReduced = static_cast<int>(x.rank() - std::ssize(axes));
  for (auto [dim, size] : llvm::enumerate(x.shape())) {
    const bool isReduced = llvm::is_contained(axes, static_cast<int>(dim));
    operand.loops.push_back(isReduced ? nextReduced++ : static_cast<int>(shape.size()));
    keptShape.push_back(isReduced ? 1 : size);
    if (!isReduced)
      shape.push_back(size);
  }
  TW_TRY(const Value initial, full(shape, identityOf(*this, reduction->identity, type), type));
  const Value total =
      emitter->reduce(initial, static_cast<int>(axes.size()), {&operand, 1},
                      [&](std::span<const Expr> e) { return reduction->combine(e[1], e[0]); });
  return options.keepDims ? reshape(total, keptShape) : total;
}

Result<Value> Builder::matmul(Value a, Value b) {
  const auto refuse = [&](const std::string &reason) {
    return emitter->error(ErrorKind::Shape, "matmul cannot multiply the shapes {} and {}: {}",
                          emitter->str(a.shape()), emitter->str(b.shape()), reason);
  };
  if (a.rank() == 0 || b.rank() == 0)
    return refuse("each needs at least one dimension");
  TW_TRY(const ElementType type, emitter->located(promoteTypes(a.type(), b.type())));

  const bool hasRows = a.rank() > 1;
  const bool hasColumns = b.rank() > 1;
  const SizePair depths(a.shape().back(), b.shape()[b.rank() - (hasColumns ? 2 : 1)]);
  std::vector<SizePair> agreements{depths};
  const Shape batch = broadcastShapes(batchOf(a), batchOf(b), agreements);
  if (const std::optional<SizePair> clash = emitter->symbols.equate(agreements))
    return refuse(fmt::format("the {} sizes {} and {} differ", clash == depths ? "inner" : "batch",
                              emitter->str(clash->first), emitter->str(clash->second)));

  // The loops are (batch..., i, j, k). A vector has no i or no j.
  Shape shape = batch;
  Operand left{a, type, broadcastLoops(batchOf(a), batch)};
  Operand right{b, type, broadcastLoops(batchOf(b), batch)};
  const int depthLoop = static_cast<int>(batch.size()) + hasRows + hasColumns;
  if (hasRows) {
    left.loops.push_back(static_cast<int>(shape.size()));
    shape.push_back(a.shape()[a.rank() - 2]);
  }
  left.loops.push_back(depthLoop);
  right.loops.push_back(depthLoop);
  if (hasColumns) {
    right.loops.push_back(static_cast<int>(shape.size()));
    shape.push_back(b.shape().back());
  }
  TW_TRY(const Value zeros, full(emitter->symbols.resolve(shape), literalInteger(0), type));
  return emitter->reduce(zeros, 1, std::array{left, right},
                         [](std::span<const Expr> e) { return e[2] + e[0] * e[1]; });
}

} // namespace tw::graph
