#include "support/Text.h"

#include "support/Files.h"

namespace tw {

Result<std::string> readTextFile(const std::filesystem::path &path) {
  constexpr uintmax_t kMostGibibytes = 8;
  std::error_code unknown;
  if (std::filesystem::file_size(path, unknown) > kMostGibibytes << 30 && !unknown)
    return fail(ErrorKind::Input, "a text file may have up to {} GiB", kMostGibibytes)
        .at({.file = path.string()});
  return readFile(path);
}

std::string printable(std::string_view text, std::string_view kept) {
  const std::string verbatim = fmt::format(R"("\{})", kept);
  std::string shown;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(verbatim), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(0, end));
    shown.append(quoted, 1, quoted.size() - 2).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shown;
}

} // namespace tw
