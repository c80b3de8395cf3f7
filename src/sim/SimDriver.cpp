// The simulator as a CUDA driver. It has one device for each chip record, and they share one
// memory. All work is done before a call returns, so streams have nothing to order.
#include "runtime/cuda/CudaDriver.h"
#include "runtime/cuda/TilePtx.h"
#include "sim/Simulator.h"
#include "sim/TensorMap.h"
#include "sim/ptx/Program.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>

namespace tw::cuda {

struct OpaqueFunction {
  const sim::Kernel *kernel = nullptr;
  const NvidiaChip *chip = nullptr;
  std::atomic<int64_t> maxDynamicSharedBytes = 0;
  bool isTile = false;
};

/// It notes the host's clock, which says nothing of how long a GPU would take.
struct OpaqueEvent {
  std::chrono::steady_clock::time_point recorded;
};

struct OpaqueModule {
  std::unique_ptr<sim::Module> module;
  const NvidiaChip *chip;
  /// From CUDA Tile. Its kernels choose their own blocks, and declare all their shared memory.
  bool isTile;
  std::mutex mutex;
  std::map<const sim::Kernel *, OpaqueFunction> functions;
};

/// A launch, with copies of its parameters.
struct OpaqueGraphNode {
  size_t number;
  KernelNode launch;
  std::vector<std::vector<std::byte>> parameters;
};

/// Its nodes run one after the other.
struct OpaqueGraph {
  std::deque<OpaqueGraphNode> nodes;
};
struct OpaqueGraphExec : OpaqueGraph {};

} // namespace tw::cuda

namespace tw::sim {
namespace {

using cuda::Code;
using cuda::DevicePointer;

/// The newest CUDA release whose PTX the simulator has been tried on.
constexpr int kDriverVersion = 13020;
/// So few that blocks which stay on their cores take several programs, even of a small launch.
constexpr int kCores = 4;

/// Never destroyed: buffers may be freed while the process exits.
DeviceMemory &memory() {
  static auto *const instance = new DeviceMemory;
  return *instance;
}

thread_local std::vector<const NvidiaChip *> contextStack; // a context is its chip's record
thread_local std::optional<Error> lastFault;
thread_local Counters counted;

Code refuse(Code code, const Status &why) {
  lastFault = why.error();
  return code;
}

template <typename... Args>
Code refuse(Code code, fmt::format_string<Args...> format, Args &&...args) {
  return refuse(code, fail(ErrorKind::Simulation, format, std::forward<Args>(args)...));
}

Code refuseWithoutContext() { return refuse(Code::InvalidContext, "no context is current"); }

template <typename Use>
Code withChip(int device, Use use) {
  if (device < 0 || device >= std::ssize(nvidiaChips()))
    return refuse(Code::InvalidDevice, "the simulator has no device {}", device);
  use(nvidiaChips()[device]);
  return Code::Success;
}

//===--- Devices and contexts ---===//

Code driverGetVersion(int *version) {
  *version = kDriverVersion;
  return Code::Success;
}

Code getErrorString(Code code, const char **text) {
  *text = code == Code::Success ? "no error" : "the simulator found a fault";
  return Code::Success;
}

Code deviceGetCount(int *count) {
  *count = int(nvidiaChips().size());
  return Code::Success;
}

Code deviceGet(int *device, int ordinal) {
  return withChip(ordinal, [&](const NvidiaChip &) { *device = ordinal; });
}

Code deviceGetName(char *name, int capacity, int device) {
  return withChip(device, [&](const NvidiaChip &chip) {
    *fmt::format_to_n(name, capacity - 1, "simulated {}", chip.name).out = '\0';
  });
}

Code deviceGetAttribute(int *value, cuda::DeviceAttribute attribute, int device) {
  return withChip(device, [&](const NvidiaChip &chip) {
    using enum cuda::DeviceAttribute;
    *value = attribute == MultiprocessorCount      ? kCores
             : attribute == ComputeCapabilityMajor ? chip.sm / 10
                                                   : chip.sm % 10;
  });
}

Code devicePrimaryCtxRetain(cuda::Context *context, int device) {
  return withChip(device, [&](const NvidiaChip &chip) {
    *context = reinterpret_cast<cuda::Context>(const_cast<NvidiaChip *>(&chip));
  });
}

Code ctxPushCurrent(cuda::Context context) {
  contextStack.push_back(reinterpret_cast<const NvidiaChip *>(context));
  return Code::Success;
}

Code ctxPopCurrent(cuda::Context *context) {
  if (contextStack.empty())
    return refuseWithoutContext();
  if (context)
    *context = reinterpret_cast<cuda::Context>(const_cast<NvidiaChip *>(contextStack.back()));
  contextStack.pop_back();
  return Code::Success;
}

//===--- Modules and launches ---===//

Code moduleLoadDataEx(cuda::ModuleHandle *handle, const void *image, unsigned, cuda::JitOption *,
                      void **) {
  if (contextStack.empty())
    return refuseWithoutContext();
  auto module = Module::load(static_cast<const char *>(image), "<ptx>", memory());
  if (!module) {
    module.error().kind = ErrorKind::Simulation;
    return refuse(Code::InvalidPtx, Failure(module.error()));
  }
  if ((*module)->sm() > contextStack.back()->sm)
    return refuse(Code::NoBinaryForGpu, "PTX for sm_{} cannot run on {}", (*module)->sm(),
                  contextStack.back()->name);
  const bool isTile =
      std::string_view(static_cast<const char *>(image)).starts_with(cuda::kTilePtxHeading);
  *handle = new cuda::OpaqueModule{std::move(*module), contextStack.back(), isTile};
  return Code::Success;
}

Code moduleGetFunction(cuda::FunctionHandle *handle, cuda::ModuleHandle module, const char *name) {
  const Result<const Kernel *> kernel = module->module->kernel(name);
  if (!kernel)
    return refuse(Code::NotFound, Failure(kernel.error()));
  const int64_t staticBytes = (*kernel)->staticSharedBytes();
  const int64_t allowed =
      module->isTile ? module->chip->limits.sharedBytesPerGroup : cuda::kDefaultSharedBytes;
  if (staticBytes > allowed)
    return refuse(Code::InvalidPtx, "'{}' has {} bytes of static shared memory; {} are allowed",
                  name, staticBytes, allowed);
  const std::scoped_lock lock(module->mutex);
  *handle = &module->functions[*kernel];
  if (!(*handle)->kernel) {
    (*handle)->kernel = *kernel;
    (*handle)->chip = module->chip;
    (*handle)->maxDynamicSharedBytes = module->isTile ? 0 : allowed - staticBytes;
    (*handle)->isTile = module->isTile;
  }
  return Code::Success;
}

Code funcSetAttribute(cuda::FunctionHandle function, cuda::FunctionAttribute, int bytes) {
  const NvidiaChip &chip = *function->chip;
  const int64_t total = bytes + function->kernel->staticSharedBytes();
  if (bytes < 0 || total > chip.limits.sharedBytesPerGroup)
    return refuse(Code::InvalidValue, "'{}' asks for {} bytes of shared memory; {} has {}",
                  function->kernel->entry->name, total, chip.name, chip.limits.sharedBytesPerGroup);
  function->maxDynamicSharedBytes = bytes;
  return Code::Success;
}

Code launchKernel(cuda::FunctionHandle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                  unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                  cuda::Stream, void **parameters, void **extra) {
  const Kernel &kernel = *function->kernel;
  LaunchOptions options{{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes};
  if (function->isTile && options.block.count() != 1)
    return refuse(Code::InvalidValue, "the Tile kernel '{}' takes a block of (1,1,1), not {}",
                  kernel.entry->name, options.block.str());
  if (function->isTile)
    options.block = kernel.requiredBlock.value_or(options.block);
  if (contextStack.empty())
    return refuseWithoutContext();
  if (extra || (!parameters && !kernel.entry->parameters.empty()))
    return refuse(Code::InvalidValue, "the simulator takes arguments only as a list of pointers");
  if (const Status allowed = checkLaunch(kernel, options, function->chip->limits); !allowed)
    return refuse(Code::InvalidValue, allowed);
  if (sharedBytes > function->maxDynamicSharedBytes)
    return refuse(Code::InvalidValue,
                  "'{}' is launched with {} bytes of dynamic shared memory, but has opted in to {}",
                  kernel.entry->name, sharedBytes, function->maxDynamicSharedBytes.load());

  const Result<Counters> counters = launch(kernel, options, parameters);
  if (!counters)
    return refuse(Code::LaunchFailed, Failure(counters.error()));
  for (const auto &[name, count] : *counters)
    counted[name] += count;
  return Code::Success;
}

Code tensorMapEncodeTiled(cuda::EncodedTensorMap *encoded, cuda::TensorType type, uint32_t rank,
                          void *address, const uint64_t *sizes, const uint64_t *strides,
                          const uint32_t *box, const uint32_t *steps,
                          cuda::TensorInterleave interleave, cuda::TensorSwizzle swizzle,
                          cuda::TensorPromotion, cuda::TensorFill fill) {
  using enum cuda::TensorType;
  if ((type != U8 && type != U16 && type != U32 && type != U64) ||
      interleave != cuda::TensorInterleave::None || fill != cuda::TensorFill::Zeros ||
      std::count(steps, steps + rank, 1) != rank)
    return refuse(Code::InvalidValue, "the simulator knows only dense tensor maps of unsigned "
                                      "integers that are filled with zeros");
  TensorMap map{.rank = rank,
                .address = reinterpret_cast<Address>(address),
                .strides = {type == U64 ? 8U : 1U << int(type)},
                .swizzle = swizzle == cuda::TensorSwizzle::None ? 0 : 16U << int(swizzle)};
  for (uint32_t dim = 0; dim < std::min<uint32_t>(rank, kMaxTensorRank); ++dim) {
    map.sizes[dim] = sizes[dim];
    map.box[dim] = box[dim];
    if (dim > 0)
      map.strides[dim] = strides[dim - 1];
  }
  const Result<TensorMap::Bytes> bytes = map.encode();
  if (!bytes)
    return refuse(Code::InvalidValue, Failure(bytes.error()));
  encoded->opaque = *bytes;
  return Code::Success;
}

//===--- Graphs ---===//

cuda::OpaqueGraphNode nodeFor(size_t number, const cuda::KernelNode &launch) {
  cuda::OpaqueGraphNode node{number, launch};
  for (const Extent &parameter : launch.function->kernel->entry->parameters) {
    const auto *bytes = static_cast<const std::byte *>(launch.parameters[node.parameters.size()]);
    node.parameters.emplace_back(bytes, bytes + parameter.size);
  }
  return node;
}

Code graphCreate(cuda::Graph *graph, unsigned) {
  *graph = new cuda::OpaqueGraph;
  return Code::Success;
}

Code graphAddKernelNode(cuda::GraphNode *node, cuda::Graph graph, const cuda::GraphNode *after,
                        size_t count, const cuda::KernelNode *launch) {
  auto &nodes = graph->nodes;
  if (!nodes.empty() && std::count(after, after + count, &nodes.back()) == 0)
    return refuse(Code::InvalidValue,
                  "in the simulator, a graph's node must depend on the one before it");
  *node = &nodes.emplace_back(nodeFor(nodes.size(), *launch));
  return Code::Success;
}

Code graphInstantiateWithFlags(cuda::GraphExec *exec, cuda::Graph graph, unsigned long long) {
  *exec = new cuda::OpaqueGraphExec{*graph};
  return Code::Success;
}

Code graphExecKernelNodeSetParams(cuda::GraphExec exec, cuda::GraphNode node,
                                  const cuda::KernelNode *launch) {
  if (node->number >= exec->nodes.size())
    return refuse(Code::InvalidValue, "the graph was instantiated without that node");
  exec->nodes[node->number] = nodeFor(node->number, *launch);
  return Code::Success;
}

Code graphLaunch(cuda::GraphExec exec, cuda::Stream stream) {
  for (auto &[number, launch, copies] : exec->nodes) {
    std::vector<void *> parameters;
    parameters.reserve(copies.size());
    for (std::vector<std::byte> &bytes : copies)
      parameters.push_back(bytes.data());
    const auto &[grid, block] = std::tie(launch.grid, launch.block);
    if (const Code code =
            launchKernel(launch.function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                         launch.sharedBytes, stream, parameters.data(), launch.extra);
        code != Code::Success)
      return code;
  }
  return Code::Success;
}

template <typename Handle>
Code destroy(Handle handle) {
  delete handle;
  return Code::Success;
}

/// Nothing can begin a capture here.
Code streamIsCapturing(cuda::Stream, cuda::CaptureStatus *status) {
  *status = cuda::CaptureStatus::None;
  return Code::Success;
}

Code threadExchangeStreamCaptureMode(cuda::CaptureMode *mode) {
  thread_local cuda::CaptureMode current = cuda::CaptureMode::Global;
  std::swap(current, *mode);
  return Code::Success;
}

//===--- Memory ---===//

Code memAllocAtOffset(DevicePointer *pointer, size_t bytes, size_t offset) {
  if (contextStack.empty())
    return refuseWithoutContext();
  const Result<Address> address = memory().allocate(bytes, {}, offset);
  if (!address)
    return refuse(Code::OutOfMemory, Failure(address.error()));
  *pointer = *address;
  return Code::Success;
}

Code memAlloc(DevicePointer *pointer, size_t bytes) {
  if (bytes == 0)
    return refuse(Code::InvalidValue, "an allocation cannot be empty");
  return memAllocAtOffset(pointer, bytes, 0);
}

Code memFree(DevicePointer pointer) {
  if (pointer != 0 && !memory().release(pointer))
    return refuse(Code::InvalidValue, "no allocation starts at {:#x}", pointer);
  return Code::Success;
}

template <typename Use>
Code withBytes(DevicePointer pointer, size_t size, Use use) {
  if (size == 0)
    return Code::Success;
  const Result<std::span<std::byte>> bytes = memory().bytesAt(pointer, size);
  if (!bytes)
    return refuse(Code::InvalidValue, Failure(bytes.error()));
  use(bytes->data());
  return Code::Success;
}

/// The device addresses of what memHostAlloc gave. Never destroyed, like the memory.
struct MappedMemory {
  std::mutex mutex;
  std::map<void *, DevicePointer> addresses;
};
MappedMemory &mapped = *new MappedMemory;

Code memHostAlloc(void **pointer, size_t size, unsigned) {
  DevicePointer address = 0;
  if (const Code code = memAlloc(&address, size); code != Code::Success)
    return code;
  return withBytes(address, size, [&](std::byte *bytes) {
    const std::scoped_lock lock(mapped.mutex);
    mapped.addresses[bytes] = address;
    *pointer = bytes;
  });
}

Code memHostGetDevicePointer(DevicePointer *pointer, void *host, unsigned) {
  const std::scoped_lock lock(mapped.mutex);
  if (!mapped.addresses.contains(host))
    return refuse(Code::InvalidValue, "no mapped host memory starts at {}", host);
  *pointer = mapped.addresses[host];
  return Code::Success;
}

Code memFreeHost(void *host) {
  DevicePointer address = 0;
  if (const Code code = memHostGetDevicePointer(&address, host, 0); code != Code::Success)
    return code;
  const std::scoped_lock lock(mapped.mutex);
  mapped.addresses.erase(host);
  return memFree(address);
}

Code memcpyHtoDAsync(DevicePointer to, const void *from, size_t size, cuda::Stream) {
  return withBytes(to, size, [&](std::byte *bytes) { std::memcpy(bytes, from, size); });
}

Code memcpyDtoHAsync(void *to, DevicePointer from, size_t size, cuda::Stream) {
  return withBytes(from, size, [&](const std::byte *bytes) { std::memcpy(to, bytes, size); });
}

Code memcpyDtoDAsync(DevicePointer to, DevicePointer from, size_t size, cuda::Stream stream) {
  std::vector<std::byte> bytes(size);
  const Code read = memcpyDtoHAsync(bytes.data(), from, size, stream);
  return read == Code::Success ? memcpyHtoDAsync(to, bytes.data(), size, stream) : read;
}

Code eventCreate(cuda::Event *event, unsigned) {
  *event = new cuda::OpaqueEvent;
  return Code::Success;
}

Code eventRecord(cuda::Event event, cuda::Stream) {
  event->recorded = std::chrono::steady_clock::now();
  return Code::Success;
}

Code eventElapsedTime(float *milliseconds, cuda::Event start, cuda::Event end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count();
  return Code::Success;
}

constexpr cuda::Simulator kSimulator{
    .driver = {.init = [](unsigned) { return Code::Success; },
               .driverGetVersion = driverGetVersion,
               .getErrorString = getErrorString,
               .deviceGetCount = deviceGetCount,
               .deviceGet = deviceGet,
               .deviceGetName = deviceGetName,
               .deviceGetAttribute = deviceGetAttribute,
               .devicePrimaryCtxRetain = devicePrimaryCtxRetain,
               .ctxPushCurrent = ctxPushCurrent,
               .ctxPopCurrent = ctxPopCurrent,
               .moduleLoadDataEx = moduleLoadDataEx,
               .moduleUnload = destroy,
               .moduleGetFunction = moduleGetFunction,
               .funcSetAttribute = funcSetAttribute,
               .launchKernel = launchKernel,
               .tensorMapEncodeTiled = tensorMapEncodeTiled,
               .memAlloc = memAlloc,
               .memFree = memFree,
               .memHostAlloc = memHostAlloc,
               .memHostGetDevicePointer = memHostGetDevicePointer,
               .memFreeHost = memFreeHost,
               .memcpyHtoDAsync = memcpyHtoDAsync,
               .memcpyDtoHAsync = memcpyDtoHAsync,
               .memcpyDtoDAsync = memcpyDtoDAsync,
               .streamSynchronize = [](cuda::Stream) { return Code::Success; },
               .streamIsCapturing = streamIsCapturing,
               .threadExchangeStreamCaptureMode = threadExchangeStreamCaptureMode,
               .graphCreate = graphCreate,
               .graphDestroy = destroy,
               .graphLaunch = graphLaunch,
               .graphExecDestroy = destroy,
               .graphAddKernelNode = graphAddKernelNode,
               .graphInstantiateWithFlags = graphInstantiateWithFlags,
               .graphExecKernelNodeSetParams = graphExecKernelNodeSetParams,
               .eventCreate = eventCreate,
               .eventDestroy = destroy,
               .eventRecord = eventRecord,
               .eventElapsedTime = eventElapsedTime},
    .memAllocAtOffset = memAllocAtOffset,
    .takeFault = [] { return std::exchange(lastFault, std::nullopt); },
    .takeCounters = [] { return std::exchange(counted, {}); },
};

[[gnu::constructor]] void registerSimulator() { cuda::linkedSimulator = &kSimulator; }

} // namespace
} // namespace tw::sim
