// An ONNX file as plain data. Only the reader knows protobuf.
//
// What cannot be represented, such as a tensor of strings, is kept as an error in its place. So it
// fails a model only if it is used, and only after the check for missing operators.
#pragma once

#include "frontend/onnx/Tensor.h"

#include <filesystem>
#include <map>

namespace tw::frontend::onnx {

struct Graph;

struct Attribute {
  std::variant<Error, int64_t, double, std::string, Integers, Numbers, std::vector<std::string>,
               Tensor, const Graph *>
      value;
  /// In a function: the attribute of the call that gives the value.
  std::string reference;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeDefinition {
  /// That of its first output, if it has none.
  std::string name;
  /// As "Conv", "com.microsoft.Gelu", or "local.Block:overload".
  std::string type;
  /// The version of its domain.
  int64_t opset = 0;
  /// One that is left out has an empty name.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// An input or an output of a graph.
struct Declaration {
  /// A number, or a name that may be empty.
  using Dimension = std::variant<int64_t, std::string>;

  std::string name;
  Result<ElementType> type;
  std::optional<std::vector<Dimension>> shape;
};

struct Graph {
  /// Without those that have an initializer.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, Result<Tensor>> initializers;
  std::vector<NodeDefinition> nodes;
};

struct Function {
  Graph body;
  Attributes defaults;
};

struct Model {
  Graph graph;
  /// By the type of the nodes that call them.
  std::map<std::string, Function> functions;
  /// Those of attributes.
  std::vector<std::unique_ptr<Graph>> subgraphs;
};

/// It has no folder, and so can have no external weights.
Result<Model> readModel(std::string_view bytes);
Result<Model> readModelFile(const std::filesystem::path &path);

} // namespace tw::frontend::onnx
