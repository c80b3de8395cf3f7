#include "support/Files.h"

#include "support/FileWriting.h"

#include <array>
#include <cstdio>
#include <memory>

namespace fs = std::filesystem;

namespace tw {
namespace {

Failure cannotRead(const fs::path &path) {
  return fail(ErrorKind::Input, "cannot read the file: {}", std::generic_category().message(errno))
      .at({.file = path.string()});
}

} // namespace

Result<std::string> readFile(const fs::path &path) {
  const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file)
    return cannotRead(path);
  std::string bytes;
  std::error_code unknownSize;
  if (const auto size = fs::file_size(path, unknownSize); !unknownSize)
    bytes.reserve(size);
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get()))
    bytes.append(chunk.data(), count);
  if (std::ferror(file.get()) != 0)
    return cannotRead(path);
  return bytes;
}

Status writeFile(const fs::path &path, std::string_view bytes) { return writeFile(path, {bytes}); }

Status writeFile(const fs::path &path, std::initializer_list<std::string_view> pieces) {
  return writePieces(path, pieces);
}

} // namespace tw
