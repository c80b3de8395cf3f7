#include "runtime/DiskBuffer.h"

#include "support/Descriptor.h"
#include "support/Environment.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

namespace tw::runtime {

std::shared_ptr<DiskBuffer> DiskBuffer::create(size_t size) {
  const std::filesystem::path chosen = environmentPath("TMPDIR");
  const Descriptor file(open(chosen.empty() ? "/var/tmp" : chosen.c_str(),
                             O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  // Room is taken now, since a store to a page that the disk has no room for is a SIGBUS.
  if (struct statfs system{}; fstatfs(file, &system) != 0 || system.f_type == TMPFS_MAGIC ||
                              fallocate(file, 0, 0, static_cast<off_t>(size)) != 0)
    return nullptr;
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED)
    return nullptr;
  madvise(start, size, MADV_HUGEPAGE);
  return std::shared_ptr<DiskBuffer>(new DiskBuffer(static_cast<char *>(start), size));
}

DiskBuffer::~DiskBuffer() { munmap(start, size); }

std::vector<std::string_view> piecesOf(std::string_view bytes) {
  constexpr size_t kPiece = 2 << 20;
  std::vector<std::string_view> pieces;
  for (size_t offset = 0; offset < bytes.size(); offset += kPiece)
    pieces.push_back(bytes.substr(offset, kPiece));
  return pieces;
}

} // namespace tw::runtime
