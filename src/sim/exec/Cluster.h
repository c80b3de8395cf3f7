// Runs clusters, one after another. The blocks of a cluster take turns, reach each other's shared
// memory and have a barrier in common. A launch without clusters has one block in each. Each thread
// of the simulator has one of these.
#pragma once

#include "sim/exec/Block.h"

namespace tw::sim {

/// In a cluster, a shared address has its block's rank from this bit up, as on a GPU, where kernels
/// clear the bit to reach their pair's first block. The rank counts from kFirstWindow, so that an
/// address without one can mean the thread's own block.
inline constexpr int kRankShift = 24;
inline constexpr Address kFirstWindow = 16;

constexpr Address withinBlock(Address address) { return address % (Address{1} << kRankShift); }
/// The same place in the block of that rank. The address may be generic.
constexpr Address inBlock(Address address, uint32_t rank) {
  const Address window = std::min<Address>(kFirstWindow + rank, 0xFF);
  return (address & ~(Address{0xFF} << kRankShift)) | window << kRankShift;
}

class Cluster {
public:
  explicit Cluster(Launch &launch);
  Cluster(const Cluster &) = delete;

  /// `number` counts the clusters of the grid, with x running fastest.
  void run(uint64_t number);

  /// The block that a shared address of `user` lies in; null if the cluster has none of that rank.
  Block *ownerOf(Address address, Block &user);

  /// A block has to stay until it knows that other blocks, and asynchronous actors, have done with
  /// its shared memory. The lane is the visitor itself, or has set it to work.
  void noteVisit(const Block &owner, const Actor &visitor, Warp &warp, int lane);
  void checkVisitsAreOver(const Block &owner);

  /// The two halves of barrier.cluster.
  void arrive(Warp &warp, const Knowledge &published);
  void wait(Warp &warp);
  void releaseIfComplete();

  /// Something has happened that may end another warp's wait for an mbarrier.
  void noteProgress() { idleRounds = 0; }

  Launch &launch;
  const Dim3 size;
  RaceDetector races;
  std::deque<Block> blocks; // by rank
  Tally tally;
  std::optional<Error> error;
  bool isStopped = false;

private:
  struct Visit {
    Time time;
    Warp *warp;
    const Step *step;
  };

  void reportDeadlock();

  /// The last one, by the owner's rank and the visitor.
  std::map<std::tuple<int, uint64_t, int>, Visit> visits;
  uint32_t barriersPassed = 0;
  Knowledge arriving;
  Knowledge passedOn;
  /// How many times in a row each warp has only found an mbarrier incomplete.
  int idleRounds = 0;
};

} // namespace tw::sim
