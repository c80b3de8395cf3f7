#include "support/OutOfMemory.h"

#include <sys/mman.h>

namespace tw {

Status checkRoomToCompile() {
  // A new thread alone takes 72 MiB of addresses, for its stack and its heap.
  constexpr size_t kRoom = size_t{128} << 20;
  void *room = mmap(nullptr, kRoom, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED)
    return fail(ErrorKind::Device, "{}: compiling needs {} MiB to spare", kOutOfMemory, kRoom >> 20)
        .note("raise the limit (`ulimit -v`), or compile elsewhere and load the .twm here");
  munmap(room, kRoom);
  return {};
}

} // namespace tw
