// The operators that pass tensors on.
#include "frontend/onnx/Tables.h"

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

/// Only the branch that is taken is imported.
Status branch(Node &node) {
  TW_TRY(const int64_t condition, node.integer(0));
  TW_TRY(const Graph *taken,
         node.required<const Graph *>(condition != 0 ? "then_branch" : "else_branch"));
  TW_TRY(const Tensors outputs, node.run(*taken, {}));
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
