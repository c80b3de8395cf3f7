// The way of a call on any GPU: arrays are copied where they have to be, the plan's launches are
// queued, and a call on host arrays waits for its results and its faults.
#pragma once

#include "runtime/Aliases.h"
#include "runtime/Plan.h"
#include "runtime/gpu/GpuDevice.h"

namespace tw::runtime {

class GpuVariant : public LoadedVariant {
public:
  GpuVariant(const Variant &variant, GpuDevice &device)
      : variant(variant), gpu(device.gpu()), device(device) {}

  /// Within the GPU.
  Status load();
  void markCopies(Call &call, const CallOptions &options) const override;
  Status run(Call &call, const CallOptions &options) const override;

protected:
  /// Queues the launches that are due, one by one.
  virtual Status launchPlan(Call &call, CallMemory &memory, const PlanMemory &addresses) const;
  /// The dynamic shared memory of a launch.
  virtual int64_t sharedBytesOf(const Launch &launch) const { return launch.scratchBytes; }

  Gpu::Kernel kernelOf(const Launch &launch) const { return kernels[launch.ordinal]; }
  Gpu::Grid gridOf(const Launch &launch, int64_t programs, std::span<const int64_t> symbols) const;
  /// A pointer to each.
  static std::pmr::vector<void *> parametersOf(std::span<uint64_t> operands, Call &call);

  const Variant &variant;
  const Gpu &gpu;

private:
  Status capture(Call &call, const Aliases &aliases, CallMemory &memory,
                 const CallOptions &options) const;
  Status queueOnDeviceArrays(Call &call, const Aliases &aliases, CallMemory &memory) const;
  Status runOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const;
  Status queueOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const;
  Status launchAll(Call &call, const Aliases &aliases, CallMemory &memory,
                   const Queue &queue) const;

  GpuDevice &device;
  std::map<const Binary *, Gpu::LoadedCode> codes; // null stands for the variant's own
  Gpu::Memory constants;
  std::vector<Gpu::Kernel> kernels; // by ordinal
  mutable CapturedMemory captured;
};

} // namespace tw::runtime
