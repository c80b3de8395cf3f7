#include "frontend/onnx/Operator.h"
#include "frontend/onnx/Scope.h"
#include "graph/builder/Emitter.h"

#include <set>

namespace tw::frontend::onnx {
namespace {

/// The arguments of the function whose elements `value` is computed from.
std::set<unsigned> argumentsBehind(Value value) {
  std::set<unsigned> arguments;
  const mlir::Block *body = mlir::Value(value->ir).getParentBlock();
  llvm::SetVector<mlir::Value> seen;
  seen.insert(value->ir);
  for (size_t next = 0; next < seen.size(); ++next) {
    mlir::Value each = seen[next];
    if (mlir::Operation *source = each.getDefiningOp())
      source->walk([&](mlir::Operation *op) { seen.insert_range(op->getOperands()); });
    else if (each.getParentBlock() == body)
      arguments.insert(cast<mlir::BlockArgument>(each).getArgNumber());
  }
  return arguments;
}

} // namespace

Node::Node(Scope &scope, const NodeDefinition &definition, Tensors inputs)
    : builder(scope.session.builder), opset(definition.opset), scope(scope), definition(definition),
      given(std::move(inputs)) {}

const std::string &Node::type() const { return definition.type; }

Shape Node::shape(size_t index) const {
  Shape shape = given[index].shape();
  for (SizeExpr &size : shape)
    size = builder.resolve(size);
  return shape;
}

std::optional<Value> Node::optionalInput(size_t index) const {
  return has(index) ? std::optional(input(index)) : std::nullopt;
}

Values Node::inputs() const {
  Values values;
  for (size_t index = 0; index < given.size(); ++index)
    if (has(index))
      values.push_back(input(index));
  return values;
}

Status Node::requireSameTypes(size_t first) const {
  for (size_t index = first + 1; index < given.size(); ++index)
    if (has(index) && given[index].type() != given[first].type())
      return fail(ErrorKind::Type, "'{}' is {} and '{}' is {}, but they must have one type",
                  definition.inputs[first], nameOf(given[first].type()), definition.inputs[index],
                  nameOf(given[index].type()));
  return {};
}

Status Node::requireKnown(size_t index) const {
  if (!has(index) || given[index].items() != nullptr)
    return fail(ErrorKind::Input, "{} needs a tensor as its input number {}", type(), index + 1);
  if (given[index].isKnown())
    return {};
  Error error{
      ErrorKind::Unsupported,
      fmt::format("the elements of '{}' must be known at compile time", definition.inputs[index])};
  for (const unsigned argument : argumentsBehind(input(index)))
    error.notes.push_back(fmt::format("it depends on the model's input '{}'",
                                      scope.session.model.graph.inputs[argument].name));
  if (error.notes.empty())
    error.notes.emplace_back(
        "it is computed by more than the shape arithmetic that is folded; fixing "
        "the symbolic sizes with --dim, or dims=, may help");
  return Failure(std::move(error));
}

Failure Node::symbolic(size_t index) const {
  return fail(ErrorKind::Unsupported, "'{}' must not depend on symbolic sizes, but is {}",
              definition.inputs[index], formatShape(*given[index].sizes(), builder.symbolNames()))
      .note("fix them with --dim, or dims=");
}

Result<Shape> Node::sizes(size_t index) const {
  TW_CHECK(requireKnown(index));
  if (std::optional<Shape> sizes = given[index].sizes())
    return std::move(*sizes);
  return fail(ErrorKind::Type, "'{}' must hold signed integers, not {}", definition.inputs[index],
              nameOf(given[index].type()));
}

Result<Integers> Node::integers(size_t index) const {
  TW_TRY(const Shape all, sizes(index));
  Integers integers;
  for (const SizeExpr &size : all) {
    if (!size.constant())
      return symbolic(index);
    integers.push_back(*size.constant());
  }
  return integers;
}

Result<Numbers> Node::numbers(size_t index) const {
  TW_CHECK(requireKnown(index));
  if (std::optional<Numbers> numbers = given[index].numbers())
    return std::move(*numbers);
  return symbolic(index);
}

template <typename T>
Result<T> Node::only(size_t index, Result<std::vector<T>> elements) const {
  TW_TRY(const std::vector<T> all, std::move(elements));
  if (all.size() != 1)
    return fail(ErrorKind::Shape, "'{}' must have one element, not {}", definition.inputs[index],
                all.size());
  return all.front();
}

Result<SizeExpr> Node::size(size_t index) const { return only(index, sizes(index)); }
Result<int64_t> Node::integer(size_t index) const { return only(index, integers(index)); }
Result<double> Node::number(size_t index) const { return only(index, numbers(index)); }

Result<std::optional<Integers>> Node::integersOr(size_t index, std::string_view attribute) const {
  if (!has(index))
    return find<Integers>(attribute);
  TW_TRY(Integers all, integers(index));
  return std::optional(std::move(all));
}

template <typename T>
std::optional<T> Node::find(std::string_view name) const {
  const Attribute *attribute = scope.attributeOf(definition, name);
  if (attribute == nullptr)
    return std::nullopt;
  if (const T *value = std::get_if<T>(&attribute->value))
    return *value;
  const Error *held = std::get_if<Error>(&attribute->value);
  Error error = held != nullptr ? *held : Error{ErrorKind::Type, "it has the wrong type"};
  error.message = fmt::format("cannot use the attribute '{}': {}", name, error.message);
  attributeFault = Failure(std::move(error));
  return std::nullopt;
}

template std::optional<int64_t> Node::find(std::string_view) const;
template std::optional<double> Node::find(std::string_view) const;
template std::optional<std::string> Node::find(std::string_view) const;
template std::optional<Integers> Node::find(std::string_view) const;
template std::optional<Numbers> Node::find(std::string_view) const;
template std::optional<std::vector<std::string>> Node::find(std::string_view) const;
template std::optional<Tensor> Node::find(std::string_view) const;
template std::optional<const Graph *> Node::find(std::string_view) const;

Result<int64_t> Node::axis(int64_t axis, int64_t rank) const {
  if (axis < -rank || axis >= rank)
    return fail(ErrorKind::Shape, "axis {} is out of range for {} dimension(s)", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Result<Tensors> Node::run(const Graph &graph, const Tensors &arguments) const {
  return scope.runSubgraph(graph, arguments);
}

size_t Node::outputCount() const { return definition.outputs.size(); }

bool Node::wants(size_t index) const {
  return index < outputCount() && !definition.outputs[index].empty();
}

Status Node::give(Tensor output) {
  results.push_back(std::move(output));
  return {};
}

Status Node::give(Result<Tensor> output) {
  TW_TRY(results.emplace_back(), std::move(output));
  return {};
}

Status Node::give(Result<Value> output) {
  TW_TRY(const Value value, std::move(output));
  TW_TRY(const Value array, builder.astype(value, value.type())); // if it is a weak scalar
  return give(Tensor(array));
}

Result<Tensors> Node::outputs() const {
  TW_CHECK(attributeFault);
  return results;
}

} // namespace tw::frontend::onnx
