// Attach: add a target to each gpu.module whose name a regex matches.
//
// With `rocm:gfx942 module=^gemm`, before:
//   gpu.module @gemm [#nvvm.target<chip = "sm_90a">]
//   gpu.module @scan
// After:
//   gpu.module @gemm [#nvvm.target<chip = "sm_90a">, #rocdl.target<chip = "gfx942">]
//   gpu.module @scan
//
// The targets that a module has stay, in order, and none is kept twice.
#pragma once

#include "frontend/gpu/TargetSettings.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace tw::frontend {

struct Attachment {
  /// `TARGET [OPTION]...`, as --attach takes it. `device` tells a missing chip, as it does for -t.
  static Result<Attachment> parse(std::string_view text, std::string_view device);
  /// The options of upstream's --DIALECT-attach-target.
  static Result<Attachment> parseOptions(const GpuVendor &vendor, std::string_view options);

  bool matches(mlir::gpu::GPUModuleOp module) const;
  /// Attaches to the modules in `root`. It is an error if there is none that matches.
  Status applyTo(mlir::Operation *root) const;

  TargetSettings settings;
  std::string modules; // a POSIX regex that may match any part of a name; empty for all
};

/// Adds `target` after the module's own.
void addTarget(mlir::gpu::GPUModuleOp module, const TargetSettings &target);

/// The target for what a user wrote after -t. Only an NVIDIA GPU can be asked for its chip.
Result<Target> resolveGpuTarget(std::string_view text, std::string_view device);

/// Upstream's --nvvm-attach-target, --rocdl-attach-target and --xevm-attach-target.
void registerAttachPasses();

} // namespace tw::frontend
