#pragma once

#include "frontend/Load.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tw::frontend {

/// The text without its byte order mark.
std::string_view textOf(const Source &source);

/// Parses and verifies MLIR text. Each op gets its place in this file as its location, whatever
/// its `loc(...)` says, and each block argument a NameLoc with its name.
Result<mlir::OwningOpRef<mlir::ModuleOp>> parseMlir(const Source &source,
                                                    mlir::MLIRContext *context);

} // namespace tw::frontend
