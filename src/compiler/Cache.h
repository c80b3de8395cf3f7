// Compiled modules on disk, found by the content that they were made from.
//
//   const Cache cache = Cache::standard();
//   const std::string key = Cache::keyOf({graphText, target.str(), options});
//   if (auto module = cache.findModule(key))
//     return *module;
//   cache.store(key, compiled);
//
// Any number of processes may share a folder. The cache never fails: an entry that is damaged, or
// could not be written, is not found.
#pragma once

#include "runtime/Module.h"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tw {

class Cache {
public:
  /// When the entries outgrow `capacityBytes`, those that were used longest ago are removed.
  Cache(std::filesystem::path folder, uint64_t capacityBytes)
      : root(std::move(folder)), capacityBytes(capacityBytes) {}
  /// In TILEWRIGHT_CACHE_DIR, or else in the XDG cache folder.
  static Cache standard();

  /// A digest of `parts`, of where each ends, and of the compiler's own build.
  static std::string keyOf(const std::vector<std::string_view> &parts);

  std::optional<std::string> find(const std::string &key) const;
  void store(const std::string &key, std::string_view bytes) const;
  /// Such an entry is the module's .twm, and is loaded as one.
  std::optional<runtime::Module> findModule(const std::string &key) const;
  void store(const std::string &key, const runtime::Module &module) const;

  /// Empty if there is nowhere to keep a cache.
  const std::filesystem::path &folder() const { return root; }

private:
  void add(const std::string &key, uint64_t bytes,
           const std::function<Status(const std::filesystem::path &)> &write) const;
  void evict() const;

  std::filesystem::path root;
  uint64_t capacityBytes;
};

} // namespace tw
