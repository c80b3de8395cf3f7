// Evaluates scalar ops, a row of elements at a time.
#pragma once

#include "reference/ScalarOps.h"
#include "reference/Tensor.h"
#include "support/Error.h"

#include "llvm/ADT/DenseMap.h"

namespace tw::reference {

/// The values of a function's scalars, which bodies may capture.
using Scalars = llvm::DenseMap<mlir::Value, Cell>;
using Tensors = llvm::DenseMap<mlir::Value, Tensor>;

std::vector<int64_t> shapeAt(mlir::Value value, std::span<const int64_t> symbols);

/// A located error if the reference does not know the op.
Result<RowOp> rowOpFor(mlir::OpResult result);
Failure cannotEvaluate(mlir::Operation *op);

/// The ops of a block that lead to one value.
class Body {
public:
  static Result<Body> leadingTo(mlir::Value result, mlir::Block &block, const Scalars &scalars,
                                const Tensors &tensors);

  /// The block arguments and the linalg.index results that it depends on.
  const std::vector<mlir::Value> &inputs() const { return inputValues; }
  /// The row to fill for one of them.
  Cell *row(mlir::Value value) { return rows[value].data(); }
  /// Gives the row of the result.
  const Cell *run(int count);

private:
  struct Step {
    RowOp op;
    llvm::SmallVector<const Cell *, 3> operands;
    Cell *result;
  };

  llvm::DenseMap<mlir::Value, std::vector<Cell>> rows;
  std::vector<mlir::Value> inputValues;
  std::vector<Step> steps;
  mlir::Value result;
};

} // namespace tw::reference
