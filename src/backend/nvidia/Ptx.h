#pragma once

#include "backend/simt/Vendor.h"

namespace tw::nvidia {

/// One statement of inline PTX. Each method adds operands, and gives their spelling.
class Ptx {
public:
  explicit Ptx(simt::CodeBuilder &builder) : builder(builder) {}

  /// These come before all inputs.
  std::string outputs(mlir::Type type, int64_t count);
  /// What the outputs keep if the instruction is skipped.
  void startOutputsAs(mlir::Value value);
  /// Outputs that the instruction also reads.
  std::string updated(llvm::ArrayRef<mlir::Value> values);
  std::string input(mlir::Value value);
  std::string inputs(llvm::ArrayRef<mlir::Value> values);
  std::string address(simt::Address address);
  std::string guard(mlir::Value predicate) { return predicate ? "@" + input(predicate) + " " : ""; }

  Pieces emit(const std::string &text);

private:
  std::string add(std::string constraint);
  void tie(llvm::ArrayRef<mlir::Value> values);

  simt::CodeBuilder &builder;
  llvm::SmallVector<mlir::Type> resultTypes;
  llvm::SmallVector<mlir::Value> operands;
  llvm::SmallVector<std::string> constraints;
};

} // namespace tw::nvidia
