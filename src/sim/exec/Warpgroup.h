// A wgmma is one operation of four warps. So a warp's wgmma.wait_group lasts until all four have
// committed those groups, and then shows that all four have read their factors. CUTLASS's pipelines
// rely on that: one thread frees a stage for its whole warpgroup.
#pragma once

#include "sim/exec/Block.h"

namespace tw::sim {

inline constexpr int kWarpsPerGroup = 4;
/// What Warp::barrier holds in such a wait.
inline constexpr int kWarpgroupBarrier = kRegisterBarrier + 1;

/// False, with a fault, unless the block has all four warps of this one's group.
bool checkWarpgroup(Warp &warp);

// These are for a warp that has a multiplier.
void commitProducts(Warp &warp);
void awaitProducts(Warp &warp, uint64_t groupsLeft);

} // namespace tw::sim
