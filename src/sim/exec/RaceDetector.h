// The histories of one thread of the simulator: of its block's shared memory, and of the global
// memory that its blocks touch, kept for as long as the GlobalLedger asks.
#pragma once

#include "sim/exec/GlobalLedger.h"
#include "sim/ptx/Types.h"

namespace tw::sim {

/// The bytes of an access, known to be in bounds.
struct Place {
  Space space = Space::Global;
  Sharing sharing = Sharing::ReadOnly; // Exclusive in shared memory
  uint32_t size = 0;
  Address address = 0;
  Region *region = nullptr; // in global memory

  bool isWatched() const { return sharing != Sharing::ReadOnly && size > 0; }
};

class RaceDetector {
public:
  RaceDetector(GlobalLedger &ledger, uint64_t sharedBytes);

  // The `bytes` of these accesses are ignored: the place gives them.
  std::optional<Conflict> add(const Place &place, const WarpClock &clock, Access access,
                              bool changesNothing);
  void addUnchecked(const Place &place, const WarpClock &clock, Access access);
  void complete(const Place &place, const WarpClock &clock, Access access);

  /// What the strong writes to this place pass on to those who read it.
  Knowledge &releasedAt(const Place &place);

  /// All that the block has done is behind all its threads. Add the accesses in flight again.
  void passBlockBarrier() { blockHistory.forget(); }
  void finishBlock();

private:
  static constexpr uint64_t kLineCells = 16;
  static constexpr uint64_t kLineBytes = kLineCells * kCellBytes;

  struct Line {
    GlobalLedger::Page *page = nullptr;
    std::array<Cell, kLineCells> cells{};
    std::array<Footprint, kLineCells> footprints{};
  };

  /// Calls `visit(history, cell, access)` for the one or two cells of the place.
  template <typename Visit>
  void forEachCell(const Place &place, Access access, Visit visit);
  Line &lineOf(const Place &place);

  GlobalLedger &ledger;
  AccessHistory blockHistory;
  AccessHistory launchHistory;
  std::vector<Cell> sharedCells;
  // By address / kLineBytes.
  std::unordered_map<uint64_t, Line> exclusiveLines;
  std::unordered_map<uint64_t, Line> contendedLines;
  uint64_t lastLineNumber = 0;
  Line *lastLine = nullptr;
  std::unordered_map<Address, Knowledge> releasedInShared;
  std::unordered_map<Address, Knowledge> releasedInGlobal;
};

} // namespace tw::sim
