#pragma once

#include "support/Error.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace tw {

Result<std::string> readFile(const std::filesystem::path &path);
/// A reader sees the old file or the whole new one, never a part.
Status writeFile(const std::filesystem::path &path, std::string_view bytes);
Status writeFile(const std::filesystem::path &path, std::initializer_list<std::string_view> pieces);

} // namespace tw
