// The first half of a compile, after which kernels can be taken one by one.
#pragma once

#include "backend/Backend.h"
#include "compiler/Compiler.h"
#include "compiler/SourceLines.h"
#include "graph/ConstantData.h"

namespace tw {

/// A function with its sizes fixed and its kernels outlined.
struct Outlined {
  graph::Program program;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SourceLines lines; // of the program as it was given
  graph::TemporaryData folded;
};

Result<std::vector<Outlined>> outline(std::span<const graph::Program> programs,
                                      const CompileOptions &options);

Result<std::unique_ptr<Backend>> backendFor(const Target &target, const CompileOptions &options);

} // namespace tw
