// Evaluates a program for one call: backwards, to find which part of each tensor is needed, and
// then forwards.
#pragma once

#include "reference/LoopNest.h"

namespace tw::reference {

class Evaluator {
public:
  /// Checks the arrays against the program's signature.
  static Result<Evaluator> bind(const graph::Program &program, std::span<const ArrayView> arguments,
                                std::span<const ArrayView> results);

  /// What it takes to evaluate a part of each result, or any amount above `limit` if that is more.
  double work(std::span<const Grid> parts, double limit = kInfinity) const;
  /// The cells of a part of each result, in row-major order.
  Result<std::vector<std::vector<Cell>>> evaluate(std::span<const Grid> parts,
                                                  const CheckOptions &options) const;

private:
  struct Plan {
    llvm::DenseMap<mlir::Value, Grid> needs;
    /// For each tensor, the op after which it can be dropped.
    llvm::DenseMap<mlir::Value, mlir::Operation *> lastUsers;
    double work = 0;
  };

  Plan plan(std::span<const Grid> parts, double limit) const;
  Status evaluateScalars(mlir::Operation *op, Scalars &scalars) const;
  Result<Tensor> evaluateTensor(mlir::Operation *op, const Grid &part, const Tensors &tensors,
                                const Scalars &scalars, const CheckOptions &options) const;

  mlir::Block *body = nullptr;
  std::span<const ArrayView> arguments;
  std::vector<int64_t> symbols;
  llvm::DenseMap<mlir::Operation *, LoopNest> loopNests;
};

} // namespace tw::reference
