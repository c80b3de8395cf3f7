#include "runtime/cuda/Gpu.h"

#include "target/Requirement.h"

#include <algorithm>
#include <array>
#include <climits>

namespace tw::cuda {
namespace {

DevicePointer addressOf(const std::byte *memory) { return reinterpret_cast<DevicePointer>(memory); }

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

// A release fails only once the context is lost or the process is ending. Both free everything.
void Gpu::Release::operator()(std::byte *memory) const {
  std::ignore = gpu->within(
      [&] { return gpu->check(gpu->driver.memFree(addressOf(memory)), "free GPU memory"); });
}

void Gpu::Release::operator()(std::atomic<int32_t> *mapped) const {
  std::ignore =
      gpu->within([&] { return gpu->check(gpu->driver.memFreeHost(mapped), "free host memory"); });
}

void Gpu::Release::operator()(ModuleHandle module) const {
  std::ignore =
      gpu->within([&] { return gpu->check(gpu->driver.moduleUnload(module), "unload GPU code"); });
}

void Gpu::Release::operator()(Graph graph) const {
  std::ignore =
      gpu->within([&] { return gpu->check(gpu->driver.graphDestroy(graph), "free a graph"); });
}

// The driver lets the graph's launches end first.
void Gpu::Release::operator()(GraphExec exec) const {
  std::ignore =
      gpu->within([&] { return gpu->check(gpu->driver.graphExecDestroy(exec), "free a graph"); });
}

Result<bool> Gpu::isCapturing(Stream stream) const {
  CaptureStatus status = CaptureStatus::None;
  TW_CHECK(check(driver.streamIsCapturing(stream, &status), "use the stream"));
  return status != CaptureStatus::None;
}

Result<Gpu::Memory> Gpu::allocate(size_t bytes, size_t offset) const {
  DevicePointer address = 0;
  const Code code = isSimulated() ? simulator->memAllocAtOffset(&address, bytes, offset)
                                  : driver.memAlloc(&address, bytes);
  if (code != Code::Success)
    return Failure(explain(code, fmt::format("allocate {} bytes on the GPU", bytes)));
  return Memory(reinterpret_cast<std::byte *>(address), {this});
}

Result<Gpu::MappedWord> Gpu::allocateMappedWord() const {
  constexpr std::string_view kAction = "share host memory with the GPU";
  void *memory = nullptr;
  TW_CHECK(check(driver.memHostAlloc(&memory, sizeof(int32_t), kHostAllocDeviceMap), kAction));
  MappedWord word{.onHost = {new (memory) std::atomic<int32_t>(0), {this}}};
  DevicePointer address = 0;
  TW_CHECK(check(driver.memHostGetDevicePointer(&address, memory, 0), kAction));
  word.onDevice = reinterpret_cast<std::byte *>(address);
  return word;
}

Status Gpu::upload(std::byte *to, const void *from, size_t bytes, Stream stream) const {
  return check(driver.memcpyHtoDAsync(addressOf(to), from, bytes, stream), "copy to the GPU");
}

Status Gpu::download(void *to, const std::byte *from, size_t bytes, Stream stream) const {
  return check(driver.memcpyDtoHAsync(to, addressOf(from), bytes, stream), "copy from the GPU");
}

Status Gpu::synchronize(Stream stream) const {
  return check(driver.streamSynchronize(stream), "finish the GPU's work");
}

Result<Gpu::LoadedCode> Gpu::load(std::string_view image) const {
  const std::string terminated(image); // and aligned, as the driver's ELF reader needs
  std::array<char, 4096> log{};
  std::array options{JitOption::ErrorLogBuffer, JitOption::ErrorLogBufferSizeBytes};
  std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
  ModuleHandle module = nullptr;
  const Code code = driver.moduleLoadDataEx(&module, terminated.c_str(), options.size(),
                                            options.data(), values.data());
  if (code == Code::Success)
    return LoadedCode(module, {this});

  Error error = explain(code, "load the GPU code");
  if (log.front() != 0)
    error.notes.emplace_back(log.data());
  if (code == Code::UnsupportedPtxVersion)
    error.notes.push_back(
        fmt::format("{}, and the driver is for {}.{}: update it, or lower the target's +ptxNN",
                    cudaNeededBy(image), driverVersion / 1000, driverVersion % 1000 / 10));
  return Failure(std::move(error));
}

Result<FunctionHandle> Gpu::findKernel(const LoadedCode &code, const std::string &name,
                                       int64_t sharedBytes) const {
  FunctionHandle kernel = nullptr;
  TW_CHECK(check(driver.moduleGetFunction(&kernel, code.get(), name.c_str()),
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

Status Gpu::launch(FunctionHandle kernel, const Grid &grid, void **parameters,
                   Stream stream) const {
  const auto &[blocks, threads, sharedBytes] = grid;
  if (blocks[0] > INT_MAX)
    return fail(ErrorKind::Device, "a kernel needs {} blocks, and a GPU launches at most {}",
                blocks[0], INT_MAX)
        .note("schedule it with larger tiles");
  return check(driver.launchKernel(kernel, blocks[0], blocks[1], blocks[2], threads[0], threads[1],
                                   threads[2], sharedBytes, stream, parameters, nullptr),
               "launch a kernel");
}

Result<Gpu::OwnedGraph> Gpu::createGraph() const {
  Graph graph = nullptr;
  TW_CHECK(check(driver.graphCreate(&graph, 0), "make a graph of kernels"));
  return OwnedGraph(graph, {this});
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
  return OwnedGraphExec(exec, {this});
}

Status Gpu::updateNode(const OwnedGraphExec &exec, GraphNode handle, const KernelNode &node) const {
  return check(driver.graphExecKernelNodeSetParams(exec.get(), handle, &node), "update a graph");
}

Status Gpu::launch(const OwnedGraphExec &exec, Stream stream) const {
  return check(driver.graphLaunch(exec.get(), stream), "launch a graph");
}

} // namespace tw::cuda
