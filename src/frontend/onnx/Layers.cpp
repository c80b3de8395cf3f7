// Matrix products, softmax and the norms of transformers and convolutional networks.
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"
#include "graph/builder/Types.h"

namespace tw::frontend::onnx {
namespace {

constexpr double kEpsilon = 1e-5;

Status matmul(Node &node) {
  TW_CHECK(node.requireSameTypes());
  return node.give(node.builder.matmul(node.input(0), node.input(1)));
}

Term scaled(const Term &x, double factor) { return factor == 1 ? x : x * factor; }

Status gemm(Node &node) {
  TW_CHECK(node.requireSameTypes());
  Builder &builder = node.builder;
  Values factors;
  for (const char *isTransposed : {"transA", "transB"}) {
    const Value factor = node.input(factors.size());
    const bool takesAnyRank = node.opset >= 29 && factors.empty();
    if (takesAnyRank ? factor.rank() == 0 : factor.rank() != 2)
      return fail(ErrorKind::Shape, "Gemm takes matrices, not the shape {}",
                  formatShape(factor.shape(), builder.symbolNames()));
    TW_TRY(factors.emplace_back(),
           node.flag(isTransposed) && factor.rank() > 1 ? builder.matrixTranspose(factor) : factor);
  }
  TW_TRY(const Value product, builder.matmul(factors[0], factors[1]));
  Term result = scaled(Term(builder, product), node.attribute("alpha", 1.0));
  if (const double beta = node.attribute("beta", 1.0); node.has(2) && beta != 0)
    result = result + scaled(term(node, 2), beta);
  if (result && result->rank() != product.rank())
    return fail(ErrorKind::Shape, "what Gemm adds cannot have more than {} dimensions",
                product.rank());
  return node.give(result.to(product.type()));
}

/// The axis of the attribute, and all after it.
Result<Axes> trailingAxes(const Node &node, int usual) {
  TW_TRY(const int64_t first, axisAttribute(node, usual));
  return axesFrom(first, node.tensor(0).rank());
}

Status softmax(Node &node, bool givesLogarithm) {
  TW_TRY(const Axes axes,
         node.opset < 13 ? trailingAxes(node, 1) : Axes{node.attribute("axis", -1)});
  return givesLogarithm ? giveRounded(node, logSoftmax(wide(node, 0), axes))
                        : node.give(node.builder.softmax(node.input(0), axes, false));
}

Result<graph::NormOptions> normOptionsOf(const Node &node) {
  TW_TRY(Axes axes, trailingAxes(node, -1));
  return graph::NormOptions{std::move(axes),
                            node.builder.literalFloat(node.attribute("epsilon", kEpsilon)),
                            node.input(1), node.optionalInput(2)};
}

Status layerNorm(Node &node) {
  TW_CHECK(node.requireSameTypes());
  TW_TRY(const graph::NormOptions options, normOptionsOf(node));
  TW_CHECK(node.give(node.builder.layerNorm(node.input(0), options)));
  if (!node.wants(1) && !node.wants(2))
    return {};
  TW_TRY(const ElementType stashType, elementTypeOf(node.attribute("stash_type", 1)));
  const graph::ReduceOptions rows{options.axes, /*keepDims=*/true};
  const Term x = wide(node, 0);
  const Term variance = x.then(&Builder::variance, rows, 0);
  TW_CHECK(node.give(x.reduce("mean", rows).to(stashType)));
  return node.give((variance + options.epsilon).apply("rsqrt").to(stashType));
}

Status rmsNorm(Node &node) {
  TW_TRY(const graph::NormOptions options, normOptionsOf(node));
  return node.give(
      Term(node.builder, node.builder.rmsNorm(node.input(0), options)).to(node.tensor(1).type()));
}

/// For each channel.
struct Statistics {
  Term mean;
  Term variance;
};

Statistics statisticsOfBatch(const Term &x) {
  Axes axes = axesFrom(1, x->rank());
  axes.front() = 0;
  const graph::ReduceOptions options{axes};
  return {x.reduce("mean", options), x.then(&Builder::variance, options, 0)};
}

/// As one factor and one offset for each channel, which are constants in inference.
Status batchNorm(Node &node) {
  const ElementType type = node.tensor(0).type();
  const ElementType working = graph::wideType(graph::floatTypeFor(type));
  const auto input = [&](size_t index) { return term(node, index).to(working); };
  const Term x = input(0);
  const bool isTraining = node.flag("training_mode");
  if (x->rank() < (isTraining ? 2 : 1))
    return fail(ErrorKind::Shape, "BatchNormalization needs a batch of channels");
  const Statistics running{input(3), input(4)};
  const Statistics used = isTraining ? statisticsOfBatch(x) : running;
  const Term factor =
      input(1) / (used.variance + node.attribute("epsilon", kEpsilon)).apply("sqrt");
  const Term offset = input(2) - used.mean * factor;
  Shape alongChannels = node.shape(1);
  alongChannels.resize(std::max<size_t>(alongChannels.size(), x->rank() - 1), 1);
  TW_CHECK(node.give((x * factor.reshape(alongChannels) + offset.reshape(alongChannels)).to(type)));
  if (!isTraining)
    return {};
  const double momentum = node.attribute("momentum", 0.9);
  const auto updated = [&](const Term &before, const Term &now) {
    return (before * momentum + now * (1 - momentum)).to(node.tensor(3).type());
  };
  TW_CHECK(node.give(updated(running.mean, used.mean)));
  return node.give(updated(running.variance, used.variance));
}

} // namespace

Operators layerOperators() {
  return {
      {"MatMul", matmul, 2},
      {"Gemm", gemm, 2},
      {"Softmax", [](Node &node) { return softmax(node, false); }},
      {"LogSoftmax", [](Node &node) { return softmax(node, true); }},
      {"LayerNormalization", layerNorm, 2},
      {"RMSNormalization", rmsNorm, 2},
      {"BatchNormalization", batchNorm, 5},
  };
}

} // namespace tw::frontend::onnx
