// Large blocks are allocated by code that returns an error if it cannot have them. The compiler's
// many small ones are not, and LLVM cannot be relied on after one has failed. So each stage of
// compiling first sees that there is room.
#pragma once

#include "support/Error.h"

namespace tw {

/// Each such message says this, as do those of GPU drivers. A std::string holds it without
/// allocating.
inline constexpr std::string_view kOutOfMemory = "out of memory";

inline bool isOutOfMemory(const Error &error) {
  return error.kind == ErrorKind::Device && error.message.find(kOutOfMemory) != std::string::npos;
}

Status checkRoomToCompile();

} // namespace tw
