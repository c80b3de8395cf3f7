// Writing that leaves nothing behind, whenever and however the process ends.
#pragma once

#include "support/Descriptor.h"
#include "support/Error.h"

#include <filesystem>
#include <functional>
#include <span>

namespace tw {

/// As writeFile. It calls `afterEach` with each piece that it has written.
Status writePieces(const std::filesystem::path &path, std::span<const std::string_view> pieces,
                   const std::function<void(std::string_view)> &afterEach = {});

Status writeToStandardOutput(std::string_view bytes);

/// The numbers below it are free for what a child process is handed.
inline constexpr int kLowestFileInMemory = 5;

/// A temporary file that needs no folder.
Result<Descriptor> fileInMemory(std::string_view contents = {});

} // namespace tw
