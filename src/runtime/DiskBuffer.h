// Memory whose home is a file with no name. Its pages can be let go without losing them, and the
// system can take them back when it is short of memory. That is how compiling a model never holds
// both forms of its weights:
//
//   for (std::string_view piece : piecesOf(buffer->bytes())) {
//     use(piece);
//     MappedFile::release(piece);
//   }
//
// Nobody else can change the file, and it ends with the buffer or the process.
#pragma once

#include "runtime/MappedFile.h"

#include <vector>

namespace tw::runtime {

class DiskBuffer {
public:
  /// In TMPDIR, or else in /var/tmp. Null if that is not on a disk, or has no room.
  static std::shared_ptr<DiskBuffer> create(size_t size);
  DiskBuffer(const DiskBuffer &) = delete;
  ~DiskBuffer();

  /// It starts as zeros, and is aligned to a page.
  char *data() const { return start; }
  std::string_view bytes() const { return {start, size}; }

private:
  DiskBuffer(char *start, size_t size) : start(start), size(size) {}

  char *start;
  size_t size;
};

/// Of 2 MiB each, but for the last. The hash of a stored module's data depends on that size.
std::vector<std::string_view> piecesOf(std::string_view bytes);

} // namespace tw::runtime
