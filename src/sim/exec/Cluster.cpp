#include "sim/exec/Cluster.h"

#include <algorithm>

namespace tw::sim {
namespace {

/// A loop around a wait may do some work, or give up, so the first idle round proves nothing.
constexpr int kMaxIdleRounds = 1000;

} // namespace

Cluster::Cluster(Launch &launch)
    : launch(launch), size(launch.cluster()),
      races(launch.ledger, size.count() * launch.sharedSpan(),
            size.count() > 1 || launch.kernel.hasAsyncActors) {
  while (blocks.size() < size.count())
    blocks.emplace_back(*this, blocks.size());
}

void Cluster::run(uint64_t number) {
  const Dim3 grid = launch.options.grid;
  const Dim3 place = Dim3{grid.x / size.x, grid.y / size.y, grid.z / size.z}.point(number);
  barriersPassed = idleRounds = 0;
  arriving = passedOn = {};
  visits.clear();
  for (Block &block : blocks) {
    const Dim3 within = size.point(block.rank);
    block.start(
        {place.x * size.x + within.x, place.y * size.y + within.y, place.z * size.z + within.z});
  }

  while (!isStopped && !std::ranges::all_of(blocks, &Block::hasExited)) {
    isStopped = launch.ledger.mustRestart();
    bool anyRan = false;
    for (Block &block : blocks)
      anyRan |= block.giveEachWarpATurn();
    if (!isStopped && (!anyRan || ++idleRounds > kMaxIdleRounds))
      reportDeadlock();
  }
  if (!isStopped)
    races.finishCluster();
}

void Cluster::reportDeadlock() {
  // A block that only waits for the others is not the cause.
  auto stuck = std::ranges::find_if(blocks, [](const Block &block) {
    return std::ranges::any_of(
        block.warps, [](const Warp &warp) { return warp.live && warp.barrier != kClusterBarrier; });
  });
  if (stuck == blocks.end())
    stuck = std::ranges::find_if_not(blocks, &Block::hasExited);
  stuck->reportDeadlock();
}

Block *Cluster::ownerOf(Address address, Block &user) {
  const uint64_t window = address >> kRankShift;
  if (window == 0)
    return &user;
  return window - kFirstWindow < blocks.size() ? &blocks[window - kFirstWindow] : nullptr;
}

void Cluster::noteVisit(const Block &owner, const Actor &visitor, Warp &warp, int lane) {
  visits[{owner.rank, visitor.warp, lane}] = {visitor.now, &warp, warp.current};
}

void Cluster::checkVisitsAreOver(const Block &owner) {
  for (const auto &[key, visit] : visits) {
    const auto [rank, visitor, lane] = key;
    const auto knowsOfIt = [&](const Warp &warp) {
      for (int own = 0; own < kLanes; ++own)
        if (!warp.clock.unordered(own, visitor, laneBit(lane), visit.time))
          return true;
      return false;
    };
    if (rank != owner.rank || std::ranges::any_of(owner.warps, knowsOfIt))
      continue;
    visit.warp->current = visit.step;
    return visit.warp->block.fault(
        *visit.warp, lane,
        visitor >= kFirstAsyncActor ? "unfinished asynchronous operation"
                                    : "shared access in a block that may have ended",
        {fmt::format("nothing keeps block {}, and its shared memory, until it is over",
                     owner.index.str())});
  }
}

void Cluster::arrive(Warp &warp, const Knowledge &published) {
  if (warp.clusterArrivals++ != warp.clusterWaits)
    return warp.block.fault(warp, firstLane(warp.live), "invalid barrier",
                            {"it arrives again, but has not waited since it last arrived"});
  arriving.add(published);
  releaseIfComplete();
}

void Cluster::wait(Warp &warp) {
  if (++warp.clusterWaits <= barriersPassed)
    return warp.clock.learn(kAllLanes, passedOn);
  warp.barrier = kClusterBarrier;
  warp.interrupt();
}

void Cluster::releaseIfComplete() {
  for (const Block &block : blocks)
    for (const Warp &warp : block.warps)
      if (warp.live && warp.clusterArrivals <= barriersPassed)
        return;
  ++barriersPassed;
  passedOn = arriving;
  noteProgress();
  for (Block &block : blocks)
    for (Warp &warp : block.warps)
      if (warp.barrier == kClusterBarrier) {
        warp.barrier.reset();
        warp.clock.learn(kAllLanes, passedOn);
      }
}

} // namespace tw::sim
