#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace tw::cli {

/// On a terminal, says what the command is doing for as long as it lives.
class Progress {
public:
  explicit Progress(std::string_view activity) {
    if (isShown)
      fmt::print(stderr, "{}...\r", activity);
  }
  Progress(const Progress &) = delete;
  ~Progress() {
    if (isShown)
      std::fputs("\x1b[K", stderr); // erases the line
  }

private:
  bool isShown = isatty(STDERR_FILENO) != 0;
};

} // namespace tw::cli
