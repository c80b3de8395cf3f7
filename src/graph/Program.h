// A function as a front end gives it. This header needs no MLIR, so that Python can hold one.
#pragma once

#include "support/Signature.h"

#include <memory>
#include <string>

namespace mlir {
class MLIRContext;
class ModuleOp;
namespace func {
class FuncOp;
} // namespace func
} // namespace mlir

namespace tw::graph {

/// A context with every dialect of a graph loaded, and no threads.
std::shared_ptr<mlir::MLIRContext> createContext();

/// Owns a module with one function, in the form that GraphDialect.h describes. Its arguments and
/// results are those of the signature. Programs that share a context are for one thread at a time.
class Program {
public:
  /// Takes over `module`.
  Program(std::shared_ptr<mlir::MLIRContext> context, mlir::ModuleOp module, Signature signature);
  Program(Program &&) noexcept;
  Program &operator=(Program &&) noexcept;
  ~Program();

  Program clone() const;
  mlir::ModuleOp module() const;
  mlir::func::FuncOp function() const;
  /// The graph as MLIR text.
  std::string str() const;

  Signature signature;

private:
  struct Owner;
  std::unique_ptr<Owner> owner;
};

} // namespace tw::graph
