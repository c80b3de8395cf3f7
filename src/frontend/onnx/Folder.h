// The builder's operators that exporters compute shapes with. On small known tensors they are
// computed now, and their results stay known:
//
//   Shape(x)                  [batch, length, 768]
//   Gather(., [0, 1])         [batch, length]
//   Concat(., [12, -1])       [batch, length, 12, -1]
//   Reshape(x, .)             the only op that the graph gets
//
// Anything else goes to the builder, which also reports the faults.
#pragma once

#include "frontend/onnx/Tensor.h"

namespace tw::frontend::onnx {

class Folder {
public:
  explicit Folder(graph::Builder &builder) : builder(builder) {}

  /// Whether it is known, and small enough to compute with.
  static bool canFold(const Tensor &x);

  /// As the builder's, for operands of one type after the condition of "where". But "divide"
  /// of integers rounds toward zero, and gives integers.
  Result<Tensor> elementwise(std::string_view name, const Tensors &operands);
  Result<Tensor> astype(const Tensor &x, ElementType type);
  Result<Tensor> arange(const SizeExpr &start, const SizeExpr &stop, int64_t step,
                        ElementType type);

  Result<Tensor> reshape(const Tensor &x, const Shape &shape);
  /// The sizes of `x` stay where `shape` has a 1, or is shorter.
  Result<Tensor> expand(const Tensor &x, const Shape &shape);
  Result<Tensor> permute(const Tensor &x, const Integers &axes);
  // Their axes are in range, and count from the front.
  Result<Tensor> sliceExactly(const Tensor &x, int64_t axis, const SizeExpr &start,
                              const SizeExpr &count, int64_t step);
  Result<Tensor> take(const Tensor &x, const Tensor &indices, int64_t axis);
  Result<Tensor> concat(const Tensors &parts, int64_t axis);

private:
  Values valuesOf(std::string_view name, const Tensors &operands);

  graph::Builder &builder;
};

} // namespace tw::frontend::onnx
