#include "support/Error.h"

#include "support/Places.h"
#include "support/Text.h"

namespace tw {
namespace {

/// A message may quote any part of a user's file.
std::string shown(std::string_view message) {
  constexpr size_t kEnd = 4096;
  if (message.size() > 2 * kEnd)
    return shown(message.substr(0, kEnd)) + " ... " + shown(message.substr(message.size() - kEnd));
  return printable(message, "\n\t");
}

} // namespace

std::string Error::str() const {
  std::string text;
  if (!location.file.empty())
    text = printable(formatPlace(location)) + ": ";
  text += "error: " + shown(message);
  for (const std::string &note : notes)
    text += "\nnote: " + shown(note);
  return text;
}

} // namespace tw
