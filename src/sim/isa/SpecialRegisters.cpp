#include "sim/isa/SpecialRegisters.h"

#include "sim/exec/Cluster.h"

#include <algorithm>

namespace tw::sim {
namespace {

enum Axis : uint64_t { X, Y, Z };

uint64_t along(Dim3 point, uint64_t axis) { return std::array{point.x, point.y, point.z}[axis]; }

uint64_t threadIndex(const Warp &warp, int lane, uint64_t axis) {
  return along(warp.block.launch.options.block.point(warp.index * kLanes + lane), axis);
}
uint64_t blockSize(const Warp &warp, int, uint64_t axis) {
  return along(warp.block.launch.options.block, axis);
}
uint64_t blockIndex(const Warp &warp, int, uint64_t axis) { return along(warp.block.index, axis); }
uint64_t gridSize(const Warp &warp, int, uint64_t axis) {
  return along(warp.block.launch.options.grid, axis);
}

uint64_t clusterSize(const Warp &warp, int, uint64_t axis) {
  return along(warp.block.launch.cluster(), axis);
}
uint64_t indexInCluster(const Warp &warp, int lane, uint64_t axis) {
  return blockIndex(warp, lane, axis) % clusterSize(warp, lane, axis);
}
uint64_t clusterIndex(const Warp &warp, int lane, uint64_t axis) {
  return blockIndex(warp, lane, axis) / clusterSize(warp, lane, axis);
}
uint64_t clusterCount(const Warp &warp, int lane, uint64_t axis) {
  return gridSize(warp, lane, axis) / clusterSize(warp, lane, axis);
}
uint64_t blockRank(const Warp &warp, int, uint64_t) { return warp.block.rank; }
uint64_t rankCount(const Warp &warp, int, uint64_t) { return warp.block.launch.cluster().count(); }

uint64_t laneIndex(const Warp &, int lane, uint64_t) { return lane; }
uint64_t warpIndex(const Warp &warp, int, uint64_t) { return warp.index; }

enum Lanes : uint64_t { Below = 1, Own = 2, Above = 4 };

uint64_t laneMask(const Warp &, int lane, uint64_t which) {
  const LaneMask below = laneBit(lane) - 1;
  return (which & Below ? below : 0) | (which & Own ? laneBit(lane) : 0) |
         (which & Above ? ~below << 1 : 0);
}

uint64_t dynamicSharedSize(const Warp &warp, int, uint64_t) {
  return warp.block.launch.options.dynamicSharedBytes;
}

/// Time is the work that the block has done, so that runs repeat.
uint64_t elapsed(const Warp &warp, int, uint64_t) {
  return warp.block.instructionsRun + warp.instructionsThisTurn();
}

// clang-format off
constexpr SpecialRegister kSpecialRegisters[] = {
    {"%tid.x", threadIndex, X}, {"%tid.y", threadIndex, Y}, {"%tid.z", threadIndex, Z},
    {"%ntid.x", blockSize, X}, {"%ntid.y", blockSize, Y}, {"%ntid.z", blockSize, Z},
    {"%ctaid.x", blockIndex, X}, {"%ctaid.y", blockIndex, Y}, {"%ctaid.z", blockIndex, Z},
    {"%nctaid.x", gridSize, X}, {"%nctaid.y", gridSize, Y}, {"%nctaid.z", gridSize, Z},
    {"%clusterid.x", clusterIndex, X}, {"%clusterid.y", clusterIndex, Y},
    {"%clusterid.z", clusterIndex, Z},
    {"%nclusterid.x", clusterCount, X}, {"%nclusterid.y", clusterCount, Y},
    {"%nclusterid.z", clusterCount, Z},
    {"%cluster_ctaid.x", indexInCluster, X}, {"%cluster_ctaid.y", indexInCluster, Y},
    {"%cluster_ctaid.z", indexInCluster, Z},
    {"%cluster_nctaid.x", clusterSize, X}, {"%cluster_nctaid.y", clusterSize, Y},
    {"%cluster_nctaid.z", clusterSize, Z},
    {"%cluster_ctarank", blockRank}, {"%cluster_nctarank", rankCount},
    {"%laneid", laneIndex}, {"%warpid", warpIndex}, {"WARP_SZ", nullptr, kLanes},
    {"%lanemask_eq", laneMask, Own},
    {"%lanemask_lt", laneMask, Below}, {"%lanemask_le", laneMask, Below | Own},
    {"%lanemask_gt", laneMask, Above}, {"%lanemask_ge", laneMask, Above | Own},
    {"%smid", nullptr, 0}, {"%nsmid", nullptr, 1},
    {"%dynamic_smem_size", dynamicSharedSize},
    {"%clock", elapsed, 0, true}, {"%clock64", elapsed, 0, true}, {"%globaltimer", elapsed, 0, true},
};
// clang-format on

} // namespace

const SpecialRegister *findSpecialRegister(std::string_view name) {
  const auto *found = std::ranges::find(kSpecialRegisters, name, &SpecialRegister::name);
  return found == std::end(kSpecialRegisters) ? nullptr : found;
}

uint64_t localAddress(const Warp &warp, int, uint64_t offset) {
  return warp.frame->locals.start + offset;
}

uint64_t sharedAddress(const Warp &warp, int, uint64_t variable) {
  const Address address = warp.block.launch.kernel.sharedAddresses[variable];
  return warp.block.cluster.size.count() > 1 ? inBlock(address, warp.block.rank) : address;
}

} // namespace tw::sim
