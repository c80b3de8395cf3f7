#include "support/Error.h"

#include "support/Places.h"
#include "support/Text.h"

namespace tw {
namespace {

/// A message may quote any part of a user's file. Only long lines are cut, so a list stays whole.
std::string shown(std::string_view message) {
  constexpr size_t kEnd = 4096;
  std::string text;
  for (size_t start = 0, end = 0; start < message.size(); start = end) {
    end = std::min(message.find('\n', start), message.size() - 1) + 1;
    std::string_view line = message.substr(start, end - start);
    if (line.size() > 2 * kEnd) {
      text += printable(line.substr(0, kEnd), "\t") + " ... ";
      line = line.substr(line.size() - kEnd);
    }
    text += printable(line, "\n\t");
  }
  return text;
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
