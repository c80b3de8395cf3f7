// Elementwise operators, and casts.
#include "frontend/onnx/Folder.h"
#include "frontend/onnx/Formulas.h"
#include "frontend/onnx/Tables.h"

#include <algorithm>

namespace tw::frontend::onnx {
namespace {

enum class Takes : uint8_t { Anything, Numbers, Floats, Bools };

Status checkTypes(const Node &node, Takes takes) {
  const ElementType type = node.tensor(0).type();
  const bool isBool = type == ElementType::Bool;
  if ((takes == Takes::Numbers && isBool) || (takes == Takes::Floats && !isFloat(type)) ||
      (takes == Takes::Bools && !isBool))
    return fail(ErrorKind::Type, "{} is not defined for {}", node.type(), nameOf(type));
  return node.requireSameTypes();
}

/// Before operator set 7, the second operand was aligned with an `axis` of the first.
Result<Tensor> secondOperand(const Node &node) {
  if (!node.find<int64_t>("axis") || !node.flag("broadcast"))
    return node.tensor(1);
  const int64_t rank = node.tensor(0).rank();
  TW_TRY(const int64_t axis, node.axis(node.attribute("axis", 0), rank));
  Shape shape = node.shape(1);
  shape.resize(std::max<size_t>(shape.size(), rank - axis), 1);
  return Folder(node.builder).reshape(node.tensor(1), shape);
}

Status applyBinary(Node &node, std::string_view function, Takes takes) {
  TW_CHECK(checkTypes(node, takes));
  TW_TRY(const Tensor second, secondOperand(node));
  return node.give(Folder(node.builder).elementwise(function, {node.tensor(0), second}));
}

Result<Tensor> joinAll(const Node &node, std::string_view function) {
  TW_CHECK(checkTypes(node, Takes::Numbers));
  Tensor total = node.tensor(0);
  for (size_t index = 1; index < node.inputCount(); ++index)
    if (node.has(index)) {
      TW_TRY(total, Folder(node.builder).elementwise(function, {total, node.tensor(index)}));
    }
  return total;
}

Operator unary(std::string_view name, std::string_view function, Takes takes = Takes::Floats) {
  return {name, [=](Node &node) -> Status {
            TW_CHECK(checkTypes(node, takes));
            return node.give(Folder(node.builder).elementwise(function, {node.tensor(0)}));
          }};
}

Operator binary(std::string_view name, std::string_view function, Takes takes = Takes::Numbers) {
  return {name, [=](Node &node) { return applyBinary(node, function, takes); }, 2};
}

Operator variadic(std::string_view name, std::string_view function) {
  return {name, [=](Node &node) { return node.give(joinAll(node, function)); }};
}

Operator activation(std::string_view name, std::string_view function, Takes takes) {
  return {name, [=](Node &node) -> Status {
            TW_CHECK(checkTypes(node, takes));
            return node.give(node.builder.activation(function, node.input(0)));
          }};
}

Status mean(Node &node) {
  TW_CHECK(checkTypes(node, Takes::Floats));
  TW_TRY(const Tensor sum, joinAll(node, "add"));
  return node.give(Term(node.builder, sum.valueIn(node.builder)) / std::ssize(node.inputs()));
}

/// The type of the base, if that surely holds the exponent.
ElementType workingTypeOfPower(ElementType type, const Tensor &exponent) {
  const auto whole = Folder::canFold(exponent) ? exponent.wholeNumbers() : std::nullopt;
  const auto isTiny = [](const SizeExpr &it) { return it.constant() && it >= 0 && it <= 8; };
  if (type == exponent.type() || (whole && std::ranges::all_of(*whole, isTiny)))
    return type;
  return isFloat(type) || isFloat(exponent.type()) ? ElementType::F64 : ElementType::I64;
}

/// The exponent may have any type. The result has that of the base.
Status power(Node &node) {
  Folder folder(node.builder);
  const ElementType type = node.tensor(0).type();
  const ElementType working = workingTypeOfPower(type, node.tensor(1));
  TW_TRY(const Tensor base, folder.astype(node.tensor(0), working));
  TW_TRY(Tensor exponent, secondOperand(node));
  TW_TRY(exponent, folder.astype(exponent, working));
  TW_TRY(const Tensor result, folder.elementwise("pow", {base, exponent}));
  return node.give(folder.astype(result, type));
}

/// With `fmod` the result has the sign of the dividend, and otherwise that of the divisor.
Status modulo(Node &node) {
  if (!node.flag("fmod"))
    return applyBinary(node, "remainder", Takes::Numbers);
  TW_CHECK(checkTypes(node, Takes::Numbers));
  if (isFloat(node.tensor(0).type())) {
    const Term a = term(node, 0);
    const Term b = term(node, 1);
    return node.give(a.apply("abs").apply("remainder", b.apply("abs")).apply("copysign", a));
  }
  Folder folder(node.builder);
  TW_TRY(const Tensor quotient, folder.elementwise("divide", {node.tensor(0), node.tensor(1)}));
  TW_TRY(const Tensor multiple, folder.elementwise("multiply", {quotient, node.tensor(1)}));
  return node.give(folder.elementwise("subtract", {node.tensor(0), multiple}));
}

Status errorFunction(Node &node) {
  return node.give(term(node, 0).apply("erf").to(node.tensor(0).type()));
}

Status gelu(Node &node) {
  TW_CHECK(checkTypes(node, Takes::Floats));
  TW_TRY(const std::string approximation, choice(node, "approximate", {"none", "tanh"}));
  return node.give(
      node.builder.activation(approximation == "tanh" ? "gelu_tanh" : "gelu", node.input(0)));
}

Status where(Node &node) {
  if (node.tensor(0).type() != ElementType::Bool)
    return fail(ErrorKind::Type, "the condition must be bool, not {}",
                nameOf(node.tensor(0).type()));
  TW_CHECK(node.requireSameTypes(1));
  return node.give(
      Folder(node.builder).elementwise("where", {node.tensor(0), node.tensor(1), node.tensor(2)}));
}

/// Before operator set 11, the bounds were attributes.
Status clip(Node &node) {
  TW_CHECK(checkTypes(node, Takes::Numbers));
  Folder folder(node.builder);
  Tensor x = node.tensor(0);
  for (const auto &[index, name, function] :
       {std::tuple(1, "min", "maximum"), std::tuple(2, "max", "minimum")}) {
    Tensor bound = node.tensor(index);
    if (const std::optional<double> number = node.find<double>(name); number && isFloat(x.type()))
      bound = Tensor::ofNumbers(x.type(), {}, {*number});
    if (!bound)
      continue;
    TW_TRY(bound, folder.reshape(bound, {}));
    TW_TRY(x, folder.elementwise(function, {x, bound}));
  }
  return node.give(x);
}

Status convert(Node &node, ElementType type) {
  if (!isFloat8(type) || !node.flag("saturate", true))
    return node.give(Folder(node.builder).astype(node.tensor(0), type));
  const double largest = type == ElementType::F8E4M3 ? 448 : 57344;
  const ElementType working =
      bytesOf(node.tensor(0).type()) == 8 ? ElementType::F64 : ElementType::F32;
  return node.give(clamp(term(node, 0).to(working), -largest, largest).to(type));
}

Status cast(Node &node) {
  TW_TRY(const int64_t number, node.required<int64_t>("to"));
  TW_TRY(const ElementType type, elementTypeOf(number));
  return convert(node, type);
}

} // namespace

Operators arithmeticOperators() {
  return {
      binary("Add", "add"),
      binary("Sub", "subtract"),
      binary("Mul", "multiply"),
      binary("Div", "divide"),
      {"Pow", power, 2},
      {"Mod", modulo, 2},
      variadic("Min", "minimum"),
      variadic("Max", "maximum"),
      variadic("Sum", "add"),
      {"Mean", mean},
      {"Clip", clip},

      unary("Neg", "negative", Takes::Numbers),
      unary("Abs", "abs", Takes::Numbers),
      unary("Floor", "floor"),
      unary("Ceil", "ceil"),
      unary("Reciprocal", "reciprocal"),
      unary("Sqrt", "sqrt"),
      unary("Exp", "exp"),
      unary("Log", "log"),
      unary("Sin", "sin"),
      unary("Cos", "cos"),
      unary("Tanh", "tanh"),
      {"Erf", errorFunction},
      activation("Relu", "relu", Takes::Numbers),
      activation("Sigmoid", "sigmoid", Takes::Floats),
      {"Gelu", gelu},

      binary("Equal", "equal", Takes::Anything),
      binary("Less", "less"),
      binary("LessOrEqual", "less_equal"),
      binary("Greater", "greater"),
      binary("GreaterOrEqual", "greater_equal"),
      unary("IsNaN", "isnan"),
      unary("Not", "logical_not", Takes::Bools),
      binary("And", "logical_and", Takes::Bools),
      binary("Or", "logical_or", Takes::Bools),
      binary("Xor", "logical_xor", Takes::Bools),
      {"Where", where, 3},

      {"Cast", cast},
      {"CastLike", [](Node &node) { return convert(node, node.tensor(1).type()); }, 2},
  };
}

} // namespace tw::frontend::onnx
