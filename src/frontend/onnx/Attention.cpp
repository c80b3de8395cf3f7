// Attention and the rotary embedding.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "graph/builder/Types.h"

#include <limits>

namespace tw::frontend::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An input as (batch, heads, length, features). If it has three dimensions, the attribute `count`
/// says how many heads lie side by side in the last.
Result<Value> headsOf(const Node &node, size_t index, std::string_view count) {
  if (node.tensor(index).rank() == 4)
    return node.input(index);
  TW_TRY(const Shape shape, shapeOfRank(node, index, 3));
  TW_TRY(const int64_t heads, positiveAttribute(node, count));
  return term(node, index)
      .reshape({shape[0], shape[1], heads, floorDiv(shape[2], heads)})
      .permute({0, 2, 1, 3});
}

/// Undoes headsOf() for the first input.
Status giveHeads(Node &node, const Term &heads) {
  TW_TRY(const Value value, heads);
  const Shape &shape = value.shape();
  return giveRounded(
      node, node.tensor(0).rank() == 4
                ? heads
                : heads.permute({0, 2, 1, 3}).reshape({shape[0], shape[2], shape[1] * shape[3]}));
}

/// Keys or values, with each head repeated for the heads of `q` that it serves.
Term forEachHeadOf(Builder &builder, Value q, Value x) {
  return {builder, builder.repeat(x, {floorDiv(q.shape()[1], x.shape()[1])}, 1)};
}

Term scaledProducts(const Node &node, Value q, Value k) {
  Builder &builder = node.builder;
  const Term products =
      Term(builder, q)
          .then(&Builder::matmul, forEachHeadOf(builder, q, k).then(&Builder::matrixTranspose),
                graph::wideType(q.type()));
  if (const std::optional<double> scale = node.find<double>("scale"))
    return products * *scale;
  return products / Term(builder, builder.size(q.shape()[3])).apply("sqrt");
}

/// The operator Attention.
class Attention {
public:
  explicit Attention(Node &node) : node(node), builder(node.builder) {}

  Status import() {
    TW_TRY(q, headsOf(node, 0, "q_num_heads"));
    TW_TRY(k, withPast(1, kPastKey));
    TW_TRY(v, withPast(2, kPastValue));
    TW_CHECK(findMask());
    const bool isPlain = node.attribute("softcap", 0.0) == 0 && !node.wants(3);
    const Terms stages = isPlain ? Terms() : spelledOut();
    TW_CHECK(giveHeads(node, isPlain ? Term(builder, builder.attention(q, k, v, options))
                                     : stages.back()));
    TW_CHECK(node.give(k));
    TW_CHECK(node.give(v));
    if (!node.wants(3))
      return {};
    const int64_t mode = node.attribute("qk_matmul_output_mode", 0);
    if (mode < 0 || mode > 3)
      return fail(ErrorKind::Input, "Attention has no qk_matmul_output_mode {}", mode);
    return giveRounded(node, stages[mode]);
  }

private:
  static constexpr size_t kMask = 3, kPastKey = 4, kPastValue = 5, kKeyCounts = 6;

  Result<Value> withPast(size_t index, size_t past) const {
    TW_TRY(const Value fresh, headsOf(node, index, "kv_num_heads"));
    return node.has(past) ? builder.concat({node.input(past), fresh}, 2) : fresh;
  }

  /// The position among the keys of the first query.
  Term offset() const {
    if (node.has(kKeyCounts))
      return asLine(term(node, kKeyCounts), 3) - q.shape()[2];
    return {builder, builder.size(node.has(kPastKey) ? node.shape(kPastKey)[2] : 0)};
  }

  /// Conditions on which keys a query sees.
  Terms limits(bool withCausal) const {
    const Term key = positions(builder, k.shape()[2]);
    const Term ahead = key - positions(builder, q.shape()[2], 1);
    Terms all;
    if (withCausal)
      all.push_back(ahead.apply("less_equal", offset()));
    if (const int64_t left = node.attribute("left_window_size", -1); left >= 0)
      all.push_back(ahead.apply("greater_equal", offset() - left));
    if (const int64_t right = node.attribute("right_window_size", -1); right >= 0)
      all.push_back((ahead - offset()).apply("less_equal", right));
    if (node.has(kKeyCounts))
      all.push_back(key.apply("less", asLine(term(node, kKeyCounts), 3)));
    return all;
  }

  /// A mask that is shorter than the keys hides the rest of them.
  Result<Value> givenMask() const {
    TW_TRY(const Shape shape, shapeOfRank(node, kMask, 1, /*orMore=*/true));
    const ElementType type = node.tensor(kMask).type();
    const bool isBool = type == ElementType::Bool;
    Term mask = term(node, kMask).to(isBool || isFloat(type) ? type : q.type());
    const SizeExpr missing = builder.resolve(k.shape()[2]) - shape.back();
    if (node.opset < 24 || missing == 0)
      return mask;
    return padAlong(mask, -1, {0, missing},
                    isBool ? builder.literalBool(false) : builder.literalFloat(-kInfinity));
  }

  Status findMask() {
    if (const std::optional<double> scale = node.find<double>("scale"))
      options.scale = builder.literalFloat(*scale);
    if (node.has(kMask)) {
      TW_TRY(options.mask, givenMask());
    }
    // With one offset for the whole batch, kernels skip the keys that lie ahead.
    const bool isCausal = node.flag("is_causal");
    if (isCausal && !node.has(kKeyCounts)) {
      TW_TRY(options.causalOffset, offset());
    }
    for (const Term &sees : limits(isCausal && !options.causalOffset)) {
      if (options.mask && isFloat(options.mask->type())) {
        TW_TRY(options.mask, sees.apply("where", *options.mask, -kInfinity));
      } else {
        TW_TRY(options.mask, options.mask ? sees.apply("logical_and", *options.mask) : sees);
      }
    }
    return {};
  }

  /// The scores, capped, masked and as probabilities, and then the result.
  Terms spelledOut() const {
    const Term scores = scaledProducts(node, q, k);
    const double cap = node.attribute("softcap", 0.0);
    const Term capped = cap == 0 ? scores : (scores / cap).apply("tanh") * cap;
    Term masked = capped;
    if (options.mask)
      masked = isFloat(options.mask->type())
                   ? masked + *options.mask
                   : Term(builder, *options.mask).apply("where", masked, -kInfinity);
    if (options.causalOffset)
      masked = limits(/*withCausal=*/true).front().apply("where", masked, -kInfinity);
    const Term seesNone = masked.apply("equal", -kInfinity).reduce("all", {Axes{-1}, true});
    const Term weights = seesNone.apply("where", 0, masked.then(&Builder::softmax, {-1}, false));
    return {scores, capped, masked, weights,
            weights.to(q.type()).then(&Builder::matmul, forEachHeadOf(builder, q, v), {})};
  }

  Node &node;
  Builder &builder;
  Value q, k, v;
  graph::AttentionOptions options;
};

/// `x` after the graph in the attribute `name`, if there is one.
Result<Value> modified(const Node &node, std::string_view name, const Term &x) {
  const std::optional<const Graph *> graph = node.find<const Graph *>(name);
  if (!graph || !x)
    return x;
  TW_TRY(const Tensors results, node.run(**graph, {*x}));
  if (results.size() != 1 || !results[0] || results[0].items())
    return fail(ErrorKind::Input, "the {} of FlexAttention must give one tensor", name);
  return results[0].valueIn(node.builder);
}

Status flexAttention(Node &node) {
  Builder &builder = node.builder;
  for (const size_t index : {0, 1, 2})
    TW_CHECK(shapeOfRank(node, index, 4));
  const Value q = node.input(0);
  TW_TRY(const ElementType type,
         typeAttribute(node, "softmax_precision", graph::wideType(q.type())));
  const Term scores(builder,
                    modified(node, "score_mod", scaledProducts(node, q, node.input(1)).to(type)));
  const Term weights(builder,
                     modified(node, "prob_mod", scores.then(&Builder::softmax, {-1}, false)));
  return giveRounded(node,
                     weights.then(&Builder::matmul, forEachHeadOf(builder, q, node.input(2)), {}));
}

Status rotaryEmbedding(Node &node) {
  TW_TRY(const Value heads, headsOf(node, 0, "num_heads"));
  const int64_t asked = node.attribute("rotary_embedding_dim", 0);
  const SizeExpr half = floorDiv(asked > 0 ? asked : heads.shape()[3], 2);
  const auto table = [&](size_t index) {
    const Term rows = wide(node, index);
    return (node.has(3) ? rows.then(&Builder::take, node.input(3), 0) : rows).expandDims({1});
  };
  const Term cosines = table(1);
  const Term sines = table(2);
  const bool isInterleaved = node.flag("interleaved");
  const Term x = Term(node.builder, heads).to(graph::wideType(heads.type()));
  const Term first =
      x.slice(3, isInterleaved ? graph::Slice{0, half * 2, 2} : graph::Slice{0, half});
  const Term second =
      x.slice(3, isInterleaved ? graph::Slice{1, half * 2, 2} : graph::Slice{half, half * 2});
  Terms parts{first * cosines - second * sines, first * sines + second * cosines};
  if (isInterleaved) {
    Shape rotated = heads.shape();
    rotated[3] = half * 2;
    parts = {stack(parts, 4).reshape(rotated)};
  }
  parts.push_back(x.slice(3, {.start = half * 2}));
  return giveHeads(node, Term::concat(parts, 3));
}

} // namespace

Operators attentionOperators() {
  return {{"Attention", [](Node &node) { return Attention(node).import(); }, 3},
          {"RotaryEmbedding", rotaryEmbedding, 3},
          {"ai.onnx.preview.FlexAttention", flexAttention, 3}};
}

} // namespace tw::frontend::onnx
