#include "support/Error.h"

namespace tw {

std::string Error::str() const {
  std::string text;
  if (!location.file.empty())
    text = location.line > 0
               ? fmt::format("{}:{}:{}: ", location.file, location.line, location.column)
               : location.file + ": ";
  text += "error: " + message;
  for (const std::string &note : notes)
    text += "\nnote: " + note;
  return text;
}

} // namespace tw
