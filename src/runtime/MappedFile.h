#pragma once

#include "support/Error.h"

#include <atomic>
#include <filesystem>
#include <memory>
#include <string_view>

namespace tw::runtime {

/// A file, mapped for reading. It stays readable when its name is removed or given to another.
class MappedFile {
public:
  static Result<std::shared_ptr<const MappedFile>> open(const std::filesystem::path &path);
  MappedFile(const MappedFile &) = delete;
  ~MappedFile();

  const std::filesystem::path &path() const { return name; }
  std::string_view bytes() const { return contents; }

  /// Stops counting the pages of `part` as this process's memory, until they are read again.
  static void release(std::string_view part);

  /// Whether bytes() are as they were. Only if the file has been touched since that was last known,
  /// and all of them can still be read, does it ask `areIntact`.
  template <typename Check>
  bool isUnchanged(Check areIntact) const {
    const int64_t now = lastChange();
    if (now == knownChange)
      return true;
    if (now == kCutShort || !areIntact())
      return false;
    knownChange = now;
    return true;
  }

private:
  static constexpr int64_t kCutShort = -1;

  MappedFile() = default;
  int64_t lastChange() const;

  std::filesystem::path name;
  int descriptor = -1;
  std::string_view contents;
  mutable std::atomic<int64_t> knownChange = 0;
};

} // namespace tw::runtime
