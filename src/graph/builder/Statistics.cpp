// The statistical and searching functions that are formulas of reductions, scans and gathers.
#include "graph/GraphDialect.h"
#include "graph/builder/Emitter.h"
#include "graph/builder/Gather.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"
#include "support/SizeBounds.h"

#include <cmath>

namespace tw::graph {
namespace {

/// In wideType(). It is centered, since E[x^2] - E[x]^2 cancels far from zero.
Result<Value> wideVariance(Builder &builder, Emitter &emitter, Value x,
                           const ReduceOptions &options, double correction) {
  TW_TRY(const std::vector<int> axes, emitter.axesOrAll(options.axes, x));
  const SizeExpr count = countAlong(x, axes);
  const Term wide = Term(builder, x).to(wideType(meanType(x.type())));
  const Term centered = wide - wide.reduce("mean", {options.axes, /*keepDims=*/true});
  const Term sum = centered.apply("square").reduce("sum", {options.axes, options.keepDims});
  if (correction == std::trunc(correction) && std::abs(correction) < 0x1p53)
    return sum / greater(count - static_cast<int64_t>(correction), 0);
  return sum / (Term(builder, builder.size(count)) - correction).apply("maximum", 0);
}

/// `end` as a part to join to `x` along `dim`. One number is repeated across the other dimensions.
Result<Value> endFor(Builder &builder, Value x, int dim, Value end) {
  if (end.rank() > 0)
    return end;
  Shape shape = x.shape();
  shape[dim] = 1;
  TW_TRY(const ElementType type, commonType(std::array{x, end}));
  return builder.full(shape, end, type);
}

/// As i64. Fusion knows this form, and makes one pass of it (graph/Online.h).
Term firstExtreme(Builder &builder, Emitter &emitter, std::string_view extreme, Value given,
                  int dim, bool keepDims) {
  Shape line(given.rank() - dim, 1);
  line[0] = given.shape()[dim];
  const ElementType type = positionType(line[0]);
  const Term x(builder, given);
  ReduceOptions options{.axes = Axes{dim}, .keepDims = true, .allowEmpty = true};
  Term isFound = x.apply("equal", x.reduce(extreme, options));
  if (isFloat(given.type()))
    isFound = isFound.apply("logical_or", x.apply("isnan"));
  options.keepDims = keepDims;
  return isFound.apply("where", emitter.positions(line, 0, type), llvm::maxIntN(8 * bytesOf(type)))
      .reduce("min", options)
      .to(ElementType::I64);
}

/// A vector's first extreme lies in the first whole block that has it, or after the last block.
/// So the one pass over all elements keeps no positions.
Result<Value> findInBlocks(Builder &builder, Emitter &emitter, std::string_view extreme,
                           Value line) {
  constexpr int64_t kBlock = 256;
  const SizeExpr length = line.shape()[0];
  const SizeExpr whole = floorDiv(length, kBlock);
  const auto firstOf = [&](Value x) {
    return firstExtreme(builder, emitter, extreme, x, 0, /*keepDims=*/true);
  };
  TW_TRY(const Value extremes,
         Term(builder, emitter.slice(line, std::array{Range{0, whole * kBlock}}))
             .reshape({whole, kBlock})
             .reduce(extreme, {Axes{1}}));
  const Term step(builder, builder.arange(0, 2 * kBlock, 1, ElementType::I64));
  const Term block = firstOf(extremes).apply("minimum", whole);
  const auto placeOf = [&](const Term &number) {
    const Term skipped = number.apply("less", kBlock).apply("where", block, whole - 1);
    return (skipped * kBlock + number).apply("minimum", length - 1);
  };
  TW_TRY(const Value places, placeOf(step));
  return placeOf(firstOf(pickAlong(emitter, line, places, 0)));
}

} // namespace

Result<Value> Builder::variance(Value x, const ReduceOptions &options, double correction) {
  return Term(*this, wideVariance(*this, *emitter, x, options, correction)).to(meanType(x.type()));
}

Result<Value> Builder::standardDeviation(Value x, const ReduceOptions &options, double correction) {
  const Term wide(*this, wideVariance(*this, *emitter, x, options, correction));
  return wide.apply("sqrt").to(meanType(x.type()));
}

Result<Value> Builder::countNonzero(Value x, const ReduceOptions &options) {
  return Term(*this, x).to(ElementType::Bool).reduce("sum", options);
}

Result<Value> Builder::positionOf(std::string_view extreme, Value given,
                                  std::optional<int64_t> axis, bool keepDims) {
  constexpr int64_t kLongLine = 32768;
  TW_TRY(const auto along, alongAxis(*this, *emitter, given, axis));
  const Shape shape = emitter->shapeOf(along.x);
  const SizeExpr &length = shape[along.dim];
  if (!emitter->symbols.requireAtMost(1, length))
    return emitter->error(ErrorKind::Shape, "arg{} has no value along the empty axis {} of {}",
                          extreme, along.dim, emitter->str(shape));
  // What is computed would have to be stored for a search in blocks.
  if (llvm::isa_and_present<mlir::BlockArgument>(given->ir) && elementCount(shape) == length &&
      length.constant().value_or(kLongLine) >= kLongLine) {
    TW_TRY(const Value line, reshape(along.x, {length}));
    return Term(*this, findInBlocks(*this, *emitter, extreme, line))
        .reshape(Shape(keepDims ? given.rank() : shape.size() - 1, 1));
  }
  const Term first = firstExtreme(*this, *emitter, extreme, along.x, along.dim, keepDims);
  return keepDims && !axis ? first.reshape(Shape(given.rank(), 1)) : first;
}

Result<Value> Builder::cumulative(std::string_view name, Value x, const ScanOptions &options) {
  if (name != "sum" && name != "prod")
    return emitter->error(ErrorKind::Unsupported, "there is no cumulative '{}'", name);
  if (!options.axis && x.rank() > 1)
    return emitter->error(ErrorKind::Shape, "cumulative_{} needs an axis for the shape {}", name,
                          emitter->str(x.shape()));
  TW_TRY(const auto along, alongAxis(*this, *emitter, x, options.axis));
  const ElementType type = options.type.value_or(sumType(x.type()));
  TW_TRY(const Value source, astype(along.x, type));
  const bool isSum = name == "sum";
  const bool isBool = type == ElementType::Bool;
  const llvm::StringRef combiner = isSum ? (isBool ? "or" : "add") : (isBool ? "and" : "mul");
  const Value totals = emitter->wrap(
      ScanOp::create(emitter->builder, source->ir.getType(), combiner, source->ir, along.dim),
      type);
  std::vector<Margins> margins(totals.rank());
  margins[along.dim].first = options.includeInitial ? 1 : 0;
  return pad(totals, margins, literalInteger(isSum ? 0 : 1));
}

Result<Value> Builder::diff(Value x, int64_t axis, int64_t order, std::optional<Value> before,
                            std::optional<Value> after) {
  TW_TRY(const int dim, emitter->normalizeAxis(axis, x));
  if (order < 0)
    return emitter->error(ErrorKind::Input, "the order of diff cannot be {}", order);
  if (order == 0)
    return x;
  Values parts;
  for (const std::optional<Value> &part : {before, std::optional(x), after})
    if (part) {
      TW_TRY(parts.emplace_back(), emitter->located(endFor(*this, x, dim, *part)));
    }
  TW_TRY(x, concat(parts, dim));
  for (; order > 0 && x.shape()[dim] != 0; --order) {
    TW_TRY(x, Term(*this, slice(x, dim, {.start = 1}))
                  .apply(x.type() == ElementType::Bool ? "not_equal" : "subtract",
                         slice(x, dim, {.stop = -1})));
  }
  return x;
}

Result<Value> Builder::vectorNorm(Value x, double order, const ReduceOptions &options) {
  const ElementType type = meanType(x.type());
  const Term wide = Term(*this, x).to(wideType(type));
  const auto sum = [&](const Term &terms) { return terms.reduce("sum", options); };
  if (order == 0)
    return Term(*this, countNonzero(x, options)).to(type);
  if (order == 2)
    return sum(wide.apply("square")).apply("sqrt").to(type);
  const Term magnitudes = wide.apply("abs");
  if (std::isinf(order))
    return magnitudes.reduce(order > 0 ? "max" : "min", options).to(type);
  return (order == 1 ? sum(magnitudes)
                     : sum(magnitudes.apply("pow", order)).apply("pow", 1 / order))
      .to(type);
}

} // namespace tw::graph
