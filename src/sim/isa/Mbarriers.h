#pragma once

#include "sim/exec/Block.h"

namespace tw::sim {

/// The mbarrier at a shared address, in any block of the cluster. Null if the block has stopped.
Mbarrier *reachMbarrier(Warp &warp, int lane, Address address);
/// One arrival of something asynchronous, which passes `news` on to those who wait, with all that
/// is behind the lane.
void arriveAtMbarrier(Warp &warp, int lane, Address address, const Knowledge &news);
/// Counts bytes that are announced, or with a negative number bytes that have come.
void addPendingBytes(Warp &warp, int lane, Mbarrier &barrier, int64_t bytes);

} // namespace tw::sim
