#include "sim/exec/Warpgroup.h"

#include "sim/exec/Cluster.h"

#include <ranges>

namespace tw::sim {
namespace {

void endWaitsThatAreOver(Warp &member) {
  const auto first = member.block.warps.begin() + (member.index - member.index % kWarpsPerGroup);
  const std::ranges::subrange group(first, first + kWarpsPerGroup);
  for (Warp &warp : group) {
    const auto hasCommitted = [&](const Warp &other) {
      return other.multiplier && other.multiplier->actor.now >= warp.multiplier->groupsComplete;
    };
    if (warp.barrier != kWarpgroupBarrier || !std::ranges::all_of(group, hasCommitted))
      continue;
    Knowledge news;
    for (const Warp &other : group)
      news.add(other.multiplier->actor.before(warp.multiplier->groupsComplete));
    warp.clock.learn(kAllLanes, news);
    warp.barrier.reset();
    warp.block.cluster.noteProgress();
  }
}

} // namespace

bool checkWarpgroup(Warp &warp) {
  if (warp.index / kWarpsPerGroup >= std::ssize(warp.block.warps) / kWarpsPerGroup)
    warp.block.fault(warp, 0, "incomplete warpgroup",
                     {"it needs four warps, of which the first is a multiple of four"});
  return !warp.block.isStopped();
}

void commitProducts(Warp &warp) {
  ++warp.multiplier->actor.now;
  endWaitsThatAreOver(warp);
}

void awaitProducts(Warp &warp, uint64_t groupsLeft) {
  Multiplier &multiplier = *warp.multiplier;
  if (multiplier.actor.now - multiplier.groupsComplete <= groupsLeft)
    return;
  multiplier.groupsComplete = multiplier.actor.now - groupsLeft;
  warp.barrier = kWarpgroupBarrier;
  warp.interrupt();
  endWaitsThatAreOver(warp);
}

} // namespace tw::sim
