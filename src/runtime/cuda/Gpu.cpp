#include "runtime/cuda/Gpu.h"

#include "target/Requirement.h"

#include <algorithm>
#include <array>
#include <climits>

namespace tw::cuda {
namespace {

DevicePointer addressOf(const void *memory) { return reinterpret_cast<DevicePointer>(memory); }
Stream handleOf(Gpu::Stream stream) { return static_cast<Stream>(stream); }
Event handleOf(const Gpu::Event &event) { return static_cast<Event>(event.get()); }

/// NVIDIA's drivers set a bit that makes Blackwell fault now and then on a small array that is not
/// dense. CUTLASS and Triton clear it too. Dimensions after the second only hold a batch's offset.
void mendForBlackwell(EncodedTensorMap &map, const Gpu::Tensor &tensor) {
  constexpr uint64_t kSmallBytes = 128 << 10;
  constexpr int kFaultyBit = 85;
  uint64_t bytes = tensor.sizes[0] * (tensor.type == TensorType::U64 ? 8 : 1 << int(tensor.type));
  if (tensor.sizes.size() > 1)
    bytes += (tensor.sizes[1] - 1) * tensor.strides[0];
  if (bytes < kSmallBytes)
    map.opaque[kFaultyBit / 8] &= ~(std::byte{1} << kFaultyBit % 8);
}

} // namespace

Result<Gpu> Gpu::open(const Driver &driver, int ordinal, const Simulator *simulator) {
  Gpu gpu(driver, simulator);
  int device = 0;
  int major = 0;
  int minor = 0;
  std::array<char, 256> product{};
  const auto ask = [&](Code code) { return gpu.check(code, "open the GPU"); };
  TW_CHECK(ask(driver.driverGetVersion(&gpu.driverVersion)));
  TW_CHECK(ask(driver.deviceGet(&device, ordinal)));
  TW_CHECK(ask(driver.deviceGetName(product.data(), product.size() - 1, device)));
  TW_CHECK(ask(driver.deviceGetAttribute(&major, DeviceAttribute::ComputeCapabilityMajor, device)));
  TW_CHECK(ask(driver.deviceGetAttribute(&minor, DeviceAttribute::ComputeCapabilityMinor, device)));
  TW_CHECK(
      ask(driver.deviceGetAttribute(&gpu.cores, DeviceAttribute::MultiprocessorCount, device)));
  TW_CHECK(ask(driver.devicePrimaryCtxRetain(&gpu.context, device)));
  gpu.ordinal = ordinal;
  gpu.product = product.data();
  gpu.sm = major * 10 + minor;
  return gpu;
}

Error Gpu::explain(Code code, std::string_view action) const {
  if (isSimulated())
    if (auto fault = simulator->takeFault())
      return std::move(*fault);
  return {ErrorKind::Device, fmt::format("cannot {}: {}", action, describe(driver, code))};
}

Result<int> Gpu::enter() const {
  TW_CHECK(check(driver.ctxPushCurrent(context), "enter the GPU's context"));
  return 0;
}

Status Gpu::leave(int) const {
  Context left = nullptr;
  return check(driver.ctxPopCurrent(&left), "leave the GPU's context");
}

Status Gpu::despiteCapture(const std::function<Status()> &body) const {
  CaptureMode mode = CaptureMode::Relaxed;
  TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "relax a stream's capture"));
  Status status = body();
  TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "resume a stream's capture"));
  return status;
}

Result<bool> Gpu::isCapturing(Stream stream) const {
  CaptureStatus status = CaptureStatus::None;
  TW_CHECK(check(driver.streamIsCapturing(handleOf(stream), &status), "use the stream"));
  return status != CaptureStatus::None;
}

Result<Gpu::Memory> Gpu::allocate(size_t bytes, size_t offset) const {
  DevicePointer address = 0;
  const Code code = isSimulated() ? simulator->memAllocAtOffset(&address, bytes, offset)
                                  : driver.memAlloc(&address, bytes);
  if (code != Code::Success)
    return Failure(explain(code, fmt::format("allocate {} bytes on the GPU", bytes)));
  return own(reinterpret_cast<std::byte *>(address),
             [this](void *it) { driver.memFree(addressOf(it)); });
}

Result<Gpu::MappedWord> Gpu::allocateMappedWord() const {
  constexpr std::string_view kAction = "share host memory with the GPU";
  void *memory = nullptr;
  TW_CHECK(check(driver.memHostAlloc(&memory, sizeof(int32_t), kHostAllocDeviceMap), kAction));
  MappedWord word{own(new (memory) std::atomic<int32_t>(0), driver.memFreeHost)};
  DevicePointer address = 0;
  TW_CHECK(check(driver.memHostGetDevicePointer(&address, memory, 0), kAction));
  word.onDevice = reinterpret_cast<std::byte *>(address);
  return word;
}

Status Gpu::copy(void *to, const void *from, size_t bytes, Direction direction,
                 Stream stream) const {
  if (direction == Direction::ToGpu)
    return check(driver.memcpyHtoDAsync(addressOf(to), from, bytes, handleOf(stream)),
                 "copy to the GPU");
  if (direction == Direction::ToHost)
    return check(driver.memcpyDtoHAsync(to, addressOf(from), bytes, handleOf(stream)),
                 "copy from the GPU");
  return check(driver.memcpyDtoDAsync(addressOf(to), addressOf(from), bytes, handleOf(stream)),
               "copy within the GPU");
}

Status Gpu::synchronize(Stream stream) const {
  return check(driver.streamSynchronize(handleOf(stream)), "finish the GPU's work");
}

Result<Gpu::LoadedCode> Gpu::load(const runtime::Binary &binary) const {
  const bool isTile = binary.target.backend == BackendKind::CuTile;
  if (isSimulated() && isTile && binary.target.nvidia->hasTma)
    return fail(ErrorKind::Device, "the simulator cannot run code for {}", binary.target.str())
        .note("its launches need the real driver; cutile:sm_80 runs there");
  const std::string_view portable =
      isTile && !isSimulated() ? binary.tileBytecode : binary.portableCode;
  if (!isSimulated() && !binary.code.empty() && binary.target.nvidia->cubinRunsOn(sm)) {
    // A driver that is older than the assembler refuses the cubin, but may well compile the rest.
    auto cubin = compile(binary.code);
    if (cubin || portable.empty())
      return cubin;
  }
  return compile(portable);
}

Result<Gpu::LoadedCode> Gpu::compile(std::string_view image) const {
  const std::string terminated(image); // and aligned, as the driver's ELF reader needs
  std::array<char, 4096> log{};
  std::array options{JitOption::ErrorLogBuffer, JitOption::ErrorLogBufferSizeBytes};
  std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
  ModuleHandle module = nullptr;
  const Code code = driver.moduleLoadDataEx(&module, terminated.c_str(), options.size(),
                                            options.data(), values.data());
  if (code == Code::Success)
    return own<void>(module,
                     [this](void *it) { driver.moduleUnload(static_cast<ModuleHandle>(it)); });

  Error error = explain(code, "load the GPU code");
  if (log.front() != 0)
    error.notes.emplace_back(log.data());
  if (code == Code::UnsupportedPtxVersion)
    error.notes.push_back(
        fmt::format("{}, and the driver is for {}.{}: update it, or lower the target's +ptxNN",
                    cudaNeededBy(image), driverVersion / 1000, driverVersion % 1000 / 10));
  return Failure(std::move(error));
}

Result<Gpu::Kernel> Gpu::findKernel(const LoadedCode &code, const std::string &name,
                                    int64_t sharedBytes) const {
  FunctionHandle kernel = nullptr;
  TW_CHECK(
      check(driver.moduleGetFunction(&kernel, static_cast<ModuleHandle>(code.get()), name.c_str()),
            fmt::format("find the kernel '{}'", name)));
  if (sharedBytes > 0) // What it has without asking also has to hold its static arrays.
    TW_CHECK(check(driver.funcSetAttribute(kernel, FunctionAttribute::MaxDynamicSharedSizeBytes,
                                           std::min<int64_t>(sharedBytes, INT_MAX)),
                   fmt::format("give the kernel '{}' {} bytes of shared memory on sm_{}", name,
                               sharedBytes, sm)));
  return kernel;
}

Result<EncodedTensorMap> Gpu::encodeTensorMap(const Tensor &tensor) const {
  if (driver.tensorMapEncodeTiled == nullptr)
    return fail(ErrorKind::Device, "the CUDA driver is too old to have tensor maps")
        .note("update it to CUDA 12.0 or later");
  constexpr std::array<uint32_t, 5> kEveryElement{1, 1, 1, 1, 1};
  EncodedTensorMap map{};
  TW_CHECK(check(driver.tensorMapEncodeTiled(
                     &map, tensor.type, tensor.sizes.size(),
                     reinterpret_cast<void *>(tensor.address), tensor.sizes.data(), tensor.strides,
                     tensor.box, kEveryElement.data(), TensorInterleave::None, tensor.swizzle,
                     TensorPromotion::Bytes128, TensorFill::Zeros),
                 "describe an array to the GPU's copy engine"));
  if (!isSimulated() && sm >= 100 && sm < 130)
    mendForBlackwell(map, tensor);
  return map;
}

Status Gpu::launch(Kernel kernel, const Grid &grid, std::span<void *> parameters,
                   Stream stream) const {
  const auto &[blocks, threads, sharedBytes] = grid;
  TW_CHECK(checkBlocks(blocks[0], INT_MAX));
  return check(driver.launchKernel(static_cast<FunctionHandle>(kernel), blocks[0], blocks[1],
                                   blocks[2], threads[0], threads[1], threads[2], sharedBytes,
                                   handleOf(stream), parameters.data(), nullptr),
               "launch a kernel");
}

Status Gpu::record(Event &event) const {
  if (cuda::Event made = nullptr; !event) {
    TW_CHECK(check(driver.eventCreate(&made, 0), "time the GPU"));
    event =
        own<void>(made, [this](void *it) { driver.eventDestroy(static_cast<cuda::Event>(it)); });
  }
  return check(driver.eventRecord(handleOf(event), {}), "time the GPU");
}

Result<double> Gpu::secondsBetween(const Event &start, const Event &end) const {
  float milliseconds = 0;
  TW_CHECK(check(driver.eventElapsedTime(&milliseconds, handleOf(start), handleOf(end)),
                 "time the GPU"));
  return milliseconds / 1e3;
}

Result<Gpu::OwnedGraph> Gpu::createGraph() const {
  Graph graph = nullptr;
  TW_CHECK(check(driver.graphCreate(&graph, 0), "make a graph of kernels"));
  return own(graph, driver.graphDestroy);
}

Result<GraphNode> Gpu::addNode(const OwnedGraph &graph, const KernelNode &node,
                               GraphNode after) const {
  GraphNode handle = nullptr;
  TW_CHECK(check(driver.graphAddKernelNode(&handle, graph.get(), after ? &after : nullptr,
                                           after ? 1 : 0, &node),
                 "add a kernel to a graph"));
  return handle;
}

Result<Gpu::OwnedGraphExec> Gpu::instantiate(const OwnedGraph &graph) const {
  GraphExec exec = nullptr;
  TW_CHECK(check(driver.graphInstantiateWithFlags(&exec, graph.get(), 0), "instantiate a graph"));
  return own(exec, driver.graphExecDestroy); // which lets the graph's launches end first
}

Status Gpu::updateNode(const OwnedGraphExec &exec, GraphNode handle, const KernelNode &node) const {
  return check(driver.graphExecKernelNodeSetParams(exec.get(), handle, &node), "update a graph");
}

Status Gpu::launch(const OwnedGraphExec &exec, Stream stream) const {
  return check(driver.graphLaunch(exec.get(), handleOf(stream)), "launch a graph");
}

} // namespace tw::cuda
