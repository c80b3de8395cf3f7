// A kernel apart from its program: without its name, or with values for its symbols.
#pragma once

#include "graph/Kernel.h"

#include "mlir/IR/BuiltinOps.h"

#include <set>

namespace tw {

/// By the symbol's index in the signature.
using SymbolValues = std::map<int, int64_t>;

namespace kernel {

/// All functions of an outlined module but the host.
llvm::SmallVector<mlir::func::FuncOp> kernelsOf(mlir::ModuleOp outlined);

/// The kernel as MLIR text, under the name "kernel".
std::string namelessText(mlir::func::FuncOp kernel);

std::set<int> symbolsOf(mlir::func::FuncOp kernel);
/// `values` has one for each of symbolsOf(kernel).
mlir::OwningOpRef<mlir::func::FuncOp> withSymbols(mlir::func::FuncOp kernel,
                                                  const SymbolValues &values);

} // namespace kernel
} // namespace tw
