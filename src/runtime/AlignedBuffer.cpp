#include "runtime/AlignedBuffer.h"

#include "runtime/Module.h"

#include <sys/mman.h>

namespace tw::runtime {

Status AlignedBuffer::grow(size_t bytes) {
  // Kernels stream through packed operands, where huge pages save many TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool isHuge = bytes >= kHugePage;

  memory.reset();
  capacity = 0;
  void *pointer = nullptr;
  if (posix_memalign(&pointer, isHuge ? kHugePage : kBufferAlignment, bytes) != 0)
    return fail(ErrorKind::Device, "out of memory: cannot allocate {} bytes on the host", bytes);
  if (isHuge)
    madvise(pointer, bytes, MADV_HUGEPAGE);
  memory.reset(static_cast<std::byte *>(pointer));
  capacity = bytes;
  return {};
}

} // namespace tw::runtime
