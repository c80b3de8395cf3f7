// The histories of one thread of the simulator: of its cluster's shared memory, and of the global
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
  /// Added to a shared address, it gives the place among the bytes of the whole cluster.
  uint64_t shift = 0;

  bool isWatched() const { return sharing != Sharing::ReadOnly && size > 0; }
};

class RaceDetector {
public:
  /// `keepsHistories` says that a block's barrier does not put everything behind its threads, since
  /// there are other blocks in its cluster, or asynchronous actors.
  RaceDetector(GlobalLedger &ledger, uint64_t sharedBytes, bool keepsHistories);

  std::optional<Conflict> add(const Place &place, const WarpClock &clock, const Access &access,
                              bool changesNothing);
  /// An access that a lane with that clock has an asynchronous actor make.
  std::optional<Conflict> addFor(const Actor &actor, const Place &place, const WarpClock &clock,
                                 const Access &access);
  Actor newActor() { return {nextActor++}; }
  /// Lists an access again that passBlockBarrier has forgotten.
  void restore(const Place &place, const WarpClock &clock, const Access &access);
  void complete(const Place &place, const WarpClock &clock, const Access &access);
  /// Lets whoever knows that the actor is past its present time count the access as complete.
  void handOver(const Actor &actor, const Place &place, const WarpClock &clock,
                const Access &access);
  /// A bit for each byte of the place that nothing has written.
  uint32_t unwrittenBytes(const Place &place);

  /// What the strong writes to this place pass on to those who read it.
  Knowledge releasedAt(const Place &place);
  void setReleased(const Place &place, Knowledge knowledge);

  /// All that the block has done is behind all its threads. True if that has emptied the histories,
  /// so that the cp.async in flight must be added again.
  bool passBlockBarrier();
  void finishCluster();
  void finishLaunch();

private:
  static constexpr uint64_t kLineCells = 16;
  static constexpr uint64_t kLineBytes = kLineCells * kCellBytes;

  struct Line {
    GlobalLedger::Page *page = nullptr;
    std::array<Cell, kLineCells> cells{};
    std::array<Footprint, kLineCells> footprints{};
  };

  /// Calls `visit(history, cell, bytes)` for the one or two cells of the place.
  template <typename Visit>
  void forEachCell(const Place &place, AccessKind kind, Visit visit);
  Line &lineOf(const Place &place);
  std::unordered_map<Address, Knowledge> &releasedIn(Space space) {
    return space == Space::Shared ? releasedInShared : releasedInGlobal;
  }

  GlobalLedger &ledger;
  const bool keepsHistories;
  uint64_t nextActor = kFirstAsyncActor;
  AccessHistory blockHistory;
  AccessHistory launchHistory;
  std::vector<Cell> sharedCells;
  std::vector<ByteMask> writtenShared; // by cell
  // By address / kLineBytes.
  std::unordered_map<uint64_t, Line> exclusiveLines;
  std::unordered_map<uint64_t, Line> contendedLines;
  uint64_t lastLineNumber = 0;
  Line *lastLine = nullptr;
  std::unordered_map<Address, Knowledge> releasedInShared;
  std::unordered_map<Address, Knowledge> releasedInGlobal;
};

} // namespace tw::sim
