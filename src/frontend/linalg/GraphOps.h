// Writes the ops of a graph in the form that graph/GraphDialect.h describes.
#pragma once

#include "graph/KernelDialect.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"

namespace tw::frontend {

/// Integers are signless in MLIR, and users see them as signed.
Result<ElementType> elementTypeOf(mlir::Type type);
/// The graph has no tensors of index: they hold i64.
mlir::Type storedTypeOf(mlir::Type elementType);
/// Between a scalar index and its i64. Any other scalar has `type` already.
mlir::Value emitIndexCast(mlir::ImplicitLocOpBuilder &builder, mlir::Value scalar, mlir::Type type);
Failure unsupported(mlir::Operation *op);

/// `scalar` may be a tensor of rank 0.
mlir::Value emitFill(mlir::ImplicitLocOpBuilder &builder, mlir::Value scalar, const Shape &shape);
mlir::Value emitReshape(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                        const Shape &shape);
/// Converts each element to another float type.
mlir::Value emitFloatCast(mlir::ImplicitLocOpBuilder &builder, mlir::Value value, mlir::Type type);
/// Fails the call, naming `op`, if `isOutside` holds.
void emitRangeRefusal(mlir::ImplicitLocOpBuilder &builder, mlir::Value isOutside,
                      mlir::Operation *op);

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
  /// The same, with the scalar `type` that the source program gives it.
  mlir::Value read(mlir::Value value, mlir::AffineMap indexing, mlir::Type type);
  mlir::Value constant(mlir::TypedAttr value);
  /// These two have the type index.
  mlir::Value size(const SizeExpr &size);
  mlir::Value index(unsigned loop);
  /// Whether `0 <= index < end`.
  mlir::Value isBelow(mlir::Value index, const SizeExpr &end);
  bool usesLoop(unsigned loop);

  /// Finishes an op with only parallel loops.
  mlir::Value map(mlir::Value element, const Shape &shape, mlir::AffineMap indexing);
  /// Finishes an op that combines `term` into `init`, over the loops that `indexing` leaves out.
  mlir::Value reduce(kernel::Combiner combiner, mlir::Value term, mlir::Value init,
                     const Shape &loopSizes, mlir::AffineMap indexing);
  /// The same, from the combiner's identity.
  mlir::Value reduceAfresh(kernel::Combiner combiner, mlir::Value term, const Shape &loopSizes,
                           mlir::AffineMap indexing);

  mlir::ImplicitLocOpBuilder body;

private:
  void addWindow(const Shape &loopSizes, mlir::AffineMap indexing, mlir::Type type);
  mlir::Value finish(mlir::Value yielded, mlir::Value init, mlir::AffineMap indexing);

  mlir::ImplicitLocOpBuilder &builder;
  mlir::Region region;
  llvm::SmallVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::AffineMap> maps;
};

} // namespace tw::frontend
