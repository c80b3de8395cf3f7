#include "runtime/cuda/CudaDevice.h"

#include "runtime/cuda/Replay.h"
#include "runtime/cuda/TensorMaps.h"
#include "runtime/gpu/GpuVariant.h"

namespace tw::cuda {
namespace {

using namespace runtime;

/// With fewer kernels, a graph saves less than its updates cost.
constexpr size_t kFewestStepsOfGraph = 4;
/// Along one side of its grid. Beyond that, CUDA Tile may give blocks wrong numbers.
constexpr int64_t kMostTileBlocks = (1 << 24) - 1;

/// Adds tensor maps, CUDA Tile's scratch, and graphs.
class CudaVariant final : public GpuVariant {
public:
  CudaVariant(const Variant &variant, GpuDevice &device)
      : GpuVariant(variant, device), nvidia(nvidiaGpuOf(device)) {}

private:
  bool isTile(const Launch &launch) const {
    return (launch.binary ? launch.binary->target : variant.target).backend == BackendKind::CuTile;
  }

  /// A CUDA Tile kernel declares all its shared memory, and has its scratch in global memory.
  int64_t sharedBytesOf(const Launch &launch) const override {
    return isTile(launch) ? 0 : launch.scratchBytes;
  }

  Status launchPlan(Call &call, CallMemory &memory, const PlanMemory &addresses) const override {
    // The driver gives CUDA Tile's kernels hidden parameters, which an update might leave stale.
    const bool replays = variant.steps.size() >= kFewestStepsOfGraph && nvidia.hasGraphs() &&
                         !memory.isCaptured() && call.observer == nullptr &&
                         variant.target.backend != BackendKind::CuTile;
    Launcher launcher(nvidia, memory.stream(),
                      replays ? recordings.of(queueOf(memory.stream()), call.symbols) : nullptr);
    const auto start = [&](const Launch &launch, std::span<uint64_t> operands, int64_t programs) {
      return launchOne(launch, operands, programs, call, memory, launcher);
    };
    TW_CHECK(runPlan(variant, call, addresses, start));
    return launcher.finish();
  }

  Status launchOne(const Launch &launch, std::span<uint64_t> operands, int64_t programs, Call &call,
                   CallMemory &memory, Launcher &launcher) const {
    if (programs > kMostTileBlocks && isTile(launch))
      return fail(ErrorKind::Device, "{} needs {} blocks, and CUDA Tile launches at most {}",
                  launch.symbol, programs, kMostTileBlocks)
          .note("schedule it with larger tiles, or use the cuda target");
    std::pmr::vector<void *> parameters = parametersOf(operands, call);
    std::byte *scratch = nullptr;
    if (launch.scratchBytes > sharedBytesOf(launch)) {
      TW_TRY(scratch, memory.allocate(*(SizeExpr(programs) * launch.scratchBytes).constant()));
      parameters.push_back(static_cast<void *>(&scratch));
    }
    std::pmr::vector<EncodedTensorMap> maps(call.memory());
    maps.reserve(launch.tensorMaps.size());
    for (const TensorMap &map : launch.tensorMaps) {
      TW_TRY(maps.emplace_back(), encode(nvidia, map, operands, call.symbols));
      parameters.push_back(&maps.back());
    }
    return launcher.launch(kernelOf(launch), gridOf(launch, programs, call.symbols), parameters,
                           maps.size());
  }

  const Gpu &nvidia;
  mutable Recordings recordings; // which go before the code that they launch
};

class CudaDevice final : public GpuDevice {
public:
  CudaDevice(Gpu gpu, const NvidiaChip &chip)
      : GpuDevice(std::make_unique<Gpu>(std::move(gpu)),
                  {.backend = BackendKind::Cuda, .nvidia = &chip}) {}

  std::string description() const override {
    if (nvidia.isSimulated())
      return fmt::format("the PTX simulator, as {}", target().chipName());
    return fmt::format("{} (sm_{}), CUDA driver {}.{}", nvidia.product, nvidia.sm,
                       nvidia.driverVersion / 1000, nvidia.driverVersion % 1000 / 10);
  }
  int suitability(const Target &target) const override {
    if (target.nvidia == nullptr || !target.nvidia->runsOn(nvidia.sm))
      return 0;
    // Any cubin comes before PTX. Of the code for one chip, cuda's comes first: a tuned one holds
    // the faster of both.
    return (target.nvidia->cubinRunsOn(nvidia.sm) ? 10000 : 0) + target.nvidia->sm * 10 +
           (target.backend == BackendKind::CuTile ? 0 : 1 + static_cast<int>(target.nvidia->reach));
  }

private:
  std::unique_ptr<GpuVariant> createVariant(const Variant &variant) override {
    return std::make_unique<CudaVariant>(variant, *this);
  }

  const Gpu &nvidia = nvidiaGpuOf(*this);
};

} // namespace

const Gpu &nvidiaGpuOf(Device &device) { return static_cast<const Gpu &>(gpuOf(device)); }

std::unique_ptr<Device> createDevice(Gpu gpu, const NvidiaChip &chip) {
  return std::make_unique<CudaDevice>(std::move(gpu), chip);
}

Result<Device *> openGpu(int ordinal) {
  TW_TRY(const Driver *driver, installedDriver());
  return openOnce(driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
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
  return openOnce(&driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
    TW_TRY(Gpu gpu, Gpu::open(driver, ordinal, linkedSimulator));
    return createDevice(std::move(gpu), chip);
  });
}

Result<int> gpuCount() {
  TW_TRY(const Driver *driver, installedDriver());
  int count = 0;
  if (const Code code = driver->deviceGetCount(&count); code != Code::Success)
    return fail(ErrorKind::Device, "cannot count the GPUs: {}", describe(*driver, code));
  if (count == 0)
    return fail(ErrorKind::Device, "the CUDA driver sees no GPU");
  return count;
}

} // namespace tw::cuda
