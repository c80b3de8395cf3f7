// A HIP runtime without a GPU, written against AMD's header. Device memory is host memory, all work
// is done at once, and a call that the real one would refuse is refused.
//
// MOCK_HIP_ARCH lists the GPUs, with commas between them. Kernels of a code object run in the
// emulator if it carries its IR, and otherwise do nothing.
#include "Hiprtc.h"
#include "amdgpu/Emulator.h"

#include <hip/hip_runtime_api.h>

#include <dlfcn.h>
#include <elf.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
struct ihipModuleSymbol_t {
  hipModule_t module;
  std::string name;
};

struct ihipModule_t {
  std::string_view image;
  int device;
  std::unique_ptr<mock::HostCode> hostCode; // if it came from Hiprtc.cpp
  std::map<std::string, ihipModuleSymbol_t> functions;
  std::unique_ptr<tw::amdgpu::CodeObject> emulated;
};

struct ihipEvent_t {
  std::chrono::steady_clock::time_point recorded;
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr size_t kMemoryBytes = size_t{4} << 30;
constexpr size_t kAlignment = 256;
constexpr int kUnwritten = 0xFF;
/// What is launched on this stream counts as captured in a graph.
const auto kCapturingStream = reinterpret_cast<hipStream_t>(0xCA);

struct Allocation {
  size_t bytes;
  int device;
};

std::mutex mutex;
auto &allocations = *new std::map<const char *, Allocation>;
std::atomic<int> liveHandles;

thread_local int currentDevice = 0;
thread_local hipError_t lastError = hipSuccess;
thread_local std::string lastFault; // of an emulated kernel
thread_local hipStreamCaptureMode captureMode = hipStreamCaptureModeGlobal;

const std::vector<std::string> &architectures() {
  static const auto &all = *[] {
    const char *chosen = std::getenv("MOCK_HIP_ARCH");
    std::istringstream list(chosen ? chosen
                                   : "gfx90a:sramecc+:xnack-,gfx942,gfx950,gfx1100,gfx1201");
    auto *names = new std::vector<std::string>;
    for (std::string name; std::getline(list, name, ',');)
      names->push_back(name);
    return names;
  }();
  return all;
}

bool isDevice(int device) { return device >= 0 && device < std::ssize(architectures()); }
std::string chipOf(int device) {
  return architectures()[device].substr(0, architectures()[device].find(':'));
}
size_t sharedBytesOf(int device) { return (chipOf(device) == "gfx950" ? 160 : 64) << 10; }

hipError_t refuse(hipError_t error) { return lastError = error; }

/// Whether one allocation of the current device holds these bytes.
bool isOnDevice(const void *pointer, size_t bytes) {
  const auto *start = static_cast<const char *>(pointer);
  const std::scoped_lock lock(mutex);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin())
    return false;
  --found;
  return found->second.device == currentDevice &&
         start + bytes <= found->first + found->second.bytes;
}

tw::amdgpu::CodeObject *emulate(std::string_view hsaco) {
  static void *const kLibrary = dlopen("libamdgpu_emulator.so", RTLD_NOW);
  return reinterpret_cast<decltype(&tw::amdgpu::twEmulate)>(dlsym(kLibrary, "twEmulate"))(hsaco);
}

} // namespace

/// Allocations, modules and events, for the tests of leaks.
extern "C" int mockLiveHandles() { return liveHandles; }

hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipGetLastError() { return std::exchange(lastError, hipSuccess); }

hipError_t hipRuntimeGetVersion(int *version) {
  *version = 70100000;
  return hipSuccess;
}

const char *hipGetErrorString(hipError_t error) {
  if (error == hipErrorLaunchFailure)
    return lastFault.c_str();
  return error == hipErrorOutOfMemory      ? "out of memory"
         : error == hipErrorNoBinaryForGpu ? "no kernel image is available"
         : error == hipErrorNotFound       ? "named symbol not found"
                                           : "invalid argument";
}

hipError_t hipGetDeviceCount(int *count) {
  *count = static_cast<int>(architectures().size());
  return *count > 0 ? hipSuccess : refuse(hipErrorNoDevice);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  if (!isDevice(device))
    return refuse(hipErrorInvalidDevice);
  *properties = {
      .name = "Mock GPU", .sharedMemPerBlock = sharedBytesOf(device), .multiProcessorCount = 2};
  architectures()[device].copy(properties->gcnArchName, sizeof properties->gcnArchName - 1);
  return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
  *device = currentDevice;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  if (!isDevice(device))
    return refuse(hipErrorInvalidDevice);
  currentDevice = device;
  return hipSuccess;
}

hipError_t hipMalloc(void **pointer, size_t bytes) {
  if (bytes > kMemoryBytes || posix_memalign(pointer, kAlignment, bytes) != 0)
    return refuse(hipErrorOutOfMemory);
  std::memset(*pointer, kUnwritten, bytes);
  const std::scoped_lock lock(mutex);
  allocations[static_cast<char *>(*pointer)] = {bytes, currentDevice};
  ++liveHandles;
  return hipSuccess;
}

hipError_t hipFree(void *pointer) {
  const std::scoped_lock lock(mutex);
  if (allocations.erase(static_cast<char *>(pointer)) == 0)
    return refuse(hipErrorInvalidValue);
  std::free(pointer);
  --liveHandles;
  return hipSuccess;
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
  return (flags & hipHostMallocMapped) != 0 ? hipMalloc(pointer, bytes)
                                            : refuse(hipErrorInvalidValue);
}

hipError_t hipHostGetDevicePointer(void **pointer, void *host, unsigned) {
  *pointer = host;
  return isOnDevice(host, 1) ? hipSuccess : refuse(hipErrorInvalidValue);
}

hipError_t hipHostFree(void *pointer) { return hipFree(pointer); }

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t) {
  if (isOnDevice(to, bytes) != (kind != hipMemcpyDeviceToHost) ||
      isOnDevice(from, bytes) != (kind != hipMemcpyHostToDevice))
    return refuse(hipErrorInvalidValue);
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t hipDeviceSynchronize() { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t stream) {
  return stream == kCapturingStream ? refuse(hipErrorStreamCaptureUnsupported) : hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
  *status = stream == kCapturingStream ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
  std::swap(*mode, captureMode);
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  const auto &header = *static_cast<const Elf64_Ehdr *>(image);
  if (std::memcmp(image, ELFMAG, SELFMAG) != 0)
    return refuse(hipErrorInvalidImage);
  const std::string_view bytes(static_cast<const char *>(image),
                               header.e_shoff + header.e_shnum * header.e_shentsize);
  const bool isForGpu = header.e_machine == EM_AMDGPU;
  if (isForGpu && bytes.find("amdhsa--" + chipOf(currentDevice)) == bytes.npos)
    return refuse(hipErrorNoBinaryForGpu);
  *module = new ihipModule_t{bytes, currentDevice,
                             isForGpu ? nullptr : std::make_unique<mock::HostCode>(bytes)};
  if (isForGpu && bytes.find(".tilewright.ir") != bytes.npos)
    (*module)->emulated.reset(emulate(bytes));
  ++liveHandles;
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  delete module;
  --liveHandles;
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  const std::string symbol = name + std::string(module->hostCode ? "" : ".kd") + '\0';
  if (module->image.find(symbol) == module->image.npos)
    return refuse(hipErrorNotFound);
  *function = &module->functions.try_emplace(name, module, name).first->second;
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY,
                                 unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
                                 unsigned sharedBytes, hipStream_t, void **parameters, void **) {
  const ihipModule_t &module = *function->module;
  const uint64_t threads = uint64_t{blockX} * blockY * blockZ;
  if (module.device != currentDevice || threads == 0 || threads > 1024 || gridX == 0 ||
      gridY == 0 || gridZ == 0 || sharedBytes > sharedBytesOf(currentDevice))
    return refuse(hipErrorInvalidValue);
  if (module.hostCode)
    module.hostCode->launch(gridX, blockX, parameters);
  if (!module.emulated)
    return hipSuccess;
  const tw::amdgpu::Launch launch{
      {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, parameters, isOnDevice};
  if (const std::optional<std::string> fault = module.emulated->run(function->name, launch)) {
    lastFault = *fault;
    return refuse(hipErrorLaunchFailure);
  }
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t *event) {
  *event = new ihipEvent_t;
  ++liveHandles;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  --liveHandles;
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  event->recorded = std::chrono::steady_clock::now();
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count();
  return hipSuccess;
}
