#pragma once

#include "tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace tw::tile {

/// The tiles that a loop carries, or that an if gives.
using Tiles = llvm::SmallVector<mlir::Value, 3>;

/// Builds a tile function's body, and its index arithmetic with constants folded.
class IndexBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// `guards` are known to hold whenever the function runs.
  IndexBuilder(mlir::func::FuncOp function, std::span<const Guard> guards);

  /// `size`, simplified by the guards.
  SizeExpr known(const SizeExpr &size) const;
  /// What the guards say of a size: a number that divides it, and an upper bound.
  int64_t divisorOf(const SizeExpr &size) const;
  SizeExpr limitOf(const SizeExpr &size) const;

  /// Computed once, at the function's start. A new symbol becomes a new argument.
  mlir::Value valueOf(const SizeExpr &size);

  mlir::Value add(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::AddIOp>(a, b); }
  mlir::Value sub(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::SubIOp>(a, b); }
  mlir::Value mul(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::MulIOp>(a, b); }
  mlir::Value min(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::MinSIOp>(a, b); }
  mlir::Value max(mlir::Value a, mlir::Value b) { return createOrFold<mlir::arith::MaxSIOp>(a, b); }
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, mlir::Value a, mlir::Value b) {
    return createOrFold<mlir::arith::CmpIOp>(predicate, a, b);
  }

  /// Emits `body` under a condition, or without one if the condition is a constant.
  void when(mlir::Value condition, llvm::function_ref<void()> body);
  /// The tiles of `chosen` or `otherwise`, of which only one runs.
  Tiles choose(mlir::Value condition, llvm::function_ref<Tiles()> chosen,
               llvm::function_ref<Tiles()> otherwise);

  mlir::Value scratch(int64_t elements, mlir::Type elementType);

private:
  mlir::Value valueOfFactor(const SizeExpr::Factor &factor);
  mlir::Value argumentFor(int symbol);

  mlir::func::FuncOp function;
  std::span<const Guard> guards;
  std::map<SizeExpr, mlir::Value> sizes;
  mlir::Operation *prologueEnd;
};

} // namespace tw::tile
