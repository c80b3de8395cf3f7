// Between MLIR's locations and diagnostics and our errors.
#pragma once

#include "support/Error.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace tw {

SourceLocation sourceLocationOf(mlir::Location loc);

/// Runs `action`. If it fails, the first error that it reported to MLIR becomes the result.
Status captureDiagnostics(mlir::MLIRContext *context, ErrorKind kind,
                          llvm::function_ref<mlir::LogicalResult()> action);

/// An op, a type or an attribute as MLIR text.
template <typename Printable>
std::string printed(Printable item) {
  std::string text;
  llvm::raw_string_ostream(text) << item;
  return text;
}

} // namespace tw
