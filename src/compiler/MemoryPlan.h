// Gives each buffer of a host function its place: constants in one block of data, and temporaries
// in one workspace, where a later one takes the room of one that is no longer needed.
#pragma once

#include "runtime/ModuleFormat_generated.h"
#include "support/SizeExpr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw {

struct MemoryPlan {
  llvm::DenseMap<mlir::Value, format::OperandT> operands;
  std::vector<uint8_t> constants;
  SizeExpr workspaceBytes;
  std::vector<std::string> faults; // their messages
};

format::OperandT operandOf(format::OperandKind kind, size_t index, const SizeExpr &size);

/// The host function's first `argumentCount` arguments are the signature's; the rest are results.
MemoryPlan planMemory(mlir::func::FuncOp host, size_t argumentCount);

} // namespace tw
