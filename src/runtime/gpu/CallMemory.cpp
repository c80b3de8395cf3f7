#include "runtime/gpu/CallMemory.h"

namespace tw::runtime {

Queue queueOf(Gpu::Stream stream) {
  // CU_STREAM_PER_THREAD and hipStreamPerThread are one handle for many streams.
  const bool isPerThread = reinterpret_cast<uintptr_t>(stream) == 2;
  return {stream, isPerThread ? std::this_thread::get_id() : std::thread::id()};
}

StreamPools::Pool &StreamPools::of(Gpu::Stream stream) {
  const std::scoped_lock lock(mutex);
  return pools[queueOf(stream)];
}

std::byte *CapturedMemory::keep(Gpu::Memory memory) {
  const std::scoped_lock lock(mutex);
  return blocks.emplace_back(std::move(memory)).get();
}

Result<std::byte *> CallMemory::allocateAt(size_t offset, size_t bytes) {
  if (bytes == 0)
    return nullptr;
  if (options.allocate) {
    auto *memory = static_cast<std::byte *>(options.allocate(offset + bytes));
    if (memory == nullptr)
      return fail(ErrorKind::Device, "out of memory: cannot allocate {} bytes on the GPU", bytes);
    return memory + offset;
  }
  if (isCaptured()) {
    TW_TRY(Gpu::Memory memory, gpu.allocate(offset + bytes));
    return captured->keep(std::move(memory)) + offset;
  }
  if (gpu.isSimulated()) {
    TW_TRY(simulated.emplace_back(), gpu.allocate(bytes, offset));
    return simulated.back().get();
  }
  TW_TRY(std::byte *const memory, takeFromPool(offset + bytes));
  return memory + offset;
}

Result<std::byte *> CallMemory::takeFromPool(size_t bytes) {
  if (pool == nullptr) {
    pool = &pools.of(stream());
    poolLock = std::unique_lock(pool->mutex);
  }
  if (blocksTaken == pool->blocks.size())
    pool->blocks.emplace_back();
  StreamPools::Block &block = pool->blocks[blocksTaken++];
  if (block.bytes < bytes) {
    if (block.memory) // An earlier call may still be using it.
      TW_CHECK(gpu.synchronize(stream()));
    block = {};
    TW_TRY(block.memory, gpu.allocate(bytes));
    block.bytes = bytes;
  }
  return block.memory.get();
}

void CallMemory::trim() {
  constexpr size_t kLargestKept = size_t{64} << 20;
  if (pool != nullptr)
    for (StreamPools::Block &block : pool->blocks)
      if (block.bytes > kLargestKept)
        block = {};
}

} // namespace tw::runtime
