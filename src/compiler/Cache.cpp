#include "compiler/Cache.h"

#include "runtime/Checksum.h"
#include "runtime/ModuleStorage.h"
#include "support/Environment.h"
#include "support/Files.h"

#define XXH_INLINE_ALL
#include <link.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace fs = std::filesystem;

// The linker puts this at the ELF header of the library that we are part of.
extern "C" const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier,readability-*)

namespace tw {
namespace {

constexpr uint64_t kDefaultMegabytes = 4096;
/// The folder may be one that holds other things, so only files that end like this are removed.
constexpr std::string_view kExtension = ".twcache";
/// Entries are spread over a folder for each first digit of their keys. Storing one lists only its
/// own folder, unless that has outgrown its share of the capacity.
constexpr int kShards = 16;

/// Our library's ELF notes. Among them is the build id, the linker's hash of all our code.
std::string buildNotes() {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  std::string notes;
  for (const auto &segment : segments)
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_vaddr, segment.p_memsz);
  return notes;
}

fs::path standardFolder() {
  const fs::path chosen = environmentPath("TILEWRIGHT_CACHE_DIR");
  return chosen.empty() ? userFolder("XDG_CACHE_HOME", ".cache") : chosen;
}

fs::path entryPath(const fs::path &root, const std::string &key) {
  return root / key.substr(0, 1) / fmt::format("{}{}", key, kExtension);
}

/// Marks the entry as used. That comes before reading it, or a mapped one would seem to change.
fs::path usedEntry(const fs::path &root, const std::string &key) {
  fs::path path = entryPath(root, key);
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return path;
}

struct Entry {
  fs::path path;
  uint64_t bytes;
  fs::file_time_type lastUse;
};

/// Other processes may add and remove entries meanwhile.
std::vector<Entry> listEntries(const fs::path &shard) {
  std::vector<Entry> entries;
  std::error_code unlisted;
  for (fs::directory_iterator file(shard, unlisted), end; !unlisted && file != end;
       file.increment(unlisted)) {
    std::error_code gone;
    Entry entry{file->path(), file->file_size(gone), file->last_write_time(gone)};
    if (!gone && entry.path.extension() == kExtension)
      entries.push_back(std::move(entry));
  }
  return entries;
}

uint64_t totalBytes(const std::vector<Entry> &entries) {
  uint64_t bytes = 0;
  for (const Entry &entry : entries)
    bytes += entry.bytes;
  return bytes;
}

} // namespace

Cache Cache::standard() {
  const char *text = std::getenv("TILEWRIGHT_CACHE_MB");
  const uint64_t megabytes = text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
  return {standardFolder(), (megabytes != 0 ? megabytes : kDefaultMegabytes) << 20};
}

std::string Cache::keyOf(const std::vector<std::string_view> &parts) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  const auto add = [&](std::string_view part) {
    const uint64_t size = part.size();
    XXH3_128bits_update(&state, &size, sizeof size);
    XXH3_128bits_update(&state, part.data(), size);
  };
  add(buildNotes());
  std::ranges::for_each(parts, add);
  const XXH128_hash_t digest = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

std::optional<std::string> Cache::find(const std::string &key) const {
  if (root.empty())
    return std::nullopt;
  const Result<std::string> entry = readFile(usedEntry(root, key));
  return std::optional<std::string>(entry ? runtime::checkedContents(*entry) : std::nullopt);
}

std::optional<runtime::Module> Cache::findModule(const std::string &key) const {
  if (root.empty())
    return std::nullopt;
  Result<runtime::Module> module = runtime::Module::fromFile(usedEntry(root, key));
  return module ? std::optional(std::move(*module)) : std::nullopt;
}

void Cache::store(const std::string &key, std::string_view bytes) const {
  add(key, bytes.size(),
      [&](const fs::path &path) { return writeFile(path, runtime::withChecksum(bytes)); });
}

void Cache::store(const std::string &key, const runtime::Module &module) const {
  add(key, module.storage().head().size() + module.storage().data().bytes.size(),
      [&](const fs::path &path) { return module.save(path); });
}

void Cache::add(const std::string &key, uint64_t bytes,
                const std::function<Status(const fs::path &)> &write) const {
  if (root.empty() || bytes > capacityBytes)
    return;
  const fs::path path = entryPath(root, key);
  std::error_code ignored;
  // Entries hold native code, so nobody else may write to a folder that we make.
  if (fs::create_directories(root, ignored))
    fs::permissions(root, fs::perms::owner_all, ignored);
  fs::create_directory(path.parent_path(), ignored);
  if (write(path) && totalBytes(listEntries(path.parent_path())) > capacityBytes / kShards)
    evict();
}

void Cache::evict() const {
  std::vector<Entry> entries;
  for (int shard = 0; shard < kShards; ++shard)
    std::ranges::move(listEntries(root / fmt::format("{:x}", shard)), back_inserter(entries));
  std::ranges::sort(entries, std::greater(), &Entry::lastUse);

  // Leave some room, so that the next entries need no eviction.
  const uint64_t wanted = capacityBytes - capacityBytes / 4;
  std::error_code ignored;
  for (uint64_t total = totalBytes(entries); total > wanted && entries.size() > 1;
       entries.pop_back()) {
    fs::remove(entries.back().path, ignored);
    total -= entries.back().bytes;
  }
}

} // namespace tw
