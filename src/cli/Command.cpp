#include "cli/Command.h"

#include "support/FileWriting.h"
#include "support/Files.h"

namespace tw::cli {

Status writeOutput(const std::string &path, std::string_view bytes) {
  return path.empty() || path == "-" ? writeToStandardOutput(bytes) : writeFile(path, bytes);
}

} // namespace tw::cli
