// What the blocks of a launch share about global memory.
//
// Full histories of all global bytes would cost several times the memory, and would force the
// blocks to run one by one. So each allocation is watched as lightly as its use allows:
//
//   ReadOnly    no thread writes it        nothing is kept
//   Exclusive   no two blocks conflict     histories last for a block; then two bits a byte remain
//   Contended   anything else              histories last for the launch, which runs on one thread
//
// The first access picks the level. When that proves too light, the ledger undoes all writes and
// the launch starts again with the level raised.
#pragma once

#include "sim/DeviceMemory.h"
#include "sim/exec/AccessHistory.h"

#include <atomic>
#include <map>

namespace tw::sim {

enum class Sharing : uint8_t { Untouched, ReadOnly, Exclusive, Contended };

struct Region {
  Allocation allocation;
  std::atomic<Sharing> sharing = Sharing::Untouched;
  /// The level for the next attempt.
  std::atomic<Sharing> needed = Sharing::Untouched;
};

/// The bytes of a cell that were read, and above them those that were written.
using Footprint = uint32_t;

constexpr Footprint footprintOf(AccessKind kind, ByteMask bytes) {
  return Footprint{bytes} << (isWrite(kind) ? kCellBytes : 0);
}

class GlobalLedger {
public:
  static constexpr uint64_t kPageBytes = 4096;

  struct Page {
    Region *region = nullptr;
    std::span<std::byte> bytes;
    /// What they held before the launch; a single byte if all held the same.
    std::vector<std::byte> original;
    std::array<std::atomic<Footprint>, kPageBytes / kCellBytes> footprints{};
  };

  GlobalLedger(const DeviceMemory &memory, bool isSerial) : memory(memory), serial(isSerial) {}

  /// Null if the address is near no allocation.
  Region *regionOf(Address address);
  /// The level at which to watch such an access, or none if the launch must start again.
  std::optional<Sharing> admit(Region &region, AccessKind kind);
  /// To be called before the page is written.
  Page &pageOf(Region &region, Address address);
  /// Adds what a finished block did to a cell. A conflict makes the launch start again.
  void publish(Page &page, Address cell, Footprint footprint);

  bool isSerial() const { return serial; }
  bool mustRestart() const { return restart.load(std::memory_order_relaxed); }
  /// Drops this attempt for one on a single thread, whose outcome depends on no timing.
  void requestSerial() { restart = needsSerial = true; }
  /// Undoes all writes, and is then ready for the next attempt.
  void rollBack();
  /// Tells the allocations which of their bytes are now written.
  void commit();
  /// A hash of all that the attempt has changed.
  uint64_t digest() const;

private:
  void raise(Region &region, Sharing level);

  const DeviceMemory &memory;
  bool serial;
  std::atomic<bool> restart = false;
  std::atomic<bool> needsSerial = false;

  std::mutex mutex;
  std::map<uint64_t, Region> regions;       // by window
  std::unordered_map<uint64_t, Page> pages; // by address / kPageBytes
};

} // namespace tw::sim
