// Reads the host function of an outlined module, which fusion/Outlining.h shows.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace tw::graph {

mlir::func::FuncOp hostOf(mlir::ModuleOp outlined);

struct HostCall {
  mlir::func::CallOp call;
  mlir::func::FuncOp kernel;
  /// Of the call's operands: the buffer that the kernel writes, and all others.
  mlir::Value output;
  llvm::SmallVector<mlir::Value> inputs;
};

/// One for each kernel, in the order in which they run.
std::vector<HostCall> callsOf(mlir::ModuleOp outlined);

} // namespace tw::graph
