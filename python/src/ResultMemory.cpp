#include "ResultMemory.h"

#include "support/Forks.h"

#include <sys/mman.h>

#include <cstdlib>
#include <list>
#include <memory>
#include <mutex>
#include <new>

namespace tw::python {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = 2 << 20;
/// malloc reuses smaller blocks well by itself.
constexpr size_t kLarge = 64 << 10;
constexpr size_t kMostKept = 512 << 20;
constexpr size_t kMostKeptBlocks = 64;
/// Before the process grows, the kept blocks shrink to this, so that they add little to its peak.
constexpr size_t kMostKeptWhenGrowing = 32 << 20;

ResultMemory *allocateSmall(size_t bytes) {
  size_t space = bytes + kCacheLine;
  auto *memory = static_cast<ResultMemory *>(::operator new(sizeof(ResultMemory) + space));
  void *data = memory + 1;
  return new (memory) ResultMemory{std::align(kCacheLine, bytes, data, space), bytes};
}

ResultMemory *allocateLarge(size_t bytes) {
  bool isHuge = bytes >= 2 * kHugePage;
  auto memory = std::make_unique<ResultMemory>(ResultMemory{nullptr, bytes});
  if (posix_memalign(&memory->data, isHuge ? kHugePage : kPage, bytes))
    throw std::bad_alloc();
  if (isHuge)
    madvise(memory->data, bytes, MADV_HUGEPAGE);
  return memory.release();
}

class KeptBlocks {
public:
  /// Null if none fits.
  ResultMemory *take(size_t bytes) {
    const NoForks noForks;
    std::lock_guard lock(mutex);
    for (auto block = blocks.begin(); block != blocks.end(); ++block) {
      ResultMemory *memory = *block;
      if (memory->capacity >= bytes && memory->capacity - bytes <= bytes / 4) {
        blocks.erase(block);
        keptBytes -= memory->capacity;
        return memory;
      }
    }
    shrinkTo(kMostKeptWhenGrowing);
    return nullptr;
  }

  void keep(ResultMemory *memory) {
    const NoForks noForks;
    std::lock_guard lock(mutex);
    blocks.push_front(memory);
    keptBytes += memory->capacity;
    shrinkTo(kMostKept);
  }

private:
  void shrinkTo(size_t limit) {
    while (keptBytes > limit || blocks.size() > kMostKeptBlocks) {
      keptBytes -= blocks.back()->capacity;
      std::free(blocks.back()->data);
      delete blocks.back();
      blocks.pop_back();
    }
  }

  std::mutex mutex;
  std::list<ResultMemory *> blocks; // the last one freed, which is warmest, comes first
  size_t keptBytes = 0;
};

/// Never destroyed: results may outlive this library's static objects.
KeptBlocks &keptBlocks() {
  static auto *blocks = new KeptBlocks;
  return *blocks;
}

} // namespace

ResultMemory *ResultMemory::allocate(size_t bytes) {
  if (bytes < kLarge)
    return allocateSmall(bytes);
  ResultMemory *kept = keptBlocks().take(bytes);
  return kept ? kept : allocateLarge(bytes);
}

void ResultMemory::release() {
  if (capacity < kLarge)
    ::operator delete(this);
  else
    keptBlocks().keep(this);
}

} // namespace tw::python
