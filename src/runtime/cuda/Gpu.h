// The CUDA driver's calls for one GPU, real or simulated.
#pragma once

#include "runtime/cuda/CudaDriver.h"
#include "runtime/gpu/Gpu.h"

namespace tw::cuda {

/// Works in the GPU's primary context, which it shares with PyTorch and the CUDA runtime.
class Gpu final : public runtime::Gpu {
public:
  /// `simulator` is null for a real GPU.
  static Result<Gpu> open(const Driver &driver, int ordinal, const Simulator *simulator);

  Result<Memory> allocate(size_t bytes, size_t offset = 0) const override;
  Result<MappedWord> allocateMappedWord() const override;
  Status copy(void *to, const void *from, size_t bytes, Direction direction,
              Stream stream) const override;
  Status synchronize(Stream stream) const override;

  Result<LoadedCode> load(const runtime::Binary &binary) const override;
  /// `image` is PTX, or anything else that the driver loads.
  Result<LoadedCode> compile(std::string_view image) const override;
  std::string copyKernel(size_t loops, int unitBytes) const override;
  Result<Kernel> findKernel(const LoadedCode &code, const std::string &name,
                            int64_t sharedBytes) const override;
  Status launch(Kernel kernel, const Grid &grid, std::span<void *> parameters,
                Stream stream) const override;

  Status record(Event &event) const override;
  Result<double> secondsBetween(const Event &start, const Event &end) const override;

  Result<bool> isCapturing(Stream stream) const override;
  Status despiteCapture(const std::function<Status()> &body) const override;
  bool isSimulated() const override { return simulator != nullptr; }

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

  using OwnedGraph = Owned<OpaqueGraph>;
  using OwnedGraphExec = Owned<OpaqueGraphExec>;
  bool hasGraphs() const { return driver.graphAddKernelNode != nullptr; }
  Result<OwnedGraph> createGraph() const;
  /// `after` is null for the first.
  Result<GraphNode> addNode(const OwnedGraph &graph, const KernelNode &node, GraphNode after) const;
  Result<OwnedGraphExec> instantiate(const OwnedGraph &graph) const;
  Status updateNode(const OwnedGraphExec &exec, GraphNode handle, const KernelNode &node) const;
  Status launch(const OwnedGraphExec &exec, Stream stream) const;

  Context primaryContext() const { return context; }

  int sm = 0;            // 90
  int driverVersion = 0; // 13000 for CUDA 13.0

private:
  Gpu(const Driver &driver, const Simulator *simulator) : driver(driver), simulator(simulator) {}

  Result<int> enter() const override;
  Status leave(int before) const override;

  Status check(Code code, std::string_view action) const {
    return code == Code::Success ? Status() : Failure(explain(code, action));
  }
  Error explain(Code code, std::string_view action) const;

  const Driver &driver;
  const Simulator *simulator;
  Context context = nullptr;
};

} // namespace tw::cuda
