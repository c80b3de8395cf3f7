// Errors are values. A message gives the place, the cause and what to do.
#pragma once

#include <fmt/format.h>
#include <tl/expected.hpp>

#include <string>
#include <utility>
#include <vector>

namespace tw {

/// Lets callers tell faults apart; Python maps each kind to a subclass of tw.Error.
enum class ErrorKind {
  Input,
  Shape,
  Type,
  Index,
  Unsupported,
  Schedule,
  Device,
  Simulation,
  Internal
};

/// A place in a user's file. The file is empty, or the line 0, where it is not known.
struct SourceLocation {
  std::string file;
  int line = 0;
  int column = 0;
};

struct Error {
  ErrorKind kind = ErrorKind::Input;
  std::string message;
  SourceLocation location;
  std::vector<std::string> notes;

  /// "FILE:LINE:COL: error: MESSAGE", then a "note: " line for each note.
  std::string str() const;
};

template <typename T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;

/// Converts to any failed Result: `return fail(kind, "bad {}", x).at(where).note("try {}", y);`
class Failure {
public:
  explicit Failure(Error error) : error(std::move(error)) {}

  /// Gives the error a place, unless it has one already.
  Failure &&at(SourceLocation location) && {
    if (error.location.file.empty())
      error.location = std::move(location);
    return std::move(*this);
  }

  template <typename... Args>
  Failure &&note(fmt::format_string<Args...> format, Args &&...args) && {
    error.notes.push_back(fmt::format(format, std::forward<Args>(args)...));
    return std::move(*this);
  }

  template <typename T>
  operator Result<T>() && {
    return tl::unexpected(std::move(error));
  }

private:
  Error error;
};

template <typename... Args>
Failure fail(ErrorKind kind, fmt::format_string<Args...> format, Args &&...args) {
  return Failure({.kind = kind, .message = fmt::format(format, std::forward<Args>(args)...)});
}

} // namespace tw

#define TW_JOIN_EXPANDED(a, b) a##b
#define TW_JOIN(a, b) TW_JOIN_EXPANDED(a, b)

/// Returns the error of a Status or Result to the caller.
#define TW_CHECK(...)                                                                              \
  do {                                                                                             \
    if (auto twStatus = (__VA_ARGS__); !twStatus)                                                  \
      return ::tw::Failure(std::move(twStatus.error()));                                           \
  } while (false)

/// `TW_TRY(auto x, f());` binds the value of a Result, or returns its error to the caller.
#define TW_TRY(target, ...)                                                                        \
  auto TW_JOIN(twResult, __LINE__) = (__VA_ARGS__);                                                \
  if (!TW_JOIN(twResult, __LINE__))                                                                \
    return ::tw::Failure(std::move(TW_JOIN(twResult, __LINE__).error()));                          \
  target = std::move(*TW_JOIN(twResult, __LINE__))
