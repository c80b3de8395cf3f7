// Where the user's environment says that our files go.
#pragma once

#include <cstdlib>
#include <filesystem>

namespace tw {

/// Empty if the variable is not set.
inline std::filesystem::path environmentPath(const char *variable) {
  const char *value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Our folder in the one that an XDG variable names, or else in `belowHome`. Empty without a home.
inline std::filesystem::path userFolder(const char *variable, const char *belowHome) {
  if (const std::filesystem::path named = environmentPath(variable); named.is_absolute())
    return named / "tilewright";
  const std::filesystem::path home = environmentPath("HOME");
  return home.empty() ? home : home / belowHome / "tilewright";
}

} // namespace tw
