#include "runtime/cuda/CudaDevice.h"

#include "runtime/Aliases.h"
#include "runtime/Layout.h"
#include "runtime/Plan.h"
#include "runtime/cuda/CallMemory.h"
#include "runtime/cuda/FaultWords.h"
#include "runtime/cuda/Replay.h"
#include "runtime/cuda/TensorMaps.h"

namespace tw::cuda {
namespace {

using namespace runtime;

/// With fewer kernels, a graph saves less than its updates cost.
constexpr size_t kFewestStepsOfGraph = 4;

/// What all the variants on one GPU share.
struct Resources {
  explicit Resources(Gpu opened) : gpu(std::move(opened)) {}

  /// Waits for a stream, and reports what the calls that were queued on it found.
  Status finish(Stream stream) {
    TW_CHECK(gpu.synchronize(stream));
    return faults.take(queueOf(stream));
  }

  const Gpu gpu;
  StreamPools pools;
  StridedCopier copier{gpu};
  FaultWords faults{gpu};
};

class CudaVariant final : public LoadedVariant {
public:
  CudaVariant(const Variant &variant, Resources &resources)
      : variant(variant), resources(resources), gpu(resources.gpu) {}

  Status load() {
    for (const Launch *launch : launchesOf(variant)) {
      Gpu::LoadedCode &code = codes[launch->binary.get()];
      if (!code) {
        TW_TRY(code, launch->binary ? loadCode(*launch->binary) : loadCode(variant));
      }
      TW_TRY(kernels.emplace_back(), gpu.findKernel(code, launch->symbol, sharedBytesOf(*launch)));
    }
    if (variant.constants.empty())
      return {};
    TW_TRY(constants, gpu.allocate(variant.constants.size()));
    TW_CHECK(gpu.upload(constants.get(), variant.constants.data(), variant.constants.size(), {}));
    return gpu.synchronize({}); // Calls may come on any stream.
  }

  void markCopies(Call &call, const CallOptions &options) const override {
    // Host results come back as one block each, which must not cover what lies between elements.
    if (!options.arraysOnDevice)
      for (Slot &result : call.results())
        result.needsCopy = !isDense(result.array);
    markOverlaps(call);
  }

  Status run(Call &call, const CallOptions &options) const override {
    TW_TRY(const Aliases aliases, findAliases(call));
    return gpu.within([&]() -> Status {
      CallMemory memory(gpu, resources.pools, resources.copier, options);
      TW_TRY(const bool isCapturing, gpu.isCapturing(memory.stream()));
      if (isCapturing)
        return capture(call, aliases, memory, options);
      if (options.arraysOnDevice)
        return queueOnDeviceArrays(call, aliases, memory);
      HostMemory host;
      return withUsableArrays(call, host, [&] { return runOnHostArrays(call, aliases, memory); });
    });
  }

private:
  /// The caller's graph gets the launches one by one.
  Status capture(Call &call, const Aliases &aliases, CallMemory &memory,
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

  Status queueOnDeviceArrays(Call &call, const Aliases &aliases, CallMemory &memory) const {
    const Queue queue = queueOf(memory.stream());
    if (!variant.faults.empty() && resources.faults.isAnySet(queue))
      if (Status earlier = resources.finish(memory.stream()); !earlier)
        return Failure(earlier.error())
            .note("an earlier call on this stream found that, and this one was not run");
    return withUsableArrays(call, memory, [&] { return launchAll(call, aliases, memory, queue); });
  }

  Status runOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const {
    // Even after a failure, queued copies must end before the host arrays may go.
    const std::array steps{queueOnHostArrays(call, aliases, memory),
                           resources.finish(memory.stream()),
                           resources.faults.take(FaultWords::ofWaitingCall())};
    memory.trim();
    for (const Status &step : steps)
      TW_CHECK(step);
    return {};
  }

  /// Of a variant or a binary.
  Result<Gpu::LoadedCode> loadCode(const auto &source) const {
    const bool isTile = source.target.backend == BackendKind::CuTile;
    if (gpu.isSimulated() && isTile && source.target.nvidia->hasTma)
      return fail(ErrorKind::Device, "the simulator cannot run code for {}", source.target.str())
          .note("its launches need the real driver; cutile:sm_80 runs there");
    const std::string_view portable =
        isTile && !gpu.isSimulated() ? source.tileBytecode : source.portableCode;
    if (!gpu.isSimulated() && !source.code.empty() && source.target.nvidia->cubinRunsOn(gpu.sm)) {
      // A driver that is older than the assembler refuses the cubin, but may well compile the rest.
      auto cubin = gpu.load(source.code);
      if (cubin || portable.empty())
        return cubin;
    }
    return gpu.load(portable);
  }

  /// A CUDA Tile kernel declares all its shared memory, and has its scratch in global memory.
  int64_t sharedBytesOf(const Launch &launch) const {
    const Target &target = launch.binary ? launch.binary->target : variant.target;
    return target.backend == BackendKind::CuTile ? 0 : launch.scratchBytes;
  }

  Status launchAll(Call &call, const Aliases &aliases, CallMemory &memory,
                   const Queue &queue) const {
    TW_CHECK(startUpdatedResults(call, memory));
    return withSharedArrays(call, aliases, memory,
                            [&] { return launchSteps(call, memory, queue); });
  }

  Status launchSteps(Call &call, CallMemory &memory, const Queue &queue) const {
    TW_TRY(std::byte *const workspace,
           memory.allocate(variant.workspaceBytes.evaluate(call.symbols)));
    std::pmr::vector<std::byte *> faults(call.memory());
    for (const std::string &message : variant.faults) {
      TW_TRY(faults.emplace_back(), resources.faults.addressOf(queue, message));
    }
    // The driver gives CUDA Tile's kernels hidden parameters, which an update might leave stale.
    const bool replays = variant.steps.size() >= kFewestStepsOfGraph && gpu.hasGraphs() &&
                         !memory.isCaptured() && call.observer == nullptr &&
                         variant.target.backend != BackendKind::CuTile;
    Launcher launcher(gpu, memory.stream(),
                      replays ? recordings.of(queueOf(memory.stream()), call.symbols) : nullptr);
    const auto start = [&](const Launch &launch, std::span<uint64_t> operands, int64_t programs) {
      return launchOne(launch, operands, programs, call, memory, launcher);
    };
    TW_CHECK(runPlan(variant, call, {constants.get(), workspace, faults}, start));
    return launcher.finish();
  }

  Status launchOne(const Launch &launch, std::span<uint64_t> operands, int64_t programs, Call &call,
                   CallMemory &memory, Launcher &launcher) const {
    std::pmr::vector<void *> parameters(call.memory());
    parameters.reserve(operands.size() + launch.tensorMaps.size());
    for (uint64_t &operand : operands)
      parameters.push_back(&operand);
    std::byte *scratch = nullptr;
    if (launch.scratchBytes > sharedBytesOf(launch)) {
      TW_TRY(scratch, memory.allocate(*(SizeExpr(programs) * launch.scratchBytes).constant()));
      parameters.push_back(static_cast<void *>(&scratch));
    }
    std::pmr::vector<EncodedTensorMap> maps(call.memory());
    maps.reserve(launch.tensorMaps.size());
    for (const TensorMap &map : launch.tensorMaps) {
      TW_TRY(maps.emplace_back(), encode(gpu, map, operands, call.symbols));
      parameters.push_back(&maps.back());
    }
    return launcher.launch(kernels[launch.ordinal], gridOf(launch, programs, call.symbols),
                           parameters, maps.size());
  }

  Gpu::Grid gridOf(const Launch &launch, int64_t programs, std::span<const int64_t> symbols) const {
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

  /// Each array has the same strides on the GPU as on the host, and is aligned no better than
  /// there.
  Status queueOnHostArrays(Call &call, const Aliases &aliases, CallMemory &memory) const {
    struct Mirror {
      Slot *slot;
      void *hostData;
      std::byte *host;
      std::byte *device;
      int64_t bytes;
    };
    std::pmr::vector<Mirror> mirrors(call.memory());
    for (Slot &slot : call.slots) {
      const Extent extent = slot.parameter->isScalar ? Extent() : extentOf(slot.array);
      if (extent.bytes() == 0)
        continue;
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

  const Variant &variant;
  Resources &resources;
  const Gpu &gpu;
  std::map<const Binary *, Gpu::LoadedCode> codes; // null stands for the variant's own
  Gpu::Memory constants;
  std::vector<FunctionHandle> kernels; // by ordinal
  mutable CapturedMemory captured;
  mutable Recordings recordings; // which go before the code that they launch
};

class CudaDevice final : public Device {
public:
  CudaDevice(Gpu gpu, const NvidiaChip &chip) : resources(std::move(gpu)), chip(chip) {}

  std::string name() const override {
    return gpuOrdinal() ? fmt::format("cuda:{}", *gpuOrdinal()) : "sim";
  }
  std::optional<int> gpuOrdinal() const override {
    return resources.gpu.isSimulated() ? std::nullopt : std::optional(resources.gpu.ordinal);
  }
  std::string description() const override {
    const Gpu &gpu = resources.gpu;
    if (gpu.isSimulated())
      return fmt::format("the PTX simulator, as {}", chip.name);
    return fmt::format("{} (sm_{}), CUDA driver {}.{}", gpu.product, gpu.sm,
                       gpu.driverVersion / 1000, gpu.driverVersion % 1000 / 10);
  }
  Target target() const override { return {.backend = BackendKind::Cuda, .nvidia = &chip}; }
  int suitability(const Target &target) const override {
    if (target.nvidia == nullptr || !target.nvidia->runsOn(resources.gpu.sm))
      return 0;
    // Any cubin comes before PTX. Of the code for one chip, cuda's comes first: a tuned one holds
    // the faster of both.
    return (target.nvidia->cubinRunsOn(resources.gpu.sm) ? 10000 : 0) + target.nvidia->sm * 10 +
           (target.backend == BackendKind::CuTile ? 0 : 1 + static_cast<int>(target.nvidia->reach));
  }
  Status synchronize(void *stream) override {
    return resources.gpu.within([&] { return resources.finish(static_cast<Stream>(stream)); });
  }

  Result<std::unique_ptr<LoadedVariant>> load(const Variant &variant) override {
    auto loaded = std::make_unique<CudaVariant>(variant, resources);
    TW_CHECK(resources.gpu.within([&] { return loaded->load(); }));
    return loaded;
  }

private:
  Resources resources;
  const NvidiaChip &chip;
};

/// Opens each device of each driver once. It is never closed, as calls may go on during exit.
template <typename Open>
Result<Device *> openOnce(const Driver &driver, int ordinal, Open open) {
  static std::mutex mutex;
  static auto &devices = *new std::map<std::pair<const Driver *, int>, std::unique_ptr<Device>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Device> &device = devices[{&driver, ordinal}];
  if (!device) {
    TW_TRY(device, open());
  }
  return device.get();
}

} // namespace

std::unique_ptr<Device> createDevice(Gpu gpu, const NvidiaChip &chip) {
  return std::make_unique<CudaDevice>(std::move(gpu), chip);
}

Result<Device *> openGpu(int ordinal) {
  TW_TRY(const Driver *driver, installedDriver());
  TW_TRY(const int count, gpuCount());
  if (ordinal >= count)
    return fail(ErrorKind::Device, "there is no device cuda:{}: the last GPU is cuda:{}", ordinal,
                count - 1);
  return openOnce(*driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
    TW_TRY(Gpu gpu, Gpu::open(*driver, ordinal, nullptr));
    const NvidiaChip *chip = bestNvidiaChip(gpu.sm);
    if (chip == nullptr)
      return fail(ErrorKind::Device, "the GPU {} is sm_{}, and kernels need {} or later",
                  gpu.product, gpu.sm, nvidiaChips().front().name);
    return createDevice(std::move(gpu), *chip);
  });
}

Result<Device *> openSimulator(const NvidiaChip &chip) {
  if (linkedSimulator == nullptr)
    return fail(ErrorKind::Device, "this program was linked without the simulator");
  const Driver &driver = linkedSimulator->driver;
  const int ordinal = static_cast<int>(&chip - nvidiaChips().data());
  return openOnce(driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
    TW_TRY(Gpu gpu, Gpu::open(driver, ordinal, linkedSimulator));
    return createDevice(std::move(gpu), chip);
  });
}

} // namespace tw::cuda

tw::Result<int> tw::cuda::gpuCount() {
  TW_TRY(const cuda::Driver *driver, cuda::installedDriver());
  int count = 0;
  if (const cuda::Code code = driver->deviceGetCount(&count); code != cuda::Code::Success)
    return fail(ErrorKind::Device, "cannot count the GPUs: {}", describe(*driver, code));
  if (count == 0)
    return fail(ErrorKind::Device, "the CUDA driver sees no GPU");
  return count;
}
