// A plan of many kernels is replayed as one CUDA graph, which costs the host one launch.
//
// The sizes of a call decide its kernels and their grids, so a graph is kept for each set of sizes
// that keeps coming. Addresses and scalars may change: the nodes that they reach are updated, which
// leaves launches that are already queued as they are. Each stream has graphs of its own, since the
// launches of one graph run one after the other.
#pragma once

#include "runtime/cuda/Gpu.h"
#include "runtime/gpu/CallMemory.h"

#include <list>

namespace tw::cuda {

/// The launches of a plan for one set of sizes, on one stream.
struct Recording {
  struct Node {
    GraphNode handle;
    std::vector<uint64_t> operands;
  };

  runtime::Queue queue;
  std::vector<int64_t> symbols;

  std::mutex mutex; // held by the call that uses the rest
  int calls = 0;    // without a graph
  Gpu::OwnedGraph graph;
  Gpu::OwnedGraphExec exec;
  std::vector<Node> nodes;
};

/// Those of one plan that were used last. Safe to use from many threads.
class Recordings {
public:
  std::shared_ptr<Recording> of(const runtime::Queue &queue, std::span<const int64_t> symbols);

private:
  std::mutex mutex;
  std::list<std::shared_ptr<Recording>> recent; // the latest first
};

/// Takes the launches of one call, in order.
class Launcher {
public:
  /// Without a recording, each launch is queued by itself.
  Launcher(const Gpu &gpu, Gpu::Stream stream, std::shared_ptr<Recording> recording);

  /// The last `tensorMaps` parameters follow from the others, which have 8 bytes each.
  Status launch(Gpu::Kernel kernel, const Gpu::Grid &grid, std::span<void *> parameters,
                size_t tensorMaps);
  /// Only now are the launches sure to be queued.
  Status finish();

private:
  Status record(const KernelNode &node, std::span<void *> operands);
  Status update(const KernelNode &node, std::span<void *> operands);

  const Gpu &gpu;
  Gpu::Stream stream;
  std::shared_ptr<Recording> recording;
  std::unique_lock<std::mutex> lock;
  bool usesGraph = false;
  size_t launches = 0;
};

} // namespace tw::cuda
