// Finds data races. For each 16 bytes of memory a Cell lists the accesses that a later one could
// still race with. An access is dropped once another stands for it: what races with a read also
// races with the write that came after that read.
//
// Two accesses race if they overlap, one writes, they are not both strong (atomic, volatile,
// relaxed, acquire or release), and neither happens before the other. One exception: threads may
// write the same value side by side, as compilers do with a tile that several threads hold.
#pragma once

#include "sim/exec/Clock.h"

#include <optional>

namespace tw::sim {

enum class AccessKind : uint8_t { Read, Write, StrongRead, StrongWrite };

constexpr bool isWrite(AccessKind kind) {
  return kind == AccessKind::Write || kind == AccessKind::StrongWrite;
}

inline constexpr int kCellBytes = 16;
using ByteMask = uint16_t;

/// The newest access of each kind.
using Cell = std::array<uint32_t, 4>;

/// One thread's access.
struct Access {
  AccessKind kind;
  int lane;
  Time time;
  int line;
};

/// The earlier access of a race.
struct Conflict {
  Access access;
  uint64_t warp;
  /// It does come before the other, but no proxy fence lies between them.
  bool lacksProxyFence = false;
};

class AccessHistory {
public:
  /// If not, there is no need to check.
  bool mayConflict(const Cell &cell, AccessKind kind) const {
    using enum AccessKind;
    const auto lists = [&](AccessKind listed) { return holds(cell[size_t(listed)]); };
    return lists(Write) || lists(StrongWrite) ||
           (isWrite(kind) && (lists(Read) || lists(StrongRead)));
  }
  /// `changesNothing` says that a write stores what its bytes hold already.
  std::optional<Conflict> check(Cell &cell, const WarpClock &clock, const Access &access,
                                ByteMask bytes, bool changesNothing);
  /// A write that the asynchronous proxy may not see when `lane` has it read these bytes.
  std::optional<Conflict> findUnfenced(const Cell &cell, const WarpClock &clock, int lane,
                                       ByteMask bytes);
  void record(Cell &cell, const Actor &actor, const Access &access, ByteMask bytes);
  /// Forgets an access that was in flight.
  void land(Cell &cell, const WarpClock &clock, const Access &access, ByteMask bytes);

  /// Empties all cells, without touching them.
  void forget();
  /// Once this is true, zero or drop all cells and start a new history.
  bool isRunningOutOfIds() const { return firstId >= 1U << 31; }

private:
  /// Lanes of a warp that touched the same bytes, at the same time and line.
  struct Node {
    uint64_t warp : 48;
    uint64_t bytes : 16;
    LaneMask lanes;
    Time time;
    int line;
    uint32_t next;
  };

  bool holds(uint32_t id) const { return id >= firstId; }
  Node &node(uint32_t id) { return nodes[id - firstId]; }
  void unlink(uint32_t &link);
  std::optional<Conflict> findUnordered(Cell &cell, AccessKind kind, const WarpClock &clock,
                                        int lane, ByteMask bytes);
  ByteMask notWritten(const Cell &cell, ByteMask bytes, const WarpClock *behind, int lane);
  void dropBytes(uint32_t &head, ByteMask bytes);
  void dropRepeats(uint32_t &head);

  std::vector<Node> nodes;
  std::vector<uint32_t> freeIds;
  uint32_t firstId = 1;
  uint32_t longSearches = 0;
};

} // namespace tw::sim
