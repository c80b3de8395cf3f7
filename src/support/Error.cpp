#include "support/Error.h"

#include "support/Places.h"

namespace tw {

std::string Error::str() const {
  std::string text;
  if (!location.file.empty())
    text = formatPlace(location) + ": ";
  text += "error: " + message;
  for (const std::string &note : notes)
    text += "\nnote: " + note;
  return text;
}

} // namespace tw
