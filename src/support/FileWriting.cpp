#include "support/FileWriting.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <random>

namespace fs = std::filesystem;

namespace tw {
namespace {

using Writer = std::function<bool(int file)>;

std::error_code lastError() { return {errno, std::generic_category()}; }

bool writeAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes.data(), bytes.size()));
    if (count < 0)
      return false;
    bytes.remove_prefix(count);
  }
  return true;
}

/// A network file system reports a full disk only when a descriptor is closed.
bool flush(const Descriptor &file) { return close(fcntl(file, F_DUPFD_CLOEXEC, 0)) == 0; }

std::error_code writeTo(const Descriptor &file, const Writer &write) {
  return file >= 0 && write(file) && flush(file) ? std::error_code() : lastError();
}

/// The file has no name until it is whole, where the file system can do that.
std::error_code create(const fs::path &path, fs::perms permissions, const Writer &write) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  const auto mode = static_cast<mode_t>(permissions);
  const Descriptor file(open((path.parent_path() / ".").c_str(), kFlags | O_TMPFILE, mode));
  if (file < 0 || access(file.path().c_str(), F_OK) != 0)
    return writeTo(Descriptor(open(path.c_str(), kFlags | O_CREAT | O_EXCL, mode)), write);
  return writeTo(file, [&](int) {
    return write(file) &&
           linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  });
}

std::error_code replace(const fs::path &path, const Writer &write) {
  constexpr auto kReadAndWrite = static_cast<fs::perms>(0666);
  std::error_code cause;
  const fs::path target = fs::is_symlink(path, cause) ? fs::weakly_canonical(path, cause) : path;
  // With its target's extension, a draft that is left in the cache is evicted as an entry is.
  const fs::path draft = target.parent_path() / fmt::format(".{:x}.part{}", std::random_device()(),
                                                            target.extension().string());
  // A private file stays private, also while it is written.
  const fs::file_status earlier = fs::status(target, cause);
  cause = create(draft, fs::exists(earlier) ? earlier.permissions() : kReadAndWrite, write);
  if (!cause && fs::exists(earlier))
    fs::permissions(draft, earlier.permissions(), cause);
  if (!cause)
    fs::rename(draft, target, cause);
  if (std::error_code ignored; cause)
    fs::remove(draft, ignored);
  return cause;
}

} // namespace

Status writePieces(const fs::path &path, std::span<const std::string_view> pieces,
                   const std::function<void(std::string_view)> &afterEach) {
  const Writer write = [&](int file) {
    for (const std::string_view piece : pieces) {
      if (!writeAll(file, piece))
        return false;
      if (afterEach)
        afterEach(piece);
    }
    return true;
  };
  std::error_code cause;
  cause = fs::is_other(path, cause) // A device or a pipe must not be replaced.
              ? writeTo(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)), write)
              : replace(path, write);
  if (cause)
    return fail(ErrorKind::Input, "cannot write the file: {}", cause.message())
        .at({.file = path.string()});
  return {};
}

Status writeToStandardOutput(std::string_view bytes) {
  if (!writeAll(STDOUT_FILENO, bytes))
    return fail(ErrorKind::Input, "cannot write to standard output: {}", lastError().message());
  return {};
}

Result<Descriptor> fileInMemory(std::string_view contents) {
  const Descriptor first(memfd_create("tilewright", MFD_CLOEXEC));
  Descriptor file(first < 0 ? -1 : fcntl(first, F_DUPFD_CLOEXEC, kLowestFileInMemory));
  if (file < 0 || !writeAll(file, contents))
    return fail(ErrorKind::Device, "cannot make a file in memory: {}", lastError().message());
  return file;
}

} // namespace tw
