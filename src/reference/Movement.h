// The ops that move elements without computing: graph.reshape, graph.slice and graph.concat.
#pragma once

#include "reference/Body.h"

namespace tw::reference {

class Movement {
public:
  /// Nothing for any other op.
  static std::optional<Movement> of(mlir::Operation *op, std::span<const int64_t> symbols);

  /// The part of each operand that `part` of the result comes from.
  std::vector<Grid> needsOf(const Grid &part) const;
  /// The cells of `part` of the result, in row-major order.
  std::vector<Cell> evaluate(const Grid &part, const Tensors &tensors) const;

private:
  /// Along each dimension, index i of the result is index start + step * i of the operand, where
  /// that is in range. A reshape's operand has only a shape.
  struct Source {
    std::vector<int64_t> shape;
    std::vector<int64_t> starts;
    std::vector<int64_t> steps;

    bool locate(std::span<const int64_t> index, std::span<int64_t> found) const;
  };

  mlir::Operation *op = nullptr;
  std::vector<Source> sources;
};

} // namespace tw::reference
