#include "runtime/gpu/Gpu.h"

#include <pthread.h>

namespace tw::runtime {
namespace {

/// Between the first process and this one.
int forks = 0;

[[gnu::constructor]] void countForks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

} // namespace

Gpu::Gpu() : forksBefore(forks) {}

// A driver's threads stay behind in the parent, and the child would wait for them for ever.
Status Gpu::checkProcess() const {
  if (forks == forksBefore || isSimulated())
    return {};
  return fail(ErrorKind::Device, "a GPU that was opened before a fork cannot be used after it")
      .note("fork first, or start a new process, as Python's \"spawn\" method does");
}

void Gpu::releaseWithin(const std::function<void()> &release) const {
  std::ignore = within([&] {
    release();
    return Status();
  });
}

Status Gpu::checkBlocks(int64_t blocks, int64_t most) {
  if (blocks <= most)
    return {};
  return fail(ErrorKind::Device, "a kernel needs {} blocks, and a GPU launches at most {}", blocks,
              most)
      .note("schedule it with larger tiles");
}

} // namespace tw::runtime
