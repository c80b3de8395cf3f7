// What one entry of a description says, taken by itself. See Description.h.
#pragma once

#include "schedule/Description.h"

namespace tw {

struct Key {
  enum class Kind : uint8_t { Axis, Tile, Segment };

  const Entry *entry = nullptr;
  Kind kind = Kind::Axis;
  int axis = 0;
  int64_t extent = 0; // of a tile

  /// Of a segment, each only if it was written: "m[begin:end]" or "m[:length:]".
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  std::optional<int64_t> length;
  std::vector<Key> body;

  bool isVector = false;
  /// Has what the annotations say, but no axis or step. A bare "unroll" gives the tile's extent.
  Loop loop;
};

Result<std::vector<Key>> readKeys(const Entry &dictionary, Spelling spelling,
                                  const std::vector<std::string> &names);

template <typename... Args>
Failure refuseAt(const Entry &entry, fmt::format_string<Args...> format, Args &&...args) {
  return fail(ErrorKind::Schedule, "'{}' {}", entry.key,
              fmt::format(format, std::forward<Args>(args)...))
      .at(entry.location);
}

} // namespace tw
