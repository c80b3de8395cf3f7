#include "runtime/hip/HipDevice.h"

#include "runtime/gpu/GpuDevice.h"
#include "runtime/hip/HipDriver.h"

#include <algorithm>

namespace tw::hip {
namespace {

using namespace runtime;

/// It shares the GPU with PyTorch, and leaves the thread's current one as it was.
class AmdGpu final : public Gpu {
public:
  explicit AmdGpu(const Driver &driver) : driver(driver) {}

  Status open(int number) {
    Properties properties{};
    TW_CHECK(check(driver.runtimeGetVersion(&version), "open the GPU"));
    TW_CHECK(check(driver.getDeviceProperties(&properties, number), "open the GPU"));
    ordinal = number;
    product = properties.name.data();
    cores = properties.multiProcessorCount;
    architecture = properties.gcnArchName.data();
    mostSharedBytes = static_cast<int64_t>(properties.sharedMemPerBlock);
    return {};
  }

  Result<Memory> allocate(size_t bytes, size_t) const override {
    void *memory = nullptr;
    if (const Code code = driver.malloc(&memory, bytes); code != Code::Success)
      return explain(code, fmt::format("allocate {} bytes on the GPU", bytes));
    return own(static_cast<std::byte *>(memory), driver.free);
  }

  Result<MappedWord> allocateMappedWord() const override {
    constexpr std::string_view kAction = "share host memory with the GPU";
    void *memory = nullptr;
    TW_CHECK(
        check(driver.hostMalloc(&memory, sizeof(int32_t), kHostMallocMapped | kHostMallocCoherent),
              kAction));
    MappedWord word{own(new (memory) std::atomic<int32_t>(0), driver.hostFree)};
    void *address = nullptr;
    TW_CHECK(check(driver.hostGetDevicePointer(&address, memory, 0), kAction));
    word.onDevice = static_cast<std::byte *>(address);
    return word;
  }

  Status copy(void *to, const void *from, size_t bytes, Direction direction,
              Stream stream) const override {
    const CopyKind kind = direction == Direction::ToGpu    ? CopyKind::HostToDevice
                          : direction == Direction::ToHost ? CopyKind::DeviceToHost
                                                           : CopyKind::DeviceToDevice;
    return check(driver.memcpyAsync(to, from, bytes, kind, stream), "copy an array");
  }

  Status synchronize(Stream stream) const override {
    return check(driver.streamSynchronize(stream), "finish the GPU's work");
  }

  Result<LoadedCode> load(const Binary &binary) const override {
    return loadImage(std::string(binary.code));
  }

  Result<LoadedCode> compile(std::string_view source) const override {
    TW_TRY(std::string image, compileSource(source, architecture));
    return loadImage(std::move(image));
  }

  Result<Kernel> findKernel(const LoadedCode &code, const std::string &name,
                            int64_t sharedBytes) const override {
    if (sharedBytes > mostSharedBytes)
      return fail(ErrorKind::Device,
                  "the kernel '{}' needs {} bytes of shared memory, and the GPU has {}", name,
                  sharedBytes, mostSharedBytes);
    Kernel kernel = nullptr;
    TW_CHECK(check(driver.moduleGetFunction(&kernel, code.get(), name.c_str()),
                   fmt::format("find the kernel '{}'", name)));
    return kernel;
  }

  Status launch(Kernel kernel, const Grid &grid, std::span<void *> parameters,
                Stream stream) const override {
    const auto &[blocks, threads, sharedBytes] = grid;
    for (size_t axis = 0; axis < blocks.size(); ++axis) // A dispatch counts threads, in 32 bits.
      TW_CHECK(checkBlocks(blocks[axis], UINT32_MAX / std::max<int64_t>(threads[axis], 2)));
    return check(driver.moduleLaunchKernel(kernel, blocks[0], blocks[1], blocks[2], threads[0],
                                           threads[1], threads[2], sharedBytes, stream,
                                           parameters.data(), nullptr),
                 "launch a kernel");
  }

  Status record(Event &event) const override {
    if (Handle made = nullptr; !event) {
      TW_CHECK(check(driver.eventCreate(&made), "time the GPU"));
      event = own(made, driver.eventDestroy);
    }
    return check(driver.eventRecord(event.get(), nullptr), "time the GPU");
  }

  Result<double> secondsBetween(const Event &start, const Event &end) const override {
    float milliseconds = 0;
    TW_CHECK(check(driver.eventElapsedTime(&milliseconds, start.get(), end.get()), "time the GPU"));
    return milliseconds / 1e3;
  }

  Result<bool> isCapturing(Stream stream) const override {
    CaptureStatus status = CaptureStatus::None;
    TW_CHECK(check(driver.streamIsCapturing(stream, &status), "use the stream"));
    return status != CaptureStatus::None;
  }

  Status despiteCapture(const std::function<Status()> &body) const override {
    CaptureMode mode = CaptureMode::Relaxed;
    TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "relax a stream's capture"));
    Status status = body();
    TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "resume a stream's capture"));
    return status;
  }

  std::string architecture; // "gfx90a:sramecc+:xnack-"
  int version = 0;          // 60443483 for HIP 6.4

private:
  Result<int> enter() const override {
    int before = 0;
    TW_CHECK(check(driver.getDevice(&before), "choose the GPU"));
    if (before != ordinal)
      TW_CHECK(check(driver.setDevice(ordinal), "choose the GPU"));
    return before;
  }

  Status leave(int before) const override {
    return before == ordinal ? Status() : check(driver.setDevice(before), "leave the GPU");
  }

  /// The runtime may read the image for as long as the module is loaded.
  Result<LoadedCode> loadImage(std::string bytes) const {
    const auto image = std::make_shared<const std::string>(std::move(bytes));
    Handle module = nullptr;
    TW_CHECK(check(driver.moduleLoadData(&module, image->data()), "load the GPU code"));
    return own(module, [this, image](Handle it) {
      driver.deviceSynchronize(); // Its kernels may still be queued.
      driver.moduleUnload(it);
    });
  }

  Status check(Code code, std::string_view action) const {
    return code == Code::Success ? Status() : explain(code, action);
  }

  Failure explain(Code code, std::string_view action) const {
    driver.getLastError(); // or PyTorch would take it for an error of its own
    return fail(ErrorKind::Device, "cannot {}: {}", action, describe(driver, code));
  }

  const Driver &driver;
  int64_t mostSharedBytes = 0;
};

class HipDevice final : public GpuDevice {
public:
  HipDevice(std::unique_ptr<AmdGpu> gpu, const AmdChip &chip)
      : GpuDevice(std::move(gpu), {.backend = BackendKind::Rocm, .amd = &chip}) {}

  std::string description() const override {
    const auto &amd = static_cast<const AmdGpu &>(gpu());
    return fmt::format("{} ({}), HIP {}.{}", amd.product, amd.architecture,
                       amd.version / 10'000'000, amd.version / 100'000 % 100);
  }
  int suitability(const Target &other) const override { return other.amd == target().amd ? 1 : 0; }
};

} // namespace

Result<int> gpuCount() {
  TW_TRY(const Driver *driver, installedDriver());
  int count = 0;
  const Code code = driver->getDeviceCount(&count);
  if (code != Code::Success && code != Code::NoDevice)
    return fail(ErrorKind::Device, "cannot count the GPUs: {}", describe(*driver, code));
  if (count == 0)
    return fail(ErrorKind::Device, "the HIP runtime sees no GPU");
  return count;
}

Result<Device *> openGpu(int ordinal) {
  TW_TRY(const Driver *driver, installedDriver());
  return openOnce(driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
    auto gpu = std::make_unique<AmdGpu>(*driver);
    TW_CHECK(gpu->open(ordinal));
    const std::string name = gpu->architecture.substr(0, gpu->architecture.find(':'));
    const auto chip = std::ranges::find(amdChips(), name, &AmdChip::name);
    if (chip == amdChips().end())
      return fail(ErrorKind::Device, "the GPU {} is {}, for which there is no target", gpu->product,
                  name)
          .note("`tilewright targets` lists the chips");
    return std::make_unique<HipDevice>(std::move(gpu), *chip);
  });
}

} // namespace tw::hip
