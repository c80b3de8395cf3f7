// The GPU memory that a call needs for its workspace and for copies of its arrays.
#pragma once

#include "runtime/Executable.h"
#include "runtime/Staging.h"
#include "runtime/gpu/Gpu.h"
#include "runtime/gpu/StridedCopier.h"

#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace tw::runtime {

/// Names a sequence of work: a stream, with a thread if the handle is not enough.
using Queue = std::pair<Gpu::Stream, std::thread::id>;
Queue queueOf(Gpu::Stream stream);

/// Memory that is kept between calls. Work on one stream runs in order, so each call can take over
/// the blocks of the one before it without waiting for the GPU.
class StreamPools {
public:
  struct Block {
    Gpu::Memory memory;
    size_t bytes = 0;
  };
  struct Pool {
    std::mutex mutex; // held by the call that is queueing work which uses the blocks
    std::vector<Block> blocks;
  };

  Pool &of(Gpu::Stream stream);

private:
  std::mutex mutex;
  std::map<Queue, Pool> pools;
};

/// The memory of calls that a caller has captured in a graph, which may run at any later time.
class CapturedMemory {
public:
  std::byte *keep(Gpu::Memory memory);

private:
  std::mutex mutex;
  std::vector<Gpu::Memory> blocks;
};

/// Takes memory from the caller's allocator if there is one, and else from the stream's pool. In
/// the simulator each request is an allocation of its own, so that an overrun of one byte shows.
class CallMemory final : public ArrayMemory {
public:
  CallMemory(const Gpu &gpu, StreamPools &pools, StridedCopier &copier, const CallOptions &options)
      : gpu(gpu), pools(pools), copier(copier), options(options) {}

  Result<std::byte *> allocate(size_t bytes) override { return allocateAt(0, bytes); }
  /// The address is `offset` bytes past an aligned one.
  Result<std::byte *> allocateAt(size_t offset, size_t bytes);
  Status copy(const ArrayView &to, const ArrayView &from) override {
    return copier.copy(to, from, stream());
  }
  /// Gives large blocks back to the driver. The stream must be idle.
  void trim();

  /// For a call that is being captured: the pool's blocks would go to other calls.
  void keepIn(CapturedMemory &memory) { captured = &memory; }
  bool isCaptured() const { return captured != nullptr; }

  Gpu::Stream stream() const { return options.stream; }

private:
  Result<std::byte *> takeFromPool(size_t bytes);

  const Gpu &gpu;
  StreamPools &pools;
  StridedCopier &copier;
  const CallOptions &options;

  CapturedMemory *captured = nullptr;
  StreamPools::Pool *pool = nullptr;
  std::unique_lock<std::mutex> poolLock;
  size_t blocksTaken = 0;
  std::vector<Gpu::Memory> simulated;
};

} // namespace tw::runtime
