// Runs blocks, one after another: gives their warps turns, and keeps their barriers and their
// shared memory. Each thread of the simulator has one.
#pragma once

#include "sim/exec/Tally.h"
#include "sim/exec/Warp.h"

namespace tw::sim {

/// What all blocks have in common.
struct Launch {
  const Kernel &kernel;
  const LaunchOptions &options;
  std::vector<std::byte> parameters;
  GlobalLedger ledger;
};

inline constexpr uint32_t kBarrierCount = 16;

struct BarrierArrival {
  uint32_t id = 0;
  /// How many threads complete the barrier; 0 for all that have not exited.
  uint32_t threads = 0;
  bool waits = true;
  uint32_t votes = 0;
};

class Block {
public:
  explicit Block(Launch &launch);
  Block(const Block &) = delete;

  /// `number` counts the blocks of the grid, with x running fastest.
  void run(uint64_t number);

  void arrive(Warp &warp, const BarrierArrival &arrival);
  void noteExit();

  /// Ends the launch with "WHAT in kernel K, thread T of block B", at the warp's current line.
  void fault(Warp &warp, int lane, std::string_view what, std::vector<std::string> notes = {});
  /// Ends this attempt at the launch, which the ledger wants repeated.
  void abandon(Warp &warp);
  bool isStopped() const { return stopped; }

  /// "thread (1,0,0) of block (2,0,0)"
  std::string describeThread(uint64_t warpNumber, int lane) const;
  /// "line 12: add.s32 %r1, %r2, 1;"
  std::string describeLine(int line) const;

  Launch &launch;
  Dim3 index;
  int64_t instructionsRun = 0;
  std::vector<Extent> sharedVariables;
  std::vector<std::byte> sharedBytes;
  RaceDetector races;
  std::vector<Region *> knownRegions;
  Tally tally;
  std::optional<Error> error;

private:
  struct Barrier {
    uint32_t expectedThreads = 0;
    uint32_t arrivedWarps = 0;
    uint32_t waitingWarps = 0;
    uint32_t threads = 0;
    uint32_t votes = 0;
    Knowledge published;
  };

  bool giveEachWarpATurn();
  void releaseIfComplete(uint32_t id);
  void orderWholeBlock();
  void reportDeadlock();

  std::deque<Warp> warps;
  uint32_t liveWarps = 0;
  std::array<Barrier, kBarrierCount> barriers;
  bool stopped = false;
};

} // namespace tw::sim
