// Gives each buffer of a host function its place: constants in one block of data, and temporaries
// in one workspace, which Arena.h lays out.
#pragma once

#include "compiler/ModuleDraft.h"
#include "graph/KernelDialect.h"

#include <map>

namespace tw {

format::OperandT operandOf(format::OperandKind kind, size_t index, const SizeExpr &size);
SizeExpr bytesOf(kernel::TemporaryOp temporary);

class MemoryPlan {
public:
  /// The host function's first `argumentCount` arguments are the signature's; the rest are results.
  /// For each of its calls, `privateBytes` has the workspace that only that call uses.
  MemoryPlan(mlir::func::FuncOp host, size_t argumentCount, const Shape &privateBytes);

  /// A constant is stored when it is first asked for, and once for each layout.
  format::OperandT placeOf(mlir::Value buffer,
                           const std::optional<tile::ConstantLayout> &layout = std::nullopt);
  format::OperandT privatePlaceOf(size_t call) const { return privatePlaces.at(call); }

  /// Hands over the constants, the faults and the workspace's size.
  void moveInto(format::VariantT &variant, ModuleDraft &module) &&;

private:
  void planWorkspace(mlir::func::FuncOp host, const Shape &privateBytes);

  llvm::DenseMap<mlir::Value, format::OperandT> places;
  std::map<size_t, format::OperandT> privatePlaces;
  llvm::DenseMap<mlir::Attribute, std::map<std::optional<tile::ConstantLayout>, int64_t>> offsets;
  std::vector<StoredConstant> constants;
  std::vector<std::string> faults; // their messages
  SizeExpr workspaceBytes;
};

} // namespace tw
