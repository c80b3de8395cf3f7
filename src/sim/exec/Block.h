// A block of a Cluster: gives its warps turns, and keeps their barriers and their shared memory.
#pragma once

#include "sim/exec/Mbarrier.h"
#include "sim/exec/Tally.h"
#include "sim/exec/UninitializedReads.h"
#include "sim/exec/Warp.h"

namespace tw::sim {

class Cluster;
class RegisterPool;
class TensorMemory;

/// What all blocks have in common.
struct Launch {
  const Kernel &kernel;
  const LaunchOptions &options;
  std::vector<std::byte> parameters;
  GlobalLedger ledger;
  UninitializedReads uninitialized;
  /// What printf has written, by the number of the block.
  std::map<uint64_t, std::string> printed;
  std::mutex printing;

  Dim3 cluster() const { return options.cluster.value_or(kernel.cluster); }

  /// The bytes from a block's shared address 0 to past its last, in whole cells.
  uint64_t sharedSpan() const {
    return alignUp(kernel.dynamicSharedStart + options.dynamicSharedBytes, kCellBytes);
  }
};

inline constexpr uint32_t kBarrierCount = 16;
/// What Warp::barrier holds in a barrier.cluster.wait.
inline constexpr int kClusterBarrier = kBarrierCount;
/// And in a setmaxnreg that waits for registers.
inline constexpr int kRegisterBarrier = kBarrierCount + 1;

struct BarrierArrival {
  uint32_t id = 0;
  /// How many threads complete the barrier; 0 for all that have not exited.
  uint32_t threads = 0;
  bool waits = true;
  uint32_t votes = 0;
};

class Block {
public:
  Block(Cluster &cluster, int rank);
  Block(const Block &) = delete;

  void start(Dim3 place);
  /// False if no warp could run.
  bool giveEachWarpATurn();
  bool hasExited() const { return liveWarps == 0; }
  void reportDeadlock();

  void arrive(Warp &warp, const BarrierArrival &arrival);
  void noteExit();

  /// Ends the launch with "WHAT in kernel K, thread T of block B", at the warp's current line.
  void fault(Warp &warp, int lane, std::string_view what, std::vector<std::string> notes = {});
  /// Counts a read of bytes that nothing has written, and gives what they should read as. `access`
  /// describes it, and where it is, in case it has to be reported.
  std::byte readUninitialized(Warp &warp, int lane,
                              const std::function<std::array<std::string, 2>()> &access);
  /// Ends this attempt at the launch, which the ledger wants repeated.
  void abandon(Warp &warp);
  bool isStopped() const { return stopped; }

  /// "thread (1,0,0) of block (2,0,0)"
  std::string describeThread(uint64_t warpNumber, int lane) const;
  /// "line 12 (a.cu:7:3): add.s32 %r1, %r2, 1;"
  std::string describeLine(int line) const;

  Cluster &cluster;
  const int rank;
  Launch &launch;
  Dim3 index;
  int64_t instructionsRun = 0;
  std::vector<Extent> sharedVariables;
  std::vector<std::byte> sharedBytes;
  std::map<Address, Mbarrier> mbarriers;
  std::deque<Warp> warps;
  std::vector<Region *> knownRegions;
  // Each of these is made when it is first used.
  std::shared_ptr<RegisterPool> registerPool;
  std::shared_ptr<TensorMemory> tensorMemory;
  // These are the cluster's.
  RaceDetector &races;
  Tally &tally;

private:
  struct Barrier {
    uint32_t expectedThreads = 0;
    uint32_t arrivedWarps = 0;
    uint32_t waitingWarps = 0;
    uint32_t threads = 0;
    uint32_t votes = 0;
    Knowledge published;
  };

  void releaseIfComplete(uint32_t id);
  void orderWholeBlock();

  uint32_t liveWarps = 0;
  std::array<Barrier, kBarrierCount> barriers;
  bool &stopped;
};

} // namespace tw::sim
