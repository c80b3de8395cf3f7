// Keeps the index arithmetic of a kernel linear in its axes, as far as it is.
//
// `arange(n)[None, :] <= arange(m)[:, None] + 3` would compare two tiles of i64. Here it becomes
// `kernel.within <1, -1, 3>`, which takes one narrow comparison, and from which the tiler can see
// which tiles are masked whole. Likewise a gather's linear indices become strides.
#pragma once

#include "graph/fusion/Indices.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tw::graph {

class IndexFormulas {
public:
  IndexFormulas(mlir::ImplicitLocOpBuilder &builder, const Shape &axisSizes)
      : builder(builder), axisSizes(axisSizes) {}

  SizesAttr at(const SizeExpr &index) const;
  /// The index as an i64 value.
  mlir::Value valueOf(const SizeExpr &index);
  std::optional<SizeExpr> indexOf(mlir::Value value) const;

  /// The condition that 0 <= index < size; null if that always holds.
  mlir::Value rangeCheck(const SizeExpr &index, const SizeExpr &size);

  /// The result of a scalar op of the graph on `operands`, if it is index arithmetic. Else null.
  mlir::Value fold(mlir::Operation *op, mlir::ValueRange operands);

private:
  bool isAlwaysWithin(const SizeExpr &index, const SizeExpr &size) const;
  mlir::Value narrowValueOf(const SizeExpr &index);
  mlir::Value foldComparison(mlir::Operation *op, const SizeExpr &difference);

  mlir::ImplicitLocOpBuilder &builder;
  const Shape &axisSizes;
  llvm::DenseMap<mlir::Value, SizeExpr> indices;
};

} // namespace tw::graph
