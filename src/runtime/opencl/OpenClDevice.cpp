#include "runtime/opencl/OpenClDevice.h"

#include "runtime/gpu/GpuDevice.h"
#include "runtime/opencl/Adapters.h"
#include "runtime/opencl/SpirvReader.h"

#include <fmt/ranges.h>

#include <cstdlib>

namespace tw::opencl {
namespace {

using namespace runtime;

constexpr std::string_view kMacros = R"(#define KERNEL __kernel
#define GLOBAL __global
#define THREAD_INDEX ((long)get_global_id(0))
)";

/// Intel's runtime for CPUs writes to freed memory as it copies instructions across barriers. It
/// reads this variable for its first context. -cl-opt-disable is no remedy: it gave wrong results.
void forbidCopiesAcrossBarriers() {
  setenv("CL_CONFIG_LLVM_OPTIONS", "-sycl-barrier-copy-instruction-threshold=0", /*replace=*/0);
}

struct LoadedKernel {
  Gpu::Owned<void> handle;
  std::vector<KernelParameter> parameters;
  /// The arguments are part of the handle, from when they are set until the launch is queued.
  std::mutex mutex;
};

struct Program {
  Gpu::Owned<void> handle;
  std::optional<SpirvModule> spirv; // none for source
  std::map<std::string, LoadedKernel> kernels;
};

/// It has a context of its own, with one queue that runs in order.
class IntelGpu final : public Gpu {
public:
  IntelGpu(const Driver &driver, const Adapter &adapter)
      : driver(driver), adapter(adapter), device(adapter.device) {}

  Status open(int number) {
    TW_TRY(unified, unifiedMemoryOf(driver, adapter.platform));
    if (adapter.isCpu)
      forbidCopiesAcrossBarriers();
    Code code = 0;
    context = driver.createContext(nullptr, 1, &device, nullptr, nullptr, &code);
    TW_CHECK(check(code, "open the OpenCL device"));
    constexpr std::array<uint64_t, 3> kProperties{kQueueProperties, kQueueProfiling, 0};
    queue = driver.createQueue(context, device, kProperties.data(), &code);
    ordinal = number;
    product = askText(driver.getDeviceInfo, device, kDeviceName);
    version = askText(driver.getDeviceInfo, device, kDriverVersion);
    cores = askNumber<int>(driver.getDeviceInfo, device, kDeviceComputeUnits);
    return check(code, "open the OpenCL device");
  }

  Result<Memory> allocate(size_t bytes, size_t) const override {
    Code code = 0;
    void *memory =
        unified.allocateOnDevice(context, device, nullptr, bytes, kBufferAlignment, &code);
    TW_CHECK(check(code, fmt::format("allocate {} bytes on the device", bytes)));
    return ownMemory(static_cast<std::byte *>(memory));
  }

  Result<MappedWord> allocateMappedWord() const override {
    Code code = 0;
    void *memory = unified.allocateOnHost(context, nullptr, sizeof(int32_t), 0, &code);
    TW_CHECK(check(code, "share host memory with the device"));
    return MappedWord{ownMemory(new (memory) std::atomic<int32_t>(0)),
                      static_cast<std::byte *>(memory)};
  }

  Status copy(void *to, const void *from, size_t bytes, Direction, Stream) const override {
    return check(unified.enqueueMemcpy(queue, 0, to, from, bytes, 0, nullptr, nullptr),
                 "copy an array");
  }

  Status synchronize(Stream) const override {
    return check(driver.finish(queue), "finish the device's work");
  }

  Result<LoadedCode> load(const Binary &binary) const override {
    TW_TRY(SpirvModule spirv, readSpirv(binary.code));
    if (spirv.needsDpas && !adapter.chip->hasDpas)
      return fail(ErrorKind::Device,
                  "the code for {} has matrix instructions or 2D block loads, which the device "
                  "opencl:{} cannot run",
                  binary.target.str(), ordinal)
          .note("compile it for xe:{}", adapter.chip->name);
    std::vector<std::string> options = binary.buildOptions;
    if ((askNumber<uint64_t>(driver.getDeviceInfo, device, kDeviceSingleConfig) &
         kRoundsDivisionCorrectly) != 0)
      options.emplace_back("-cl-fp32-correctly-rounded-divide-sqrt");
    Code code = 0;
    Handle program =
        driver.createProgramWithIl(context, binary.code.data(), binary.code.size(), &code);
    TW_CHECK(check(code, "load the SPIR-V"));
    return build(program, fmt::to_string(fmt::join(options, " ")), std::move(spirv));
  }

  Result<LoadedCode> compile(std::string_view source) const override {
    const std::string whole = fmt::format("{}{}", kMacros, source);
    const char *text = whole.c_str();
    Code code = 0;
    Handle program = driver.createProgramWithSource(context, 1, &text, nullptr, &code);
    TW_CHECK(check(code, "load a kernel's source"));
    return build(program, "-cl-kernel-arg-info", std::nullopt);
  }

  Result<Kernel> findKernel(const LoadedCode &loaded, const std::string &name,
                            int64_t) const override {
    Program &program = *static_cast<Program *>(loaded.get());
    LoadedKernel &kernel = program.kernels[name];
    if (kernel.handle)
      return &kernel;
    Code code = 0;
    Handle handle = driver.createKernel(program.handle.get(), name.c_str(), &code);
    TW_CHECK(check(code, fmt::format("find the kernel '{}'", name)));
    kernel.handle = own(handle, driver.releaseKernel);
    kernel.parameters = program.spirv ? program.spirv->kernels[name] : parametersInSource(handle);
    // A hand-written kernel may find an address in memory, which the driver cannot see.
    constexpr uint32_t kTrue = 1;
    TW_CHECK(check(driver.setKernelExecInfo(handle, kIndirectDeviceAccess, sizeof kTrue, &kTrue),
                   "give a kernel the device's memory"));
    return &kernel;
  }

  Status launch(Kernel found, const Grid &grid, std::span<void *> parameters,
                Stream) const override {
    LoadedKernel &kernel = *static_cast<LoadedKernel *>(found);
    std::array<size_t, 3> local{};
    std::array<size_t, 3> global{};
    for (size_t axis = 0; axis < local.size(); ++axis) {
      TW_CHECK(checkBlocks(grid.blocks[axis], INT32_MAX));
      local[axis] = grid.threads[axis];
      global[axis] = grid.blocks[axis] * grid.threads[axis];
    }
    const std::scoped_lock lock(kernel.mutex);
    TW_CHECK(setArguments(kernel, parameters, grid.sharedBytes));
    return check(driver.enqueueKernel(queue, kernel.handle.get(), local.size(), nullptr,
                                      global.data(), local.data(), 0, nullptr, nullptr),
                 "launch a kernel");
  }

  Status record(Event &event) const override {
    Handle marker = nullptr;
    TW_CHECK(check(driver.enqueueMarker(queue, 0, nullptr, &marker), "time the device"));
    event = own(marker, driver.releaseEvent);
    return {};
  }

  Result<double> secondsBetween(const Event &start, const Event &end) const override {
    TW_TRY(const int64_t first, nanosecondsAt(start));
    TW_TRY(const int64_t last, nanosecondsAt(end));
    return static_cast<double>(last - first) / 1e9;
  }

  /// Every call asks this first. A caller's queue would be of another context.
  Result<bool> isCapturing(Stream stream) const override {
    if (stream != nullptr)
      return fail(ErrorKind::Device, "the device opencl takes no stream").note("leave it out");
    return false;
  }

  std::string version; // of the driver

private:
  template <typename T>
  Owned<T> ownMemory(T *memory) const {
    return own(memory, [this](void *it) { unified.blockingFree(context, it); });
  }

  Result<LoadedCode> build(Handle handle, const std::string &options,
                           std::optional<SpirvModule> spirv) const {
    LoadedCode program(new Program{own(handle, driver.releaseProgram), std::move(spirv)},
                       [](void *it) { delete static_cast<Program *>(it); });
    const Status built =
        check(driver.buildProgram(handle, 1, &device, options.c_str(), nullptr, nullptr),
              "build the code for the device");
    if (built)
      return program;
    const std::string log = askText(driver.getProgramBuildInfo, handle, device, kProgramBuildLog);
    return Failure(built.error())
        .note("its options were '{}'; the driver says: {}", options,
              log.empty() ? "nothing" : log.substr(0, log.find_last_not_of('\n') + 1));
  }

  /// The runtime's own kernels take addresses, and numbers of 8 bytes.
  std::vector<KernelParameter> parametersInSource(Handle kernel) const {
    std::vector<KernelParameter> parameters(
        askNumber<uint32_t>(driver.getKernelInfo, kernel, kKernelArgumentCount));
    for (uint32_t index = 0; index < parameters.size(); ++index)
      if (askNumber<uint32_t>(driver.getKernelArgInfo, kernel, index, kKernelArgumentSpace) ==
          kArgumentIsGlobal)
        parameters[index].kind = KernelParameter::Kind::Pointer;
    return parameters;
  }

  /// A parameter in shared memory takes no operand, but the launch's dynamic bytes.
  Status setArguments(const LoadedKernel &kernel, std::span<void *> operands,
                      int64_t sharedBytes) const {
    using enum KernelParameter::Kind;
    const size_t wanted =
        kernel.parameters.size() -
        std::ranges::count(kernel.parameters, SharedMemory, &KernelParameter::kind);
    if (wanted != operands.size())
      return fail(ErrorKind::Input, "a kernel takes {} operands, and its launch has {}", wanted,
                  operands.size());
    Handle handle = kernel.handle.get();
    auto next = operands.begin();
    for (uint32_t index = 0; const auto [kind, bytes] : kernel.parameters) {
      const Code code =
          kind == Value ? driver.setKernelArg(handle, index, bytes, *next++)
          : kind == Pointer
              ? unified.setKernelArgPointer(handle, index, addressIn(*next++))
              : driver.setKernelArg(handle, index, std::max<int64_t>(sharedBytes, 1), nullptr);
      TW_CHECK(check(code, "give a kernel its arguments"));
      ++index;
    }
    return {};
  }

  static const void *addressIn(const void *operand) {
    const void *address = nullptr;
    std::memcpy(static_cast<void *>(&address), operand, sizeof address);
    return address;
  }

  Result<int64_t> nanosecondsAt(const Event &event) const {
    int64_t time = 0;
    TW_CHECK(
        check(driver.getEventProfilingInfo(event.get(), kProfilingEnd, sizeof time, &time, nullptr),
              "time the device"));
    return time;
  }

  const Driver &driver;
  const Adapter adapter;
  Handle device;
  UnifiedMemory unified{};
  Handle context = nullptr;
  Handle queue = nullptr;
};

class OpenClDevice final : public GpuDevice {
public:
  OpenClDevice(std::unique_ptr<IntelGpu> gpu, const IntelChip &chip)
      : GpuDevice(std::move(gpu), {.backend = BackendKind::Xe, .intel = &chip}) {}

  std::string description() const override {
    return fmt::format("{} ({} DPAS), OpenCL driver {}", gpu().product,
                       target().intel->hasDpas ? "with" : "no",
                       static_cast<const IntelGpu &>(gpu()).version);
  }

  /// The driver compiles any chip's SPIR-V, unless it turns out to have instructions that we lack.
  int suitability(const Target &other) const override {
    const IntelChip *own = target().intel;
    if (other.intel == nullptr)
      return 0;
    return other.intel == own ? 3 : other.intel->hasDpas == own->hasDpas ? 2 : 1;
  }
};

} // namespace

Result<int> gpuCount() {
  return installedAdapters().map([](const auto &all) { return static_cast<int>(all.size()); });
}

Result<Device *> openGpu(int ordinal) {
  TW_TRY(const Driver *driver, installedDriver());
  return openOnce(driver, ordinal, [&]() -> Result<std::unique_ptr<Device>> {
    const Adapter &adapter = (*installedAdapters())[ordinal];
    auto gpu = std::make_unique<IntelGpu>(*driver, adapter);
    TW_CHECK(gpu->open(ordinal));
    return std::make_unique<OpenClDevice>(std::move(gpu), *adapter.chip);
  });
}

} // namespace tw::opencl
