// The driver's calls for one GPU, real or simulated, with every return code made into a Status.
#pragma once

#include "runtime/cuda/CudaDriver.h"

#include <atomic>
#include <memory>
#include <span>

namespace tw::cuda {

/// Works in the GPU's primary context, which it shares with PyTorch and the CUDA runtime.
class Gpu {
public:
  /// `simulator` is null for a real GPU.
  static Result<Gpu> open(const Driver &driver, int ordinal, const Simulator *simulator);

  /// Makes the context current while it calls `body`, which returns a Status. The functions below
  /// are for use in there.
  template <typename Body>
  Status within(Body body) const {
    TW_CHECK(check(driver.ctxPushCurrent(context), "enter the GPU's context"));
    Status status = body();
    Context left = nullptr;
    Status leaving = check(driver.ctxPopCurrent(&left), "leave the GPU's context");
    return status ? std::move(leaving) : std::move(status);
  }

  /// Whether the caller is making a CUDA graph of what is queued on the stream.
  Result<bool> isCapturing(Stream stream) const;
  /// Calls `body`, which returns a Status, and lets it allocate although a stream is capturing.
  template <typename Body>
  Status despiteCapture(Body body) const {
    CaptureMode mode = CaptureMode::Relaxed;
    TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "relax a stream's capture"));
    Status status = body();
    TW_CHECK(check(driver.threadExchangeStreamCaptureMode(&mode), "resume a stream's capture"));
    return status;
  }

  /// Releases device memory or code from anywhere, in the context or not.
  struct Release {
    const Gpu *gpu;
    void operator()(std::byte *memory) const;
    void operator()(std::atomic<int32_t> *mapped) const;
    void operator()(ModuleHandle module) const;
    void operator()(Graph graph) const;
    void operator()(GraphExec exec) const;
  };
  using Memory = std::unique_ptr<std::byte, Release>;
  using LoadedCode = std::unique_ptr<OpaqueModule, Release>;
  /// Host memory that kernels can use too.
  struct MappedWord {
    std::unique_ptr<std::atomic<int32_t>, Release> onHost;
    std::byte *onDevice = nullptr;
  };

  /// In the simulator, the address is `offset` bytes past an aligned one.
  Result<Memory> allocate(size_t bytes, size_t offset = 0) const;
  /// It holds 0.
  Result<MappedWord> allocateMappedWord() const;
  Status upload(std::byte *to, const void *from, size_t bytes, Stream stream) const;
  Status download(void *to, const std::byte *from, size_t bytes, Stream stream) const;
  Status synchronize(Stream stream) const;

  /// `image` is a cubin or PTX.
  Result<LoadedCode> load(std::string_view image) const;
  /// Finds a kernel, and allows it `sharedBytes` of dynamic shared memory.
  Result<FunctionHandle> findKernel(const LoadedCode &code, const std::string &name,
                                    int64_t sharedBytes) const;

  /// `strides` are in bytes, and start with the second dimension's.
  struct Tensor {
    TensorType type;
    DevicePointer address;
    std::span<const uint64_t> sizes;
    const uint64_t *strides;
    const uint32_t *box;
    TensorSwizzle swizzle;
  };
  Result<EncodedTensorMap> encodeTensorMap(const Tensor &tensor) const;

  struct Grid {
    std::array<int64_t, 3> blocks;
    std::array<int64_t, 3> threads;
    int64_t sharedBytes;

    static Grid flat(int64_t blocks, int64_t threads, int64_t sharedBytes) {
      return {{blocks, 1, 1}, {threads, 1, 1}, sharedBytes};
    }
  };
  /// `parameters` points to each of the kernel's.
  Status launch(FunctionHandle kernel, const Grid &grid, void **parameters, Stream stream) const;

  using OwnedGraph = std::unique_ptr<OpaqueGraph, Release>;
  using OwnedGraphExec = std::unique_ptr<OpaqueGraphExec, Release>;
  bool hasGraphs() const { return driver.graphAddKernelNode != nullptr; }
  Result<OwnedGraph> createGraph() const;
  /// `after` is null for the first.
  Result<GraphNode> addNode(const OwnedGraph &graph, const KernelNode &node, GraphNode after) const;
  Result<OwnedGraphExec> instantiate(const OwnedGraph &graph) const;
  Status updateNode(const OwnedGraphExec &exec, GraphNode handle, const KernelNode &node) const;
  Status launch(const OwnedGraphExec &exec, Stream stream) const;

  bool isSimulated() const { return simulator != nullptr; }
  const Driver &functions() const { return driver; }
  Context primaryContext() const { return context; }

  int ordinal = 0;
  std::string product;   // "NVIDIA H100 PCIe"
  int sm = 0;            // 90
  int cores = 0;         // 132
  int driverVersion = 0; // 13000 for CUDA 13.0

private:
  Gpu(const Driver &driver, const Simulator *simulator) : driver(driver), simulator(simulator) {}

  Status check(Code code, std::string_view action) const {
    return code == Code::Success ? Status() : Failure(explain(code, action));
  }
  Error explain(Code code, std::string_view action) const;

  const Driver &driver;
  const Simulator *simulator;
  Context context = nullptr;
};

} // namespace tw::cuda
