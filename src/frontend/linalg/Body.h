// The scalar body of a structured op, a tensor.pad or a tensor.generate. Parts of it are copied
// into the bodies of the graph's ops.
//
// A tensor.extract or memref.load in it is a gather. As everywhere, a negative index counts from
// the end, and one that is out of range fails the call. Neither costs anything for an index that is
// plainly in range, such as `n - 1 - i` or `i / 2`.
#pragma once

#include "frontend/linalg/GraphOps.h"
#include "frontend/linalg/Importing.h"
#include "frontend/linalg/Spans.h"

namespace tw::frontend {

class Body {
public:
  /// What an argument of the block is an element of. A reduced output has no contents.
  struct Operand {
    mlir::Value contents;
    mlir::AffineMap map;
  };

  /// With no operands, the block's arguments are the loops' indices.
  Body(Importing importing, mlir::Block &block, Shape loopSizes,
       llvm::SmallVector<Operand> operands = {});

  /// Refuses ops that are not supported, and emits the checks of the gathers.
  Status check();
  /// Copies the part of the body that `roots` depend on, and gives their copies. An index
  /// becomes an i64.
  Result<llvm::SmallVector<mlir::Value>> copy(mlir::ValueRange roots, GenericWriter &writer);

  const Shape &loopSizes() const { return loops; }
  Failure unsupportedReduction() const;

private:
  Result<llvm::SmallVector<mlir::Value>> copyAsIs(mlir::ValueRange roots, GenericWriter &writer);
  Status checkGather(mlir::Operation *gather);
  Span spanOf(mlir::Value value) const;
  mlir::Value countedFromStart(mlir::Value index, mlir::Value copy, const SizeExpr &size,
                               GenericWriter &writer) const;
  Result<mlir::Value> copyOp(mlir::Operation *op, mlir::ValueRange arguments,
                             GenericWriter &writer);
  mlir::Value copyGather(mlir::Operation *gather, mlir::ValueRange indices, GenericWriter &writer);

  Importing importing;
  mlir::Block &block;
  Shape loops;
  llvm::SmallVector<Operand> operands;
  mlir::AffineMap scalarMap;
  llvm::DenseMap<mlir::Value, Span> spans;
};

} // namespace tw::frontend
