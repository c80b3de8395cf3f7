#include "runtime/MappedFile.h"

#include "support/OutOfMemory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace tw::runtime {
namespace {

/// Unlike the time of the last write, no program can set this one back.
int64_t changeTimeOf(const struct stat &status) {
  return status.st_ctim.tv_sec * std::nano::den + status.st_ctim.tv_nsec;
}

} // namespace

Result<std::shared_ptr<const MappedFile>> MappedFile::open(const std::filesystem::path &path) {
  std::shared_ptr<MappedFile> file(new MappedFile);
  file->name = path;
  file->descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  void *start = MAP_FAILED;
  if (file->descriptor >= 0 && fstat(file->descriptor, &status) == 0)
    start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
  if (start == MAP_FAILED && errno == ENOMEM)
    return fail(ErrorKind::Device, "{}: cannot map the file's {} bytes", kOutOfMemory,
                status.st_size);
  if (start == MAP_FAILED)
    return fail(ErrorKind::Input, "cannot read the file: {}", std::strerror(errno));
  madvise(start, status.st_size, MADV_HUGEPAGE);
  file->contents = {static_cast<const char *>(start), static_cast<size_t>(status.st_size)};
  file->knownChange = changeTimeOf(status);
  return file;
}

MappedFile::~MappedFile() {
  if (!contents.empty())
    munmap(const_cast<char *>(contents.data()), contents.size());
  if (descriptor >= 0)
    close(descriptor);
}

void MappedFile::release(std::string_view part) {
  const size_t intoPage = reinterpret_cast<uintptr_t>(part.data()) % getpagesize();
  madvise(const_cast<char *>(part.data()) - intoPage, part.size() + intoPage, MADV_DONTNEED);
}

int64_t MappedFile::lastChange() const {
  struct stat status{};
  const bool isWhole = fstat(descriptor, &status) == 0 && status.st_size >= std::ssize(contents);
  return isWhole ? changeTimeOf(status) : kCutShort;
}

} // namespace tw::runtime
