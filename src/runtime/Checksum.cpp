#include "runtime/Checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>

namespace tw::runtime {
namespace {

using Checksum = std::array<char, kChecksumBytes>;

Checksum checksumOf(std::string_view contents) {
  static_assert(std::endian::native == std::endian::little);
  return std::bit_cast<Checksum>(hashOf(contents));
}

} // namespace

uint64_t hashOf(std::string_view contents) { return XXH3_64bits(contents.data(), contents.size()); }

std::string withChecksum(std::string_view contents) {
  const Checksum checksum = checksumOf(contents);
  std::string bytes;
  bytes.reserve(contents.size() + checksum.size());
  bytes.append(contents).append(checksum.data(), checksum.size());
  return bytes;
}

std::optional<std::string_view> checkedContents(std::string_view bytes) {
  if (bytes.size() < sizeof(Checksum))
    return std::nullopt;
  const std::string_view contents = bytes.substr(0, bytes.size() - sizeof(Checksum));
  const Checksum checksum = checksumOf(contents);
  if (!bytes.ends_with(std::string_view(checksum.data(), checksum.size())))
    return std::nullopt;
  return contents;
}

} // namespace tw::runtime
