// Global memory. Each allocation has a terabyte of addresses to itself, so a stray access lands in
// no other allocation, and the address tells which one was meant:
//
//   0x0000 10 8000000000      window 0x10; its bytes start in the middle
//   0x0000 10 7ffffffffc      4 bytes before their start
#pragma once

#include "support/Error.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace tw::sim {

using Address = uint64_t;

inline constexpr int kWindowBits = 40;
constexpr uint64_t windowOf(Address address) { return address >> kWindowBits; }

/// Memory that nothing has written holds this. It reads as NaN in every float type.
inline constexpr std::byte kPoison{0xFF};

struct Allocation {
  Address start = 0;
  std::span<std::byte> bytes;
  /// What a fault calls it, such as "argument 2"; may be empty.
  std::string name;
  bool isReadOnly = false;
  std::shared_ptr<void> owner;
  /// For each aligned 16 bytes, a bit for each that nothing has written. Null if all count as
  /// written.
  std::shared_ptr<std::vector<uint16_t>> unwritten;

  bool contains(Address address, size_t size) const {
    return size <= bytes.size() && address - start <= bytes.size() - size;
  }
  uint16_t &unwrittenAround(Address address) const {
    return (*unwritten)[address / 16 - start / 16];
  }
};

/// Safe to use from many threads.
class DeviceMemory {
public:
  /// Poisoned bytes that start `misalignment` bytes past a well aligned address.
  Result<Address> allocate(size_t size, std::string name = {}, size_t misalignment = 0);
  /// Gives the caller's own bytes an address. The allocation's `start` is ignored.
  Address map(Allocation allocation, size_t misalignment = 0);
  /// Makes some bytes of an allocation count as never written.
  void forget(Address address, size_t size);
  /// False if no allocation starts there.
  bool release(Address start);

  /// The allocation in whose window the address lies, be it inside its bytes or not.
  std::optional<Allocation> find(Address address) const;
  /// For the host to read or write. They count as written from then on.
  Result<std::span<std::byte>> bytesAt(Address address, size_t size) const;

private:
  /// The windows below this one belong to the other state spaces.
  static constexpr uint64_t kFirstWindow = 16;
  static constexpr uint64_t kEndWindow = uint64_t{1} << (63 - kWindowBits);

  mutable std::mutex mutex;
  std::unordered_map<uint64_t, Allocation> allocations; // by window
  uint64_t nextWindow = kFirstWindow;
};

} // namespace tw::sim
