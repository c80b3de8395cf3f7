#include "cli/Command.h"

#include "support/Files.h"

#include <cstdio>
#include <cstring>

namespace tw::cli {

Status writeOutput(const std::string &path, std::string_view bytes) {
  if (!path.empty() && path != "-")
    return writeFile(path, bytes);
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0)
    return fail(ErrorKind::Input, "cannot write to standard output: {}", std::strerror(errno));
  return {};
}

} // namespace tw::cli
