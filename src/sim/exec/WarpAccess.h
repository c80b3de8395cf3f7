// All memory traffic goes through here: it is checked for bounds, alignment and races, and counted.
//
//   WarpAccess access(warp, Space::Shared, AccessKind::Read, 4);
//   for (int lane : LanesOf{lanes})
//     if (!access.load(lane, addresses[lane], &values[lane]))
//       return; // the block has stopped
#pragma once

#include "sim/exec/Block.h"

namespace tw::sim {

inline constexpr uint32_t kMaxAccessBytes = 32;

class WarpAccess {
public:
  /// Each lane's address must be a multiple of `size`, which is a power of two.
  WarpAccess(Warp &warp, Space space, AccessKind kind, uint32_t size, bool isAsync = false)
      : warp(warp), block(warp.block), declaredSpace(space), kind(kind), size(size),
        time(isAsync ? kInFlight : warp.clock.now) {}
  /// For an asynchronous actor, which one lane has make any number of accesses of up to 16 bytes.
  WarpAccess(Warp &warp, Space space, AccessKind kind, const Actor &actor)
      : warp(warp), block(warp.block), declaredSpace(space), kind(kind), size(kCellBytes),
        time(actor.now), actor(&actor) {}
  WarpAccess(const WarpAccess &) = delete;
  ~WarpAccess();

  /// The first `count` bytes at the address, or null if the block has stopped. A plain write says
  /// what it is about to store there.
  std::byte *reach(int lane, Address address, uint32_t count, const void *stored = nullptr) {
    return reachPart(lane, address, 0, count, stored);
  }

  /// The same, `offset` bytes further on.
  std::byte *reachPart(int lane, Address start, uint32_t offset, uint32_t count,
                       const void *stored = nullptr);
  void leaveUncounted() { isCounted = false; }

  bool load(int lane, Address address, void *value);
  /// Touches only the bytes of the mask. The others read as poison.
  bool loadSome(int lane, Address address, uint32_t usedBytes, std::byte *value);
  bool store(int lane, Address address, const void *value);

  /// Where the last lane's access went.
  Place place;

private:
  struct Addresses {
    Row<Address> byLane;
    LaneMask lanes = 0;
  };

  void countAccess(int lane);
  bool findExtent(int lane, Space space);
  bool findGlobalExtent(int lane);
  Block *findSharedOwner(int lane);
  bool checkRaces(int lane, const std::byte *bytes, const void *stored);
  std::byte *reachLocal(int lane, const void *stored);
  std::byte *readUnwritten(int lane, std::byte *bytes, uint32_t unwritten);
  std::string describeAccess() const;
  void reportOutOfBounds(int lane, const Extent *nearest);
  void reportRace(int lane, const Conflict &conflict);

  Warp &warp;
  Block &block;
  const Space declaredSpace;
  const AccessKind kind;
  const uint32_t size;
  const Time time;
  const Actor *const actor = nullptr;
  bool isCounted = true;

  /// The variable or allocation that the last lane reached, and its bytes unless it is local.
  Extent extent;
  std::byte *extentBytes = nullptr;

  /// What a read gives in place of bytes of which some were never written.
  std::array<std::byte, kMaxAccessBytes> substitute;

  Addresses global;
  Addresses shared;
  Tally::Traffic counted;
  uint64_t lastSector = 0; // of an actor
};

/// Like memcpy, but fast for the sizes that accesses have.
inline void copyBytes(void *to, const void *from, uint32_t size) {
  switch (size) {
  case 2:
    std::memcpy(to, from, 2);
    break;
  case 4:
    std::memcpy(to, from, 4);
    break;
  case 8:
    std::memcpy(to, from, 8);
    break;
  case 16:
    std::memcpy(to, from, 16);
    break;
  default:
    std::memcpy(to, from, size);
  }
}

} // namespace tw::sim
