#include "frontend/onnx/Import.h"

#include "frontend/onnx/Operator.h"
#include "frontend/onnx/Scope.h"
#include "support/Places.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/ranges.h>
#include <malloc.h>

#include <set>

namespace tw::frontend::onnx {
namespace {

constexpr std::string_view kFunctionName = "model";

/// Looks into subgraphs, and into the functions that are called.
Status checkOperators(const Model &model) {
  std::map<std::string, std::vector<std::string>> missing;
  llvm::SetVector<const Graph *> graphs;
  graphs.insert(&model.graph);
  const auto addSubgraphs = [&](const Attributes &attributes) {
    for (const auto &[name, attribute] : attributes)
      if (const auto *subgraph = std::get_if<const Graph *>(&attribute.value))
        graphs.insert(*subgraph);
  };
  for (size_t next = 0; next < graphs.size(); ++next)
    for (const NodeDefinition &node : graphs[next]->nodes) {
      addSubgraphs(node.attributes);
      if (const auto called = model.functions.find(node.type); called != model.functions.end()) {
        graphs.insert(&called->second.body);
        addSubgraphs(called->second.defaults);
      } else if (findOperator(node.type) == nullptr) {
        missing[node.type].push_back(node.name);
      }
    }
  if (missing.empty())
    return {};
  Error error{ErrorKind::Unsupported,
              fmt::format("the model needs operators that are not supported: {}",
                          fmt::join(llvm::make_first_range(missing), ", "))};
  for (const auto &[type, nodes] : missing)
    error.notes.push_back(fmt::format("{} is used by '{}'", type, fmt::join(nodes, "', '")));
  return Failure(std::move(error));
}

/// Gives the dimensions of a model's inputs their sizes.
class Dimensions {
public:
  Dimensions(graph::Builder &builder, const Graph &graph) : builder(builder) {
    for (const Declaration &input : graph.inputs)
      for (const auto &dimension : input.shape.value_or(std::vector<Declaration::Dimension>()))
        if (const auto *name = std::get_if<std::string>(&dimension))
          names.insert(*name);
    for (const char *placeholder : {"", "?", "-1", "None"})
      names.erase(placeholder);
  }

  Shape shapeOf(const Declaration &input) {
    Shape shape;
    for (const Declaration::Dimension &dimension : *input.shape) {
      const auto *name = std::get_if<std::string>(&dimension);
      if (name == nullptr)
        shape.emplace_back(std::get<int64_t>(dimension));
      else if (names.contains(*name))
        shape.push_back(named(*name));
      else
        shape.push_back(unnamed(fmt::format("{}_{}", input.name, shape.size())));
    }
    return shape;
  }

private:
  /// ONNX gives a name no meaning, and a mask of "past_sequence_length + 1" is in fact as long as
  /// the past and the input together. So only a sum of other dimensions is taken at its word. Any
  /// other name is a size of its own, which the nodes tie to the others where they must agree.
  SizeExpr named(const std::string &name) {
    const auto terms = llvm::map_to_vector(llvm::split(name, '+'),
                                           [](llvm::StringRef term) { return term.trim().str(); });
    if (terms.size() == 1 ||
        !llvm::all_of(terms, [&](const std::string &term) { return names.contains(term); }))
      return builder.symbol(name);
    SizeExpr sum;
    for (const std::string &term : terms)
      sum = sum + builder.symbol(term);
    return sum;
  }

  SizeExpr unnamed(std::string name) {
    while (names.contains(name))
      name += "_";
    return builder.symbol(name);
  }

  graph::Builder &builder;
  std::set<std::string> names;
};

Failure about(std::string_view role, const std::string &name, Error error) {
  error.message = fmt::format("the {} '{}': {}", role, name, error.message);
  return Failure(std::move(error));
}

Result<Value> addInput(graph::Builder &builder, Dimensions &dimensions, const Declaration &input) {
  TW_TRY(const ElementType type, input.type);
  if (!input.shape)
    return fail(ErrorKind::Unsupported, "the model does not say how many dimensions it has");
  if (input.shape->size() > kHighestRank)
    return fail(ErrorKind::Unsupported, "it has more than {} dimensions", kHighestRank);
  return builder.argument({.name = input.name, .type = type, .shape = dimensions.shapeOf(input)});
}

Status addOutput(graph::Builder &builder, const Declaration &output, const Tensor &tensor) {
  if (tensor.items() != nullptr)
    return fail(ErrorKind::Unsupported, "it is a sequence, and a model can give only tensors");
  if (output.type && *output.type != tensor.type())
    return fail(ErrorKind::Type, "it is declared as {}, but computed as {}", nameOf(*output.type),
                nameOf(tensor.type()));
  return builder.result(tensor.valueIn(builder), {.name = output.name});
}

Result<graph::Program> translate(const Model &model, const LoadOptions &options) {
  TW_CHECK(checkOperators(model));
  if (model.graph.outputs.empty())
    return fail(ErrorKind::Input, "the model has no outputs");
  graph::Builder builder{std::string(kFunctionName)};
  Dimensions dimensions(builder, model.graph);
  Tensors arguments;
  for (const Declaration &input : model.graph.inputs) {
    const Result<Value> argument = addInput(builder, dimensions, input);
    if (!argument)
      return about("input", input.name, argument.error());
    arguments.emplace_back(*argument);
  }
  for (const auto &[name, size] : options.dims)
    if (llvm::is_contained(builder.symbolNames(), name))
      TW_CHECK(builder.require({Guard::Kind::Equal, builder.symbol(name), size}));

  Session session{model, builder};
  TW_TRY(const Tensors results, Scope(session).run(model.graph, arguments));
  builder.setLocation({});
  for (auto [output, tensor] : llvm::zip_equal(model.graph.outputs, results))
    if (const Status added = addOutput(builder, output, tensor); !added)
      return about("output", output.name, added.error());
  return std::move(builder).finish();
}

Result<graph::Program> load(const Source &source, const LoadOptions &options) {
  if (options.toyType)
    return fail(ErrorKind::Input, "the type of Toy's numbers is set, but this is not Toy");
  if (!options.entry.empty() && options.entry != kFunctionName)
    return fail(ErrorKind::Input, "there is no function '{}'", options.entry)
        .note("an ONNX file has one, which is called '{}'", kFunctionName);
  TW_TRY(const Model model, source.path ? readModelFile(*source.path) : readModel(source.text));
  return translate(model, options);
}

} // namespace

Result<graph::Program> importModel(const Source &source, const LoadOptions &options) {
  Result<graph::Program> program = load(source, options);
  malloc_trim(0); // The weights have moved to a disk, but the heap may hold on to their memory.
  return std::move(program).map_error([&](Error error) {
    if (isNode(error.location))
      error.message = fmt::format("{}: {}", formatPlace(error.location), error.message);
    error.location = {.file = source.name};
    return error;
  });
}

} // namespace tw::frontend::onnx
