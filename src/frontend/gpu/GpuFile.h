// A file of hand-written GPU code: gpu.modules, and perhaps host functions that launch them.
#pragma once

#include "frontend/Load.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace tw::frontend {

struct GpuFile {
  /// The body of each gpu.launch in a function `f` becomes a module: f_kernel, f_kernel_0, ...
  static Result<GpuFile> load(const Source &source);

  /// In the file's order.
  std::vector<mlir::gpu::GPUModuleOp> modules() const;
  /// Gives each module its targets, which are strings as after -t and --attach:
  ///
  /// - `targets` replace a module's own, and take over the options of one of the same vendor.
  /// - `attachments` are added to those.
  /// - A module that still has none gets that of `device`, or else is an error.
  Status chooseTargets(std::span<const std::string> targets,
                       std::span<const std::string> attachments, std::string_view device) const;

  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> root;
};

/// All the dialects that such a file may use. Each is loaded when it is first met.
void registerGpuDialects(mlir::DialectRegistry &registry);

} // namespace tw::frontend
