#include "frontend/onnx/Scope.h"

#include "frontend/onnx/Operator.h"
#include "support/Limits.h"
#include "support/Places.h"

#include <algorithm>

namespace tw::frontend::onnx {
namespace {

constexpr int kDeepestNesting = 64;
/// After inlining. A few functions that call each other twice would make billions.
constexpr int kMostNodes = 200'000;
/// Each node in a function has the names of all its callers before its own.
constexpr size_t kLongestPrefix = 1024;

Failure tooDeep() {
  return fail(ErrorKind::Input, "functions and subgraphs are nested more than {} deep",
              kDeepestNesting)
      .note("a function cannot call itself");
}

Failure tooManyNodes() {
  return fail(ErrorKind::Unsupported,
              "with its functions and loops written out, the model has more than {} nodes",
              kMostNodes);
}

/// Finds a model whose functions would explode before any of them is written out.
class NodeCounter {
public:
  explicit NodeCounter(const Model &model) : model(model) {}

  Result<int> count(const Graph &graph, int depth) {
    if (const auto known = counts.find(&graph); known != counts.end())
      return known->second;
    if (depth > kDeepestNesting)
      return tooDeep();
    int total = 0;
    for (const NodeDefinition &node : graph.nodes) {
      TW_TRY(const int inside, countInside(node, depth + 1));
      total += 1 + inside;
      if (total > kMostNodes)
        return tooManyNodes();
    }
    return counts[&graph] = total;
  }

private:
  /// Of a function's body, or of the larger branch.
  Result<int> countInside(const NodeDefinition &node, int depth) {
    if (const auto called = model.functions.find(node.type); called != model.functions.end())
      return count(called->second.body, depth);
    int most = 0;
    for (const auto &[name, attribute] : node.attributes)
      if (const auto *subgraph = std::get_if<const Graph *>(&attribute.value)) {
        TW_TRY(const int nodes, count(**subgraph, depth));
        most = std::max(most, nodes);
      }
    return most;
  }

  const Model &model;
  std::unordered_map<const Graph *, int> counts;
};

Status checkInputs(const Operator &op, const NodeDefinition &node, const Tensors &inputs) {
  if (node.opset < op.since)
    return fail(ErrorKind::Unsupported, "{} is supported from operator set {} on, not in {}",
                op.name, op.since, node.opset);
  for (size_t index = 0; index < op.requiredInputs; ++index)
    if (index >= inputs.size() || !inputs[index])
      return fail(ErrorKind::Input, "{} needs {} input(s)", op.name, op.requiredInputs);
  for (size_t index = 0; index < inputs.size(); ++index)
    if (inputs[index] && inputs[index].items() != nullptr && !op.takesSequences)
      return fail(ErrorKind::Type, "'{}' is a sequence, and {} takes tensors", node.inputs[index],
                  op.name);
  return {};
}

} // namespace

Result<Tensors> Scope::run(const Graph &graph, const Tensors &arguments) {
  if (depth == 0)
    TW_CHECK(NodeCounter(session.model).count(graph, 0));
  if (depth > kDeepestNesting)
    return tooDeep();
  // A loop's trips take time even if its body has no nodes.
  if (graph.nodes.empty() && ++session.nodeCount > kMostNodes)
    return tooManyNodes();
  if (arguments.size() != graph.inputs.size())
    return fail(ErrorKind::Input, "the graph takes {} input(s), but gets {}", graph.inputs.size(),
                arguments.size());
  tensors.insert(graph.initializers.begin(), graph.initializers.end());
  for (size_t index = 0; index < arguments.size(); ++index)
    TW_CHECK(define(graph.inputs[index].name, arguments[index]));
  for (const NodeDefinition &node : graph.nodes) {
    place = placeOfNode(prefix + node.name, node.type, ++session.nodeCount);
    session.builder.setLocation(place);
    if (Status imported = import(node); !imported)
      return Failure(std::move(imported.error())).at(place);
  }
  Tensors outputs;
  for (const Declaration &output : graph.outputs) {
    TW_TRY(outputs.emplace_back(), find(output.name));
    if (!outputs.back())
      return fail(ErrorKind::Input, "the output '{}' is an input that was left out", output.name);
  }
  return outputs;
}

Result<Tensors> Scope::runSubgraph(const Graph &graph, const Tensors &arguments) {
  Scope inner(session);
  inner.parent = this;
  inner.depth = depth + 1;
  inner.prefix = prefix;
  inner.attributes = attributes;
  Result<Tensors> outputs = inner.run(graph, arguments);
  session.builder.setLocation(place);
  return outputs;
}

const Attribute *Scope::attributeOf(const NodeDefinition &node, std::string_view name) const {
  const auto lookUp = [](const Attributes *all, std::string_view key) -> const Attribute * {
    return all != nullptr && all->contains(key) ? &all->find(key)->second : nullptr;
  };
  const Attribute *own = lookUp(&node.attributes, name);
  return own == nullptr || own->reference.empty() ? own : lookUp(attributes, own->reference);
}

Result<Tensor> Scope::find(const std::string &name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end() && parent != nullptr)
    return parent->find(name);
  if (found == tensors.end())
    return fail(ErrorKind::Input, "nothing gives '{}' a value before it is used", name);
  if (found->second)
    return found->second->resolvedIn(session.builder);
  Error error = found->second.error();
  error.message = fmt::format("cannot use the initializer '{}': {}", name, error.message);
  return Failure(std::move(error));
}

Status Scope::define(const std::string &name, const Tensor &tensor) {
  if (tensor && tensor.shape().size() > kHighestRank)
    return fail(ErrorKind::Unsupported, "'{}' has more than {} dimensions", name, kHighestRank);
  if (tensor && !std::ranges::all_of(tensor.shape(), isManageable))
    return fail(ErrorKind::Unsupported, "the sizes of '{}' are too intricate a formula", name)
        .note("fix the symbolic sizes with --dim, or dims=");
  if (!tensors.try_emplace(name, tensor).second)
    return fail(ErrorKind::Input, "'{}' is given a value twice", name);
  return {};
}

Status Scope::import(const NodeDefinition &node) {
  if (session.nodeCount > kMostNodes)
    return tooManyNodes();
  Tensors inputs;
  for (const std::string &name : node.inputs) {
    TW_TRY(inputs.emplace_back(), name.empty() ? Result<Tensor>() : find(name));
  }
  TW_TRY(const Tensors outputs, apply(node, std::move(inputs)));
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const std::string &name = node.outputs[index];
    if (name.empty())
      continue;
    if (index >= outputs.size() || !outputs[index])
      return fail(ErrorKind::Unsupported, "{} gives no output number {}, '{}'", node.type,
                  index + 1, name);
    TW_CHECK(define(name, outputs[index]));
  }
  return {};
}

Result<Tensors> Scope::apply(const NodeDefinition &node, Tensors inputs) {
  const auto &functions = session.model.functions;
  if (const auto function = functions.find(node.type); function != functions.end())
    return call(function->second, node, std::move(inputs));
  const Operator &op = *findOperator(node.type); // The model was checked for missing ones.
  TW_CHECK(checkInputs(op, node, inputs));
  Node applied(*this, node, std::move(inputs));
  Status status = op.import(applied);
  TW_TRY(Tensors outputs, applied.outputs()); // A bad attribute is the likelier cause.
  TW_CHECK(std::move(status));
  return outputs;
}

Result<Tensors> Scope::call(const Function &function, const NodeDefinition &node, Tensors inputs) {
  Attributes bound = function.defaults;
  for (const auto &[name, written] : node.attributes)
    if (const Attribute *attribute = attributeOf(node, name))
      bound.insert_or_assign(name, *attribute);
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  Scope inner(session);
  inner.depth = depth + 1;
  inner.prefix =
      prefix.size() + node.name.size() < kLongestPrefix ? prefix + node.name + "/" : prefix;
  inner.attributes = &bound;
  return inner.run(function.body, inputs);
}

} // namespace tw::frontend::onnx
