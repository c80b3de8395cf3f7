// A graph has no calls, so every front end inlines them all. Nothing here recurses, and a program
// that would explode is refused before it is expanded.
#pragma once

#include "support/Error.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <span>

namespace tw::frontend {

/// The most ops that a function may have once its calls are inlined.
inline constexpr int64_t kMaxInlinedOps = 1 << 20;

struct Call {
  size_t callee; // an index into the list of functions
  SourceLocation location;
};

struct Caller {
  std::string name;
  std::vector<Call> calls;
};

/// The functions that `roots` reach, each after all that it calls. Recursion is an error.
Result<std::vector<size_t>> calleesFirst(std::span<const Caller> functions,
                                         std::span<const size_t> roots);

/// Gives a value another type, where the two sides of a call differ.
using CastBuilder =
    llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::Location, mlir::Type, mlir::Value)>;

/// Replaces each op of `function` that has a `callee` by that function's body, until none is left.
Status inlineCalls(mlir::Operation *function, CastBuilder cast = nullptr);

/// The function named `entry`, or all public ones if that is empty; at least one.
Result<llvm::SmallVector<mlir::func::FuncOp>> findEntries(mlir::ModuleOp module,
                                                          const std::string &entry);

/// Places `error` at an op. For an inlined op, a note names the call that led to it.
Failure placeAt(Error error, mlir::Location location);

} // namespace tw::frontend
