// Activations, and the elementwise operators that shape arithmetic has no use for.
#include "frontend/onnx/Activations.h"

#include "frontend/onnx/Tables.h"

#include <algorithm>
#include <limits>

namespace tw::frontend::onnx {
namespace {

Term builtIn(const Term &x, std::string_view name) {
  return x ? Term(x.builder(), x.builder().activation(name, *x)) : x;
}

Term ifNegative(const Term &x, const Term &replacement) {
  return x.apply("less", 0).apply("where", replacement, x);
}

Term elu(const Term &x, double alpha, double = 0) {
  return ifNegative(x, x.apply("expm1") * alpha);
}

Term hardSigmoid(const Term &x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Term softplus(const Term &x, double = 0, double = 0) { return x.apply("logaddexp", 0); }

Term swish(const Term &x, double alpha, double = 0) {
  return alpha == 1 ? builtIn(x, "silu") : x * builtIn(x * alpha, "sigmoid");
}

Term shrink(const Term &x, double limit, double bias) {
  return x.apply("less", -limit)
      .apply("where", x + bias, x.apply("greater", limit).apply("where", x - bias, 0));
}

constexpr Activation kOperators[]{
    {"Celu",
     [](const Term &x, double alpha, double) {
       return ifNegative(x, (x / alpha).apply("expm1") * alpha);
     },
     {"alpha", 1}},
    {"Elu", elu, {"alpha", 1}},
    {"HardSigmoid", hardSigmoid, {"alpha", 0.2}, {"beta", 0.5}},
    {"HardSwish", [](const Term &x, double, double) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu",
     [](const Term &x, double alpha, double) { return ifNegative(x, x * alpha); },
     {"alpha", 0.01}},
    {"Mish", [](const Term &x, double, double) { return x * softplus(x).apply("tanh"); }},
    {"Selu",
     [](const Term &x, double alpha, double gamma) { return elu(x, alpha) * gamma; },
     {"alpha", 1.6732632423543772},
     {"gamma", 1.0507009873554805}},
    {"Shrink", shrink, {"lambd", 0.5}, {"bias", 0}},
    {"Softplus", softplus},
    {"Softsign", [](const Term &x, double, double) { return x / (x.apply("abs") + 1); }},
    {"Swish", swish, {"alpha", 1}},
    {"ThresholdedRelu",
     [](const Term &x, double alpha, double) {
       return x.apply("greater", alpha).apply("where", x, 0);
     },
     {"alpha", 1}},
};

/// These are operators elsewhere, or not at all.
constexpr Activation kOnlyByName[]{
    {"Affine",
     [](const Term &x, double alpha, double beta) { return x * alpha + beta; },
     {"alpha", 1},
     {"beta", 0}},
    {"Relu", [](const Term &x, double, double) { return builtIn(x, "relu"); }},
    {"ScaledTanh",
     [](const Term &x, double alpha, double beta) { return (x * beta).apply("tanh") * alpha; },
     {"alpha", 1},
     {"beta", 1}},
    {"Sigmoid", [](const Term &x, double, double) { return builtIn(x, "sigmoid"); }},
    {"Tanh", [](const Term &x, double, double) { return x.apply("tanh"); }},
};

Status activate(Node &node, const Activation &activation) {
  const auto valueOf = [&](const Activation::Parameter &parameter) {
    return parameter.attribute ? node.attribute(parameter.attribute, parameter.otherwise) : 0;
  };
  return giveRounded(
      node, activation.formula(wide(node, 0), valueOf(activation.alpha), valueOf(activation.beta)));
}

constexpr std::tuple<std::string_view, std::string_view, size_t> kFunctions[]{
    {"Acos", "acos", 1},
    {"Acosh", "acosh", 1},
    {"Asin", "asin", 1},
    {"Asinh", "asinh", 1},
    {"Atan", "atan", 1},
    {"Atanh", "atanh", 1},
    {"BitwiseAnd", "bitwise_and", 2},
    {"BitwiseNot", "bitwise_invert", 1},
    {"BitwiseOr", "bitwise_or", 2},
    {"BitwiseXor", "bitwise_xor", 2},
    {"Cosh", "cosh", 1},
    {"Expm1", "expm1", 1},
    {"Log1p", "log1p", 1},
    {"Round", "round", 1},
    {"Sign", "sign", 1},
    {"Sinh", "sinh", 1},
    {"Tan", "tan", 1},
};

Status parametricRelu(Node &node) {
  const Term x = term(node, 0);
  return node.give(ifNegative(x, x * node.input(1)));
}

Status gatedGelu(Node &node) {
  TW_TRY(const std::string form, choice(node, "approximate", {"none", "tanh"}));
  return giveRounded(node,
                     builtIn(wide(node, 0), form == "tanh" ? "gelu_tanh" : "gelu") * node.input(1));
}

Status gatedSwish(Node &node) {
  return giveRounded(node, swish(wide(node, 0), node.attribute("alpha", 1.0)) * node.input(1));
}

Status isInfinite(Node &node) {
  const Term x = wide(node, 0);
  const auto detects = [&](std::string_view flag, double sign) {
    return x.apply("equal", sign * std::numeric_limits<double>::infinity())
        .apply("logical_and", node.builder.literalBool(node.flag(flag, true)));
  };
  return node.give(
      detects("detect_negative", -1).apply("logical_or", detects("detect_positive", 1)));
}

Status bitShift(Node &node) {
  TW_CHECK(node.required<std::string>("direction"));
  TW_TRY(const std::string direction, choice(node, "direction", {"LEFT", "RIGHT"}));
  return node.give(term(node, 0).apply(
      direction == "LEFT" ? "bitwise_left_shift" : "bitwise_right_shift", node.input(1)));
}

Status bitCast(Node &node) {
  TW_TRY(const int64_t dataType, node.required<int64_t>("to"));
  TW_TRY(const ElementType type, elementTypeOf(dataType));
  const auto stored = [](ElementType own) {
    return own == ElementType::Bool ? ElementType::U8 : own;
  };
  return node.give(term(node, 0)
                       .to(stored(node.tensor(0).type()))
                       .then(&Builder::bitcast, stored(type))
                       .to(type));
}

} // namespace

const Activation *findActivation(std::string_view name) {
  for (const std::span<const Activation> table :
       {std::span<const Activation>(kOperators), std::span<const Activation>(kOnlyByName)})
    if (const auto found = std::ranges::find(table, name, &Activation::name); found != table.end())
      return &*found;
  return nullptr;
}

Operators activationOperators() {
  Operators operators{
      {"BitCast", bitCast},  {"BitShift", bitShift, 2},       {"GeGLU", gatedGelu, 2},
      {"IsInf", isInfinite}, {"PRelu", parametricRelu, 2, 7}, {"SwiGLU", gatedSwish, 2}};
  for (const Activation &each : kOperators)
    operators.push_back({each.name, [&each](Node &node) { return activate(node, each); }});
  for (const auto &[name, function, arity] : kFunctions)
    operators.push_back({name,
                         [function](Node &node) {
                           return node.give(node.builder.elementwise(function, node.inputs()));
                         },
                         arity});
  return operators;
}

} // namespace tw::frontend::onnx
