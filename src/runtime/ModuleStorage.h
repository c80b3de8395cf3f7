// The bytes of a .twm, which have two parts:
//
//   head   the FlatBuffer and its checksum: signatures, plans and code. It is always a copy.
//   data   the constants, whose size and hash are in the head. Much data is mapped from its file.
//
// All of both is checked when a module is opened. A mapped file may be removed, or replaced by
// another. If it is written to instead, the mapping changes with it, which checkUnchanged() finds.
#pragma once

#include "runtime/AlignedBuffer.h"

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tw::format {
struct Module;
} // namespace tw::format

namespace tw::runtime {

class DiskBuffer;
class MappedFile;

/// Less is held in memory: that is quick, and needs no file.
inline constexpr int64_t kSmallestMapped = 8 << 20;

/// It is cheap to copy.
struct ModuleData {
  static ModuleData of(AlignedBuffer buffer, size_t bytes);
  static ModuleData of(std::shared_ptr<const DiskBuffer> buffer);

  bool isMapped() const { return disk || file; }

  std::string_view bytes; // aligned to kBufferAlignment
  uint64_t hash = 0;
  /// At most one of these holds the bytes.
  std::shared_ptr<const AlignedBuffer> buffer;
  std::shared_ptr<const DiskBuffer> disk;
  std::shared_ptr<const MappedFile> file;
};

class ModuleStorage {
public:
  using Shared = std::shared_ptr<const ModuleStorage>;

  static Result<Shared> copyOf(std::string_view contents);
  static Result<Shared> ofFile(const std::filesystem::path &path);
  /// `head` is what writeModule gave for `data`.
  ModuleStorage(std::string head, ModuleData data)
      : headBytes(std::move(head)), dataPart(std::move(data)) {}

  std::string_view head() const { return headBytes; }
  const format::Module &tables() const;
  const ModuleData &data() const { return dataPart; }
  Status save(const std::filesystem::path &path) const;

  /// Costs one system call if the data is in a .twm, and else nothing.
  Status checkUnchanged() const { return dataPart.file ? checkFile() : Status(); }

private:
  Status checkFile() const;

  std::string headBytes;
  ModuleData dataPart;
};

/// For a module whose checksums match, but whose contents make no sense.
Failure damagedModule(std::string_view cause);

} // namespace tw::runtime
