// Users' text, on its way in and out.
#pragma once

#include "support/Error.h"

#include <filesystem>

namespace tw {

/// As readFile, but a file that is too large to be a program or JSON is refused unread.
Result<std::string> readTextFile(const std::filesystem::path &path);

/// Valid UTF-8 that a terminal or XML takes as plain text: control characters, other than those in
/// `kept`, and stray bytes become escapes such as \n and \x1b.
std::string printable(std::string_view text, std::string_view kept = "");

} // namespace tw
