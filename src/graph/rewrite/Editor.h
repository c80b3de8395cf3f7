// What rewrites ask of a graph, and the few ops that they add to it.
#pragma once

#include "graph/GraphDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw::graph {

/// A tensor and how loops index it, or a scalar.
struct Indexed {
  mlir::Value value;
  mlir::AffineMap map;

  /// The same, for other loops. `loops` gives the present ones in terms of those.
  Indexed within(mlir::AffineMap loops) const { return {value, map ? map.compose(loops) : map}; }
};

/// An op that adds, subtracts, multiplies or divides by what is known when compiling.
struct Adjustment {
  mlir::linalg::GenericOp op;
  mlir::Operation *arithmetic;
  mlir::Value source;
  Indexed amount;

  bool scales() const;
};

class Editor {
public:
  explicit Editor(mlir::func::FuncOp function);

  /// The sums of products of two f32 or f64 tensors that have no schedule, in order.
  llvm::SmallVector<mlir::linalg::GenericOp> products();
  /// Whether it has a fixed size, and follows from constants alone.
  bool isKnown(mlir::Value value) const { return known.contains(value); }
  /// Whether it is known, and a changed copy of it would take its place in memory.
  bool isOwnWeights(mlir::Value value) const;
  std::optional<Adjustment> asAdjustment(mlir::Operation *op) const;
  /// The adjustment that is the only use of `value`.
  std::optional<Adjustment> adjustmentOf(mlir::Value value) const;

  /// New ops go before `op`, where everything that is known can be used.
  void insertBefore(mlir::Operation *op);
  mlir::Value zeros(const Shape &shape, mlir::Type elementType);
  /// Applies the binary op `arithmetic` to `source` and `amount`.
  mlir::Value adjust(mlir::OperationName arithmetic, mlir::Value source, const Indexed &amount);
  /// Erases what is no longer used, and makes ready for the next rewrite.
  void finish();

  mlir::ImplicitLocOpBuilder builder;

private:
  void findKnownValues();
  mlir::Value empty(const Shape &shape, mlir::Type elementType);

  mlir::Block &body;
  llvm::DenseSet<mlir::Value> known;
  bool isEdited = false;
};

} // namespace tw::graph
