// Attention, in the form that fusion makes one online kernel of (graph/Online.h):
//
//   s = mask(q @ k^T * scale)
//   p = exp(s - maximum(max(s), the lowest finite number))
//   (p @ v) / maximum(sum(p), 1)
//
// A row that sees a key has a p of 1, so the two maximums change only a fully masked row: to zeros.
#include "graph/builder/Emitter.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"
#include "support/SizeBounds.h"

#include <cmath>
#include <limits>

namespace tw::graph {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Shape batchOf(const Shape &shape) { return {shape.begin(), shape.end() - 2}; }
SizeExpr headsOf(const Shape &shape) { return shape.size() < 3 ? 1 : shape[shape.size() - 3]; }

struct Sizes {
  Shape batch; // with the query heads last
  SizeExpr queries;
  SizeExpr keys;
  /// The key heads and the query heads that each serves, if broadcasting does not pair them.
  std::optional<SizePair> groups;

  Shape withMatrix(const SizeExpr &columns) const {
    Shape shape = batch;
    shape.insert(shape.end(), {queries, columns});
    return shape;
  }
};

Result<Sizes> sizesOf(Emitter &emitter, Value q, Value k, Value v) {
  const auto refuse = [&](std::string_view reason) {
    return emitter.error(ErrorKind::Shape, "attention cannot take q {}, k {} and v {}: {}",
                         emitter.str(q.shape()), emitter.str(k.shape()), emitter.str(v.shape()),
                         reason);
  };
  if (std::min({q.rank(), k.rank(), v.rank()}) < 2)
    return refuse("each needs the dimensions (..., length, features)");
  Sizes sizes{.queries = q.shape()[q.rank() - 2], .keys = k.shape()[k.rank() - 2]};
  if (emitter.symbols.equate(std::array{SizePair(q.shape().back(), k.shape().back())}))
    return refuse("q and k differ in their last size");
  if (emitter.symbols.equate(std::array{SizePair(sizes.keys, v.shape()[v.rank() - 2])}))
    return refuse("k and v differ in length");

  std::vector<SizePair> agreements;
  Shape ofKeys = broadcastShapes(batchOf(k.shape()), batchOf(v.shape()), agreements);
  const SizeExpr heads = headsOf(emitter.shapeOf(q));
  const SizeExpr keyHeads = ofKeys.empty() ? 1 : emitter.symbols.resolve(ofKeys.back());
  if (heads != keyHeads && heads != 1 && keyHeads != 1) {
    sizes.groups = {keyHeads, floorDiv(heads, keyHeads)};
    if (emitter.symbols.equate(std::array{SizePair(heads, keyHeads * sizes.groups->second)}))
      return refuse("the heads of q are not a multiple of those of k and v");
    ofKeys.back() = 1;
  }
  sizes.batch = broadcastShapes(batchOf(q.shape()), ofKeys, agreements);
  if (emitter.symbols.equate(agreements))
    return refuse("their batch sizes differ");
  return sizes;
}

/// `x` with two dimensions in place of its heads.
Result<Value> splitHeads(Builder &builder, Value x, const SizePair &parts) {
  if (x.rank() < 3)
    return x;
  Shape shape = x.shape();
  shape[x.rank() - 3] = parts.first;
  shape.insert(shape.end() - 2, parts.second);
  return builder.reshape(x, shape);
}

Status checkOptions(Emitter &emitter, const AttentionOptions &options, const Sizes &sizes) {
  if (options.scale && options.scale->rank() != 0)
    return emitter.error(ErrorKind::Shape, "attention's scale must be one number, not the shape {}",
                         emitter.str(options.scale->shape()));
  if (const std::optional<Value> offset = options.causalOffset;
      offset && (offset->rank() != 0 || isFloat(offset->type())))
    return emitter.error(ErrorKind::Type, "attention's offset must be one integer");
  if (!options.mask)
    return {};
  if (!isFloat(options.mask->type()) && options.mask->type() != ElementType::Bool)
    return emitter
        .error(ErrorKind::Type, "attention's mask cannot be {}", nameOf(options.mask->type()))
        .note("a bool mask is true for the keys to see, as in `mask != 0`; a float mask is added");
  if (!broadcastsTo(emitter, options.mask->shape(), sizes.withMatrix(sizes.keys)))
    return emitter.error(
        ErrorKind::Shape, "attention cannot broadcast the mask {} to the scores {}",
        emitter.str(options.mask->shape()), emitter.str(sizes.withMatrix(sizes.keys)));
  return {};
}

Term scaled(Builder &builder, const Term &scores, std::optional<Value> scale,
            const SizeExpr &features, ElementType wide) {
  if (scale)
    return scores * (scale->isWeak() ? *scale : builder.astype(*scale, wide));
  const SizeExpr count = greater(features, 1);
  if (count.constant())
    return scores * (1 / std::sqrt(static_cast<double>(*count.constant())));
  return scores * Term(builder, builder.size(count)).apply("rsqrt");
}

Term masked(Builder &builder, Emitter &emitter, Term scores, const AttentionOptions &options,
            const Sizes &sizes, ElementType wide) {
  if (options.mask) {
    const bool isPerHead = headsOf(options.mask->shape()) != 1;
    const Term mask(builder, sizes.groups ? splitHeads(builder, *options.mask,
                                                       isPerHead ? *sizes.groups : SizePair(1, 1))
                                          : *options.mask);
    scores = isFloat(options.mask->type()) ? scores + mask.to(wide)
                                           : mask.apply("where", scores, -kInfinity);
  }
  if (!options.causalOffset)
    return scores;
  const Term query(builder, emitter.positions({sizes.queries, 1}, 0));
  const Term key(builder, emitter.positions({sizes.keys}, 0));
  return (key - query)
      .apply("less_equal", *options.causalOffset)
      .apply("where", scores, -kInfinity);
}

} // namespace

Result<Value> Builder::attention(Value q, Value k, Value v, const AttentionOptions &options) {
  TW_TRY(const Sizes sizes, sizesOf(*emitter, q, k, v));
  TW_CHECK(checkOptions(*emitter, options, sizes));
  TW_TRY(const ElementType common, emitter->located(commonType(std::array{q, k, v})));
  const ElementType type = floatTypeFor(common);
  const ElementType wide = wideType(type);
  if (sizes.groups) {
    TW_TRY(q, splitHeads(*this, q, *sizes.groups));
    TW_TRY(k, splitHeads(*this, k, {headsOf(k.shape()), 1}));
    TW_TRY(v, splitHeads(*this, v, {headsOf(v.shape()), 1}));
  }

  TW_TRY(const Value keys, matrixTranspose(k));
  const Term products(*this, matmul(q, keys, wide));
  const Term scores =
      masked(*this, *emitter, scaled(*this, products, options.scale, q.shape().back(), wide),
             options, sizes, wide);
  const ReduceOptions rows{.axes = Axes{-1}, .keepDims = true, .allowEmpty = true};
  const double lowest = wide == ElementType::F64 ? std::numeric_limits<double>::lowest()
                                                 : std::numeric_limits<float>::lowest();
  const Term powers = (scores - scores.reduce("max", rows).apply("maximum", lowest)).apply("exp");
  const Term sum = powers.reduce("sum", rows).apply("maximum", 1);
  const Term mixed = powers.to(type).then(&Builder::matmul, v, wide);
  return (mixed / sum).to(type).reshape(sizes.withMatrix(v.shape().back()));
}

} // namespace tw::graph
