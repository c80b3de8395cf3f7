// How an ONNX operator is written: a function from a Node to its outputs, and a row in a table.
//
//   Status leakyRelu(Node &node) {
//     graph::Builder &builder = node.builder;
//     const Value x = node.input(0);
//     const Value slope = builder.literalFloat(node.attribute("alpha", 0.01));
//     TW_TRY(const Value isNegative, builder.elementwise("less", {x, builder.literalInteger(0)}));
//     TW_TRY(const Value scaled, builder.elementwise("multiply", {x, slope}));
//     return node.give(builder.elementwise("where", {isNegative, scaled, x}));
//   }
//   Operators activationOperators() { return {{"LeakyRelu", leakyRelu, 1}}; }
//
// Operators.cpp lists the tables. The importer has checked that the required inputs are there, and
// it gives errors the node's place. An operator that takes part in shape arithmetic builds through
// Folder.h, which keeps known elements known.
#pragma once

#include "frontend/onnx/Tensor.h"

#include <functional>

namespace tw::frontend::onnx {

struct Graph;
struct NodeDefinition;
class Scope;

class Node {
public:
  Node(Scope &scope, const NodeDefinition &definition, Tensors inputs);

  graph::Builder &builder;
  /// The version of the operator set that the node follows.
  const int64_t opset;
  /// As "Conv".
  const std::string &type() const;

  /// With those that are left out in the middle.
  size_t inputCount() const { return given.size(); }
  bool has(size_t index) const { return static_cast<bool>(tensor(index)); }
  /// Absent if it is left out.
  Tensor tensor(size_t index) const { return index < given.size() ? given[index] : Tensor(); }
  /// Of an input that is there, in the symbols that remain after the constraints so far.
  Shape shape(size_t index) const;
  /// An input that is there, as an array.
  Value input(size_t index) const { return given[index].valueIn(builder); }
  std::optional<Value> optionalInput(size_t index) const;
  /// All that are there.
  Values inputs() const;

  /// Fails unless the inputs from `first` on have one element type.
  Status requireSameTypes(size_t first = 0) const;

  // The elements of an input that must be there and be known at compile time, or an error that
  // says which of the model's inputs they depend on. Only sizes may depend on symbols.
  Result<Shape> sizes(size_t index) const;
  Result<Integers> integers(size_t index) const;
  Result<Numbers> numbers(size_t index) const;
  // Of an input with one element.
  Result<SizeExpr> size(size_t index) const;
  Result<int64_t> integer(size_t index) const;
  Result<double> number(size_t index) const;
  /// A list such as "axes", which newer operator sets moved from an attribute to an input.
  Result<std::optional<Integers>> integersOr(size_t index, std::string_view attribute) const;

  /// T is int64_t, double, std::string, a vector of one of them, Tensor or `const Graph *`. An
  /// attribute of another type counts as absent, and fails the node afterwards.
  template <typename T>
  std::optional<T> find(std::string_view name) const;
  template <typename T>
  Result<T> required(std::string_view name) const {
    if (std::optional<T> value = find<T>(name))
      return std::move(*value);
    return fail(ErrorKind::Input, "{} needs the attribute '{}'", type(), name);
  }
  int64_t attribute(std::string_view name, int otherwise) const {
    return find<int64_t>(name).value_or(otherwise);
  }
  double attribute(std::string_view name, double otherwise) const {
    return find<double>(name).value_or(otherwise);
  }
  std::string attribute(std::string_view name, const char *otherwise) const {
    return find<std::string>(name).value_or(otherwise);
  }
  bool flag(std::string_view name, bool otherwise = false) const {
    return attribute(name, static_cast<int>(otherwise)) != 0;
  }

  /// `axis` of `rank` dimensions, counted from the front.
  Result<int64_t> axis(int64_t axis, int64_t rank) const;
  /// Imports a graph of an attribute here, as a branch or one trip of a loop.
  Result<Tensors> run(const Graph &graph, const Tensors &arguments) const;

  /// With those that are left out in the middle.
  size_t outputCount() const;
  /// Whether the output has a name. If it has and is not given, the node is refused.
  bool wants(size_t index) const;
  /// Gives the next output. An absent tensor skips one.
  Status give(Tensor output);
  Status give(Result<Tensor> output);
  Status give(Result<Value> output);
  Status give(Value output) { return give(Result<Value>(output)); }
  /// What was given, or the fault that find() met.
  Result<Tensors> outputs() const;

private:
  Status requireKnown(size_t index) const;
  Failure symbolic(size_t index) const;
  template <typename T>
  Result<T> only(size_t index, Result<std::vector<T>> elements) const;

  Scope &scope;
  const NodeDefinition &definition;
  Tensors given;
  Tensors results;
  mutable Status attributeFault;
};

struct Operator {
  /// With its domain in front, unless that is ONNX's own: "Conv", "ai.onnx.ml.Binarizer".
  std::string_view name;
  std::function<Status(Node &)> import;
  /// This many first inputs must be there.
  size_t requiredInputs = 1;
  /// In operator sets before this one it meant something else, and is refused.
  int64_t since = 1;
  /// Otherwise an input that is a sequence is refused.
  bool takesSequences = false;
};

using Operators = std::vector<Operator>;

/// Null if there is none.
const Operator *findOperator(std::string_view name);

} // namespace tw::frontend::onnx
