// What the back ends of all GPU vendors share: schedules, the search space, and the way from tile
// IR to the verified code of one thread. A vendor adds its instructions, and `compile`.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Vendor.h"

namespace tw::simt {

class GpuBackend : public Backend {
public:
  GpuBackend(const Target &target, const BackendOptions &options, std::unique_ptr<Vendor> vendor)
      : target(target), options(options), vendor(std::move(vendor)) {}

  std::vector<GuardedSchedule> defaultSchedules(const kernel::Kernel &kernel) const override;
  SearchSpace searchSpace(const kernel::Kernel &kernel) const override;
  mlir::OwningOpRef<mlir::func::FuncOp> rewriteFor(const Schedule &schedule,
                                                   const kernel::Kernel &kernel) const override;
  tile::TilingPolicy tilingPolicy() const override;
  int64_t cores() const override { return vendor->limits().typicalCores; }
  Result<GeneratedCode> generate(mlir::ModuleOp module, std::span<const TiledKernel> kernels,
                                 CodeForm form) const override;
  /// Empty: only LLVM and lld, which are part of the compiler.
  Result<std::string> toolFingerprint() const override { return std::string(); }

protected:
  /// As lowerToThreads.
  virtual Result<LaunchNeeds> lower(const TiledKernel &kernel) const;
  /// Adds the code of `module`, whose kernels are llvm.funcs now, to their launches in `generated`.
  virtual Status compile(mlir::ModuleOp module, CodeForm form, GeneratedCode &generated) const = 0;

  Target target;
  BackendOptions options;
  std::unique_ptr<Vendor> vendor;
};

} // namespace tw::simt
