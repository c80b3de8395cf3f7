// Sums, products, extremes and means along axes.
#include "graph/builder/Emitter.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Types.h"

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

constexpr Reduction kReductions[]{
    {"sum", sumType, Identity::Zero, [](Expr a, Expr b) { return a + b; }},
    {"prod", sumType, Identity::One, [](Expr a, Expr b) { return a * b; }},
    {"max", same, Identity::Lowest, maximum},
    {"min", same, Identity::Highest, minimum},
    {"any", truth, Identity::Zero, [](Expr a, Expr b) { return a | b; }},
    {"all", truth, Identity::One, [](Expr a, Expr b) { return a & b; }},
};

Value identityOf(Builder &builder, Identity identity, ElementType type) {
  if (identity == Identity::Zero || identity == Identity::One)
    return builder.literalInteger(identity == Identity::One ? 1 : 0);
  return limitOf(builder, type, identity == Identity::Highest);
}

/// The greatest of no elements is undefined.
Status requireElements(Emitter &emitter, std::string_view name, Value x,
                       std::span<const int> axes) {
  const Shape shape = emitter.shapeOf(x);
  for (const int axis : axes)
    if (!emitter.symbols.requireAtMost(1, shape[axis]))
      return emitter.error(ErrorKind::Shape, "{} has no value along the empty axis {} of {}", name,
                           axis, emitter.str(shape));
  return {};
}

/// Whether a sum of `count` narrow integers surely fits in i32, which has twice the lanes of
/// `type`.
bool sumsInHalfWidth(ElementType input, ElementType type, const SizeExpr &count) {
  return !isFloat(input) && !isFloat(type) && bytesOf(input) < 4 && bytesOf(type) == 8 &&
         count.constant().value_or(INT64_MAX) <= INT32_MAX >>
             (input == ElementType::Bool ? 0 : 8 * bytesOf(input));
}

Result<Value> mean(Builder &builder, const Emitter &emitter, Value x, ReduceOptions options) {
  const ElementType type = options.type.value_or(meanType(x.type()));
  TW_TRY(const std::vector<int> axes, emitter.axesOrAll(options.axes, x));
  const SizeExpr count = countAlong(x, axes);
  // The sum, and the count too, may be beyond f16 when the mean is not.
  options.type = wideType(type);
  TW_TRY(const Value sum, builder.reduce("sum", x, options));
  TW_TRY(const Value quotient, builder.elementwise("divide", {sum, builder.size(count)}));
  return builder.astype(quotient, type);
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
  TW_TRY(const std::vector<int> axes, emitter->axesOrAll(options.axes, x));
  if (axes.empty())
    return astype(x, type);
  if (name == "sum" && sumsInHalfWidth(x.type(), type, countAlong(x, axes))) {
    TW_TRY(const Value sum, reduce(name, x, {options.axes, options.keepDims, ElementType::I32}));
    return astype(sum, type);
  }
  if (!options.allowEmpty &&
      (reduction->identity == Identity::Lowest || reduction->identity == Identity::Highest))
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

} // namespace tw::graph
