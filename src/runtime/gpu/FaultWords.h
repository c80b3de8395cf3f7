// The words that kernels set to fail a call. They lie in host memory that the GPU can write, so
// looking at them needs no copy and no wait.
#pragma once

#include "runtime/gpu/CallMemory.h"

namespace tw::runtime {

/// Safe to use from many threads, within the GPU's context. A word outlives the functions that use
/// it, so that its fault is still reported after they are unloaded.
class FaultWords {
public:
  explicit FaultWords(const Gpu &gpu) : gpu(gpu) {}

  /// The calls that are only queued share the words of their stream. One that waits for its work
  /// has those of its thread.
  static Queue ofWaitingCall() { return {nullptr, std::this_thread::get_id()}; }

  /// On the GPU.
  Result<std::byte *> addressOf(const Queue &queue, const std::string &message);
  bool isAnySet(const Queue &queue);
  /// Fails with the message of a word that is set, and clears them all. The queue must be idle.
  Status take(const Queue &queue);

private:
  const Gpu &gpu;
  std::mutex mutex;
  std::map<Queue, std::map<std::string, Gpu::MappedWord>> words; // by message
};

} // namespace tw::runtime
