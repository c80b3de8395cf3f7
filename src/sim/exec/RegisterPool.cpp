#include "sim/exec/RegisterPool.h"

#include "sim/exec/Cluster.h"

namespace tw::sim {
namespace {

constexpr uint64_t kRegistersPerCore = 64 * 1024;
constexpr uint64_t kMostPerThread = 256;
constexpr uint64_t kGranule = 8;

void reject(Warp &warp, std::string why) {
  warp.block.fault(warp, 0, "invalid setmaxnreg", {std::move(why)});
}

} // namespace

RegisterPool *RegisterPool::of(Block &block) {
  const Kernel &kernel = block.launch.kernel;
  const std::optional<Dim3> bound =
      kernel.requiredBlock ? kernel.requiredBlock : kernel.largestBlock;
  if (!block.registerPool && (bound || kernel.mostRegisters)) {
    const uint64_t threads =
        alignUp(bound.value_or(block.launch.options.block).count(), kWarpsPerGroup * kLanes);
    const uint64_t fitting = kRegistersPerCore / threads / kernel.leastBlocksPerCore;
    const uint64_t allowed = alignUp(kernel.mostRegisters.value_or(kMostPerThread), kGranule);
    block.registerPool = std::make_shared<RegisterPool>(
        block, std::min({fitting / kGranule * kGranule, allowed, kMostPerThread}));
  }
  return block.registerPool.get();
}

RegisterPool::RegisterPool(Block &block, int initialCount)
    : block(block), shares(block.warps.size(), {initialCount, initialCount}),
      history(block.warps.size() / kWarpsPerGroup) {}

void RegisterPool::resize(Warp &warp, int count, bool increases) {
  Share &share = shares[warp.index];
  std::vector<Request> &requests = history[warp.index / kWarpsPerGroup];
  if (share.requests == requests.size())
    requests.push_back({count, warp.current});
  if (const Request &first = requests[share.requests++]; first.count != count)
    return reject(warp, fmt::format("another warp of its warpgroup asks for {} registers at {}",
                                    first.count, block.describeLine(first.step->line)));
  if (increases ? count < share.held : count > share.held)
    return reject(warp, fmt::format("the warp has {} registers in each thread", share.held));
  share.wanted = count;
  warp.barrier = kRegisterBarrier;
  warp.interrupt();
  if (!increases)
    spare += std::exchange(share.held, count) - count;
  serveWaitingWarps();
}

void RegisterPool::serveWaitingWarps() {
  for (Warp &warp : block.warps) {
    Share &share = shares[warp.index];
    if (warp.barrier != kRegisterBarrier || share.wanted - share.held > spare)
      continue;
    spare -= share.wanted - share.held;
    share.held = share.wanted;
    warp.barrier.reset();
    block.cluster.noteProgress();
  }
}

void RegisterPool::checkGroupsAgree() {
  for (size_t index = 0; index < history.size() * kWarpsPerGroup; ++index) {
    const std::vector<Request> &requests = history[index / kWarpsPerGroup];
    if (shares[index].requests < requests.size()) {
      block.warps[index].current = requests[shares[index].requests].step;
      return reject(block.warps[index], "this warp skips it, but others of its warpgroup do not");
    }
  }
}

std::string RegisterPool::describeWait(const Warp &warp) const {
  const Share &share = shares[warp.index];
  return fmt::format("warp {} waits for {} more registers in each thread, and {} are spare",
                     warp.index, share.wanted - share.held, spare);
}

} // namespace tw::sim
