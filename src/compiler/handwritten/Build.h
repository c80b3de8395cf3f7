// The work that a file of gpu.modules asks for: each module, for each of its targets.
#pragma once

#include "backend/handwritten/Toolchain.h"
#include "compiler/GpuModules.h"
#include "compiler/handwritten/HostPlan.h"
#include "frontend/gpu/GpuFile.h"

namespace tw::handwritten {

/// Of the gpu.module with the kernels that stand in for host code.
inline constexpr std::string_view kHostKernels = "tilewright.host";

struct Build {
  mlir::gpu::GPUModuleOp module;
  std::unique_ptr<Toolchain> toolchain;

  std::string name() const { return mlir::SymbolTable::getSymbolName(module).str(); }
  const Target &target() const { return toolchain->options.target; }
  /// Lowers the module as it is now, and compiles it.
  Result<GeneratedCode> generate(CodeForm form) const;
  /// Finds bad libraries and undefined symbols. It links only a module that could have some.
  Status checkLinks() const;
};

struct Builds {
  /// `backend`, if given, leaves out the other vendors' targets. So does `options.isForRunning`.
  static Result<Builds> of(const frontend::Source &source, const GpuModuleOptions &options,
                           std::optional<BackendKind> backend = {});
  /// Checks the modules and their launches, as written and as in `plans`, which know more sizes.
  /// The error has all the faults.
  Status verify(std::span<const HostPlan> plans = {}) const;

  frontend::GpuFile file;
  std::vector<Build> all;
};

} // namespace tw::handwritten
