// The operators that pass tensors on.
#include "frontend/onnx/Folder.h"
#include "frontend/onnx/Tables.h"

#include <algorithm>

namespace tw::frontend::onnx {
namespace {

Status identity(Node &node) { return node.give(node.tensor(0)); }

Status dropout(Node &node) {
  TW_TRY(const int64_t isTraining, node.has(2) ? node.integer(2) : 0);
  if (isTraining != 0) {
    TW_TRY(const double ratio, node.has(1) ? node.number(1) : 0.5);
    if (ratio != 0)
      return fail(ErrorKind::Unsupported, "Dropout in training mode needs random numbers")
          .note("export the model for inference");
  }
  TW_CHECK(identity(node));
  if (!node.wants(1))
    return {};
  const ElementType ofMask = node.opset < 10 ? node.tensor(0).type() : ElementType::Bool;
  return node.give(node.builder.full(node.shape(0), node.builder.literalBool(true), ofMask));
}

Result<Tensors> runBranch(const Node &node, bool condition) {
  TW_TRY(const Graph *body,
         node.required<const Graph *>(condition ? "then_branch" : "else_branch"));
  return node.run(*body, {});
}

bool areAlike(const Tensor &a, const Tensor &b) {
  return a.items() == nullptr && b.items() == nullptr && a.type() == b.type() &&
         a.shape() == b.shape();
}

/// For a condition that is data: both branches are computed, and it chooses among their outputs.
/// Nothing if those differ in their shapes.
std::optional<Tensors> chooseAtEachCall(const Node &node) {
  Folder folder(node.builder);
  const Result<Tensor> condition = folder.reshape(node.tensor(0), {});
  const Result<Tensors> ifTrue = runBranch(node, true);
  const Result<Tensors> ifFalse = runBranch(node, false);
  if (!condition || !ifTrue || !ifFalse || !std::ranges::equal(*ifTrue, *ifFalse, areAlike))
    return std::nullopt;
  Tensors chosen;
  for (size_t index = 0; index < ifTrue->size(); ++index) {
    const Result<Tensor> output =
        folder.elementwise("where", {*condition, (*ifTrue)[index], (*ifFalse)[index]});
    if (!output)
      return std::nullopt;
    chosen.push_back(*output);
  }
  return chosen;
}

Result<Tensors> outputsOfIf(const Node &node) {
  if (node.tensor(0).type() != ElementType::Bool)
    return fail(ErrorKind::Type, "the condition must be bool, not {}",
                nameOf(node.tensor(0).type()));
  if (!node.tensor(0).isKnown())
    if (std::optional<Tensors> chosen = chooseAtEachCall(node))
      return std::move(*chosen);
  TW_TRY(const int64_t condition, node.integer(0));
  return runBranch(node, condition != 0);
}

Status branch(Node &node) {
  TW_TRY(const Tensors outputs, outputsOfIf(node));
  for (const Tensor &output : outputs)
    TW_CHECK(node.give(output));
  return {};
}

} // namespace

Operators controlOperators() {
  return {
      {.name = "Identity", .import = identity, .takesSequences = true},
      {"Dropout", dropout},
      {"If", branch},
  };
}

} // namespace tw::frontend::onnx
