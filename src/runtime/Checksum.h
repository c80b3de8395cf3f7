// Detects stored bytes that were cut short or damaged. It is no defence against forgery.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tw::runtime {

inline constexpr int kChecksumBytes = sizeof(uint64_t);

uint64_t hashOf(std::string_view contents);
/// `contents`, then its 64-bit hash.
std::string withChecksum(std::string_view contents);
/// The contents of what withChecksum gave, unless that has changed since.
std::optional<std::string_view> checkedContents(std::string_view bytes);

} // namespace tw::runtime
