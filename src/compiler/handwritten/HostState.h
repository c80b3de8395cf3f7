// What planning a host function has found so far, and the steps that its ops are made of.
#pragma once

#include "compiler/handwritten/HostPlan.h"

#include "mlir/IR/IRMapping.h"

namespace tw::handwritten {

class HostState {
public:
  explicit HostState(mlir::gpu::GPUModuleOp hostKernels) : hostKernels(hostKernels) {}

  const HostValue &operator[](mlir::Value value) const { return values.at(value); }
  void define(mlir::Value value, HostValue known);
  /// These fail for a value that depends on the contents of memory.
  Result<SizeExpr> size(mlir::OpFoldResult given) const;
  Result<Shape> sizes(llvm::ArrayRef<mlir::OpFoldResult> given) const;
  Result<int64_t> constant(mlir::Value value, std::string_view role) const;
  Result<View> view(mlir::Value value) const;

  /// A symbol of the signature. One that may be negative is no size.
  SizeExpr addSymbol(std::string name, bool mayBeNegative);
  /// Whether it depends on a symbol that may be negative.
  bool isSigned(const SizeExpr &size) const;
  /// Whether `guard` is known to hold in every call.
  bool isAssured(const Guard &guard) const;
  /// Has each call check `guard`, if it gets here. One that can never hold is an error.
  Status require(const Guard &guard);
  /// What follows runs only where `condition`, which is 0 or 1, is 1.
  void setCondition(SizeExpr condition);
  const SizeExpr &condition() const { return runsIf; }

  /// Row-major, in the workspace.
  Result<View> allocate(mlir::MemRefType type, const Shape &sizes);
  /// Its arguments may still be Computed.
  Status launch(PlannedLaunch launch);
  /// With a thread for each element. `source` is a view of the same shape, or a scalar.
  Status assign(const View &target, const HostValue &source, mlir::Location location);
  /// Adds `op` to a kernel of one thread, which it shares with the ops before it.
  Status runOnDevice(mlir::Operation &op);

  HostPlan plan;

private:
  mlir::gpu::GPUFuncOp createKernel(llvm::StringRef name, mlir::Location location);
  Result<HostValue> outsideItsKernel(const HostValue &value);
  Result<mlir::Value> inSerialKernel(mlir::Value value, mlir::OpBuilder &builder);

  mlir::gpu::GPUModuleOp hostKernels;
  llvm::DenseMap<mlir::Value, HostValue> values;
  std::set<int> signedSymbols;
  SizeExpr runsIf = 1;
  llvm::DenseMap<mlir::Value, View> cells; // where computed values were stored

  /// Whether ops may be added to the last launch, and the host's values that it has already.
  bool isSerialKernelOpen = false;
  mlir::IRMapping inOpenKernel;
};

} // namespace tw::handwritten
