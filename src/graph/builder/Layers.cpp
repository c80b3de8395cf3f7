// Activations, softmax and norms. 16-bit floats are widened first and rounded once.
#include "graph/builder/Emitter.h"
#include "graph/builder/Shapes.h"
#include "graph/builder/Term.h"
#include "graph/builder/Types.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace tw::graph {
namespace {

Expr onePlusExpOfMinus(Expr x) { return (-x).apply<mlir::math::ExpOp>() + 1; }

Expr geluByTanh(Expr x) {
  const double factor = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Expr half = x * 0.5;
  const Expr inner = x * (x * x * (0.044715 * factor) + factor);
  return half * (inner.apply<mlir::math::TanhOp>() + 1);
}

constexpr std::pair<std::string_view, Expr (*)(Expr)> kActivations[]{
    {"sigmoid", [](Expr x) { return 1 / onePlusExpOfMinus(x); }},
    {"silu", [](Expr x) { return x / onePlusExpOfMinus(x); }},
    {"gelu_tanh", geluByTanh},
};

/// The last step of a norm: the weight, the bias and the rounding.
Result<Value> scaleAndShift(Emitter &emitter, std::string_view name, Value x, Term normalized,
                            const NormOptions &options) {
  Values operands{x};
  for (const std::optional<Value> &parameter : {options.weight, options.bias}) {
    if (!parameter)
      continue;
    if (!broadcastsTo(emitter, parameter->shape(), x.shape()))
      return emitter.error(ErrorKind::Shape, "{} cannot apply a {} of shape {} to the shape {}",
                           name, parameter == options.weight ? "weight" : "bias",
                           emitter.str(parameter->shape()), emitter.str(x.shape()));
    operands.push_back(*parameter);
  }
  TW_TRY(const ElementType type, emitter.located(commonType(operands)));
  if (options.weight)
    normalized = normalized * *options.weight;
  if (options.bias)
    normalized = normalized + *options.bias;
  return normalized.to(floatTypeFor(type));
}

Term overRootMeanSquare(const Term &x, const NormOptions &options) {
  const Term meanSquare = x.apply("square").reduce("mean", {options.axes, /*keepDims=*/true});
  return x * (meanSquare + options.epsilon).apply("rsqrt");
}

} // namespace

Result<Value> Builder::activation(std::string_view name, Value x) {
  if (name == "relu")
    return elementwise("maximum", {x, literalBool(false)});
  if (name == "gelu")
    return gelu(x);
  const auto *found =
      llvm::find_if(kActivations, [&](const auto &row) { return row.first == name; });
  if (found == std::end(kActivations))
    return emitter->error(ErrorKind::Unsupported, "there is no activation '{}'", name);
  const ElementType type = floatTypeFor(x.type());
  const Operand operand{x, wideType(type), broadcastLoops(x.shape(), x.shape())};
  return emitter->map(x.shape(), type, {&operand, 1}, [&](std::span<const Expr> e) {
    return found->second(e[0]).to(emitter->mlirType(type));
  });
}

Result<Value> Builder::softmax(Value x, const Axes &axes, bool givesLogarithm) {
  const ElementType type = floatTypeFor(x.type());
  const ReduceOptions rows{.axes = axes, .keepDims = true, .allowEmpty = true};
  const Term wide = Term(*this, x).to(wideType(type));
  const Term shifted = wide - wide.reduce("max", rows);
  const Term powers = shifted.apply("exp");
  const Term sum = powers.reduce("sum", rows);
  return (givesLogarithm ? shifted - sum.apply("log") : powers / sum).to(type);
}

Result<Value> Builder::layerNorm(Value x, const NormOptions &options) {
  const Term wide = Term(*this, x).to(wideType(floatTypeFor(x.type())));
  const Term centered = wide - wide.reduce("mean", {options.axes, /*keepDims=*/true});
  return scaleAndShift(*emitter, "layer_norm", x, overRootMeanSquare(centered, options), options);
}

Result<Value> Builder::rmsNorm(Value x, const NormOptions &options) {
  const Term wide = Term(*this, x).to(wideType(floatTypeFor(x.type())));
  return scaleAndShift(*emitter, "rms_norm", x, overRootMeanSquare(wide, options), options);
}

} // namespace tw::graph
