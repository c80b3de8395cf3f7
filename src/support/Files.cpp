#include "support/Files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <random>

namespace fs = std::filesystem;

namespace tw {
namespace {

Failure cannot(std::string_view verb, const fs::path &path, std::error_code cause) {
  return fail(ErrorKind::Input, "cannot {} the file: {}", verb, cause.message())
      .at({.file = path.string()});
}

std::error_code lastError() { return {errno, std::generic_category()}; }

constexpr auto kReadAndWrite = static_cast<fs::perms>(0666);

std::error_code writeInPlace(const fs::path &path, std::initializer_list<std::string_view> pieces,
                             fs::perms ifNew = kReadAndWrite) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, static_cast<mode_t>(ifNew));
  FILE *file = descriptor < 0 ? nullptr : fdopen(descriptor, "wb");
  if (file == nullptr)
    return lastError();
  const bool written = std::ranges::all_of(pieces, [&](std::string_view bytes) {
    return bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  });
  return std::fclose(file) == 0 && written ? std::error_code() : lastError();
}

} // namespace

Result<std::string> readFile(const fs::path &path) {
  const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file)
    return cannot("read", path, lastError());
  std::string bytes;
  std::error_code unknownSize;
  if (const auto size = fs::file_size(path, unknownSize); !unknownSize)
    bytes.reserve(size);
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get()))
    bytes.append(chunk.data(), count);
  if (std::ferror(file.get()) != 0)
    return cannot("read", path, lastError());
  return bytes;
}

Status writeFile(const fs::path &path, std::string_view bytes) { return writeFile(path, {bytes}); }

Status writeFile(const fs::path &path, std::initializer_list<std::string_view> pieces) {
  std::error_code cause;
  if (fs::is_other(path, cause)) { // A device or a pipe must not be replaced.
    cause = writeInPlace(path, pieces);
  } else {
    const fs::path target = fs::is_symlink(path, cause) ? fs::weakly_canonical(path, cause) : path;
    const fs::path draft = target.parent_path() / fmt::format(".{:x}.part", std::random_device()());
    // A private file stays private, also while it is written.
    const fs::file_status earlier = fs::status(target, cause);
    cause =
        writeInPlace(draft, pieces, fs::exists(earlier) ? earlier.permissions() : kReadAndWrite);
    if (!cause && fs::exists(earlier))
      fs::permissions(draft, earlier.permissions(), cause);
    if (!cause)
      fs::rename(draft, target, cause);
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
  if (cause)
    return cannot("write", path, cause);
  return {};
}

} // namespace tw
