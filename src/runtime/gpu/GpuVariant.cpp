#include "runtime/gpu/GpuVariant.h"

#include "runtime/Layout.h"

namespace tw::runtime {

Status GpuVariant::load() {
  const Binary own{.target = variant.target,
                   .code = variant.code,
                   .portableCode = variant.portableCode,
                   .tileBytecode = variant.tileBytecode};
  for (const Launch *launch : launchesOf(variant)) {
    Gpu::LoadedCode &code = codes[launch->binary.get()];
    if (!code) {
      TW_TRY(code, gpu.load(launch->binary ? *launch->binary : own));
    }
    TW_TRY(kernels.emplace_back(), gpu.findKernel(code, launch->symbol, sharedBytesOf(*launch)));
  }
  if (variant.constants.empty())
    return {};
  TW_TRY(constants, gpu.allocate(variant.constants.size()));
  TW_CHECK(gpu.upload(constants.get(), variant.constants.data(), variant.constants.size(), {}));
  return gpu.synchronize({}); // Calls may come on any stream.
}

void GpuVariant::markCopies(Call &call, const CallOptions &options) const {
  // Host results come back as one block each, which must not cover what lies between elements.
  if (!options.arraysOnDevice)
    for (Slot &result : call.results())
      result.needsCopy = !isDense(result.array);
  markOverlaps(call);
}

Status GpuVariant::run(Call &call, const CallOptions &options) const {
  TW_TRY(const Aliases aliases, findAliases(call));
  return gpu.within([&]() -> Status {
    CallMemory memory(gpu, device.pools, device.copier, options);
    TW_TRY(const bool isCapturing, gpu.isCapturing(memory.stream()));
    if (isCapturing)
      return capture(call, aliases, memory, options);
    if (options.arraysOnDevice)
      return queueOnDeviceArrays(call, aliases, memory);
    HostMemory host;
    return withUsableArrays(call, host, [&] { return runOnHostArrays(call, aliases, memory); });
  });
}

// The caller's graph gets the launches one by one.
Status GpuVariant::capture(Call &call, const Aliases &aliases, CallMemory &memory,
                           const CallOptions &options) const {
  if (!options.arraysOnDevice)
    return fail(ErrorKind::Device,
                "a call on host arrays has to wait for its stream, which is being captured")
        .note("pass arrays that are on the GPU, or use another stream");
  memory.keepIn(captured);
  return gpu.despiteCapture([&] {
    return withUsableArrays(
        call, memory, [&] { return launchAll(call, aliases, memory, queueOf(memory.stream())); });
  });
}

Status GpuVariant::queueOnDeviceArrays(Call &call, const Aliases &aliases,
                                       CallMemory &memory) const {
  const Queue queue = queueOf(memory.stream());
  if (!variant.faults.empty() && device.faults.isAnySet(queue))
    if (Status earlier = device.finish(memory.stream()); !earlier)
      return Failure(earlier.error())
          .note("an earlier call on this stream found that, and this one was not run");
  return withUsableArrays(call, memory, [&] { return launchAll(call, aliases, memory, queue); });
}

Status GpuVariant::runOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const {
  // Even after a failure, queued copies must end before the host arrays may go.
  const std::array steps{queueOnHostArrays(call, aliases, memory), device.finish(memory.stream()),
                         device.faults.take(FaultWords::ofWaitingCall())};
  memory.trim();
  for (const Status &step : steps)
    TW_CHECK(step);
  return {};
}

// Each array has the same strides on the GPU as on the host, and is aligned no better than
// there.
Status GpuVariant::queueOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const {
  struct Mirror {
    Slot *slot;
    void *hostData;
    std::byte *host;
    std::byte *device;
    int64_t bytes;
  };
  std::pmr::vector<Mirror> mirrors(call.memory());
  for (Slot &slot : call.slots) {
    if (slot.parameter->isScalar)
      continue;
    const Extent extent = extentOf(slot.array);
    if (extent.bytes() == 0) {
      slot.array.data = nullptr; // Some OpenCL drivers refuse an address that is not theirs.
      continue;
    }
    std::byte *const host = static_cast<std::byte *>(slot.array.data) + extent.begin;
    const size_t offset = reinterpret_cast<uintptr_t>(host) % kBufferAlignment;
    TW_TRY(std::byte *const device, memory.allocateAt(offset, extent.bytes()));
    mirrors.push_back({&slot, slot.array.data, host, device, extent.bytes()});
    slot.array.data = device - extent.begin;
  }

  const auto isResult = [&](const Mirror &it) { return it.slot >= call.results().data(); };
  for (const Mirror &mirror : mirrors)
    if (!isResult(mirror))
      TW_CHECK(gpu.upload(mirror.device, mirror.host, mirror.bytes, memory.stream()));
  TW_CHECK(launchAll(call, aliases, memory, FaultWords::ofWaitingCall()));
  for (const Mirror &mirror : mirrors) {
    mirror.slot->array.data = mirror.hostData;
    if (isResult(mirror))
      TW_CHECK(gpu.download(mirror.host, mirror.device, mirror.bytes, memory.stream()));
  }
  return {};
}

Status GpuVariant::launchAll(Call &call, const Aliases &aliases, CallMemory &memory,
                             const Queue &queue) const {
  TW_CHECK(startUpdatedResults(call, memory));
  return withSharedArrays(call, aliases, memory, [&]() -> Status {
    TW_TRY(std::byte *const workspace,
           memory.allocate(variant.workspaceBytes.evaluate(call.symbols)));
    std::pmr::vector<std::byte *> faults(call.memory());
    for (const std::string &message : variant.faults) {
      TW_TRY(faults.emplace_back(), device.faults.addressOf(queue, message));
    }
    return launchPlan(call, memory, {constants.get(), workspace, faults});
  });
}

Status GpuVariant::launchPlan(Call &call, CallMemory &memory, const PlanMemory &addresses) const {
  const auto start = [&](const Launch &launch, std::span<uint64_t> operands, int64_t programs) {
    std::pmr::vector<void *> parameters = parametersOf(operands, call);
    return gpu.launch(kernelOf(launch), gridOf(launch, programs, call.symbols), parameters,
                      memory.stream());
  };
  return runPlan(variant, call, addresses, start);
}

std::pmr::vector<void *> GpuVariant::parametersOf(std::span<uint64_t> operands, Call &call) {
  std::pmr::vector<void *> parameters(operands.size(), call.memory());
  std::ranges::transform(operands, parameters.begin(), [](uint64_t &it) { return &it; });
  return parameters;
}

Gpu::Grid GpuVariant::gridOf(const Launch &launch, int64_t programs,
                             std::span<const int64_t> symbols) const {
  if (const std::optional<Geometry> &geometry = launch.geometry) {
    const auto valuesOf = [&](const std::array<SizeExpr, 3> &sizes) {
      return std::array{sizes[0].evaluate(symbols), sizes[1].evaluate(symbols),
                        sizes[2].evaluate(symbols)};
    };
    return {valuesOf(geometry->grid), valuesOf(geometry->block),
            geometry->sharedBytes.evaluate(symbols)};
  }
  int64_t blocks = programs;
  // Too many programs for a grid are too many for the kernel's own count, and are refused alike.
  if (const int cluster = launch.residentCluster; cluster > 0 && programs <= INT32_MAX)
    blocks = std::min<int64_t>(programs, std::max(gpu.cores / cluster, 1) * cluster);
  return Gpu::Grid::flat(blocks, launch.threads, sharedBytesOf(launch));
}

} // namespace tw::runtime
