// Writes the ops of a graph in the form that graph/GraphDialect.h describes.
#pragma once

#include "graph/GraphDialect.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"

namespace tw::frontend {

/// Integers are signless in MLIR, and users see them as signed.
Result<ElementType> elementTypeOf(mlir::Type type);
Failure unsupported(mlir::Operation *op);

mlir::Value emitFill(mlir::ImplicitLocOpBuilder &builder, mlir::Value scalar, const Shape &shape);
mlir::Value emitReshape(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                        const Shape &shape);
/// Converts each element to another float type.
mlir::Value emitFloatCast(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type type);

/// Whether it is an arith or math op that computes one element from one element of each operand.
bool isArithmetic(mlir::Operation *op);
/// The scalar form of an arithmetic op, without its fast-math and overflow flags.
Result<mlir::Value> emitScalarOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                                 mlir::ValueRange operands);

/// One linalg.generic, whose inputs are added as its body asks for them.
///
///   GenericWriter writer(builder);
///   Value element = writer.read(x, identity);
///   Value result = writer.map(arith::NegFOp::create(writer.body, element), shape, identity);
class GenericWriter {
public:
  explicit GenericWriter(mlir::ImplicitLocOpBuilder &builder);

  /// The element of a tensor at `indexing`. A scalar is captured as it is.
  mlir::Value read(mlir::Value value, mlir::AffineMap indexing);
  /// Whether some input gives this loop its size.
  bool hasSizeOf(unsigned loop) const;

  /// Finishes an op with only parallel loops.
  mlir::Value map(mlir::Value element, const Shape &shape, mlir::AffineMap indexing);
  /// Finishes an op that combines `term` into `init`, over the loops that `indexing` leaves out.
  mlir::Value reduce(mlir::OperationName combiner, mlir::Value term, mlir::Value init,
                     mlir::AffineMap indexing);

  mlir::ImplicitLocOpBuilder body;

private:
  mlir::Value finish(mlir::Value yielded, mlir::Value init, mlir::AffineMap indexing);

  mlir::ImplicitLocOpBuilder &builder;
  mlir::Region region;
  llvm::SmallVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::AffineMap> maps;
};

} // namespace tw::frontend
