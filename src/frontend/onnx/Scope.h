// Imports the nodes of a graph, in order. A subgraph and each call of a function get a scope of
// their own, so both are inlined.
#pragma once

#include "frontend/onnx/Model.h"

#include <unordered_map>

namespace tw::frontend::onnx {

/// What all scopes of a model share.
struct Session {
  const Model &model;
  graph::Builder &builder;
  int nodeCount = 0;
};

class Scope {
public:
  explicit Scope(Session &session) : session(session) {}

  /// The outputs of `graph`. Errors have the place of their node. A scope runs one graph.
  Result<Tensors> run(const Graph &graph, const Tensors &arguments);
  /// Of an attribute of the node that is being imported. It sees this scope's tensors.
  Result<Tensors> runSubgraph(const Graph &graph, const Tensors &arguments);
  /// Null if the node lacks it, or if it refers to one that the function's caller has left out.
  const Attribute *attributeOf(const NodeDefinition &node, std::string_view name) const;

  Session &session;

private:
  Result<Tensor> find(const std::string &name) const;
  Status define(const std::string &name, const Tensor &tensor);
  Status import(const NodeDefinition &node);
  Result<Tensors> apply(const NodeDefinition &node, Tensors inputs);
  Result<Tensors> call(const Function &function, const NodeDefinition &node, Tensors inputs);

  const Scope *parent = nullptr;
  int depth = 0;
  /// Of the function that this scope is in: the names of its callers, and its attributes.
  std::string prefix;
  const Attributes *attributes = nullptr;
  SourceLocation place; // of the node that is being imported
  std::unordered_map<std::string, Result<Tensor>> tensors;
};

} // namespace tw::frontend::onnx
