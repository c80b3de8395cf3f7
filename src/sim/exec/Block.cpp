#include "sim/exec/Block.h"

#include "sim/exec/Cluster.h"
#include "sim/exec/RegisterPool.h"
#include "sim/exec/TensorMemory.h"

#include <algorithm>

namespace tw::sim {
namespace {

constexpr int64_t kInstructionsPerTurn = 1 << 16;
constexpr size_t kMaxDeadlockNotes = 8;

} // namespace

Block::Block(Cluster &cluster, int rank)
    : cluster(cluster), rank(rank), launch(cluster.launch),
      sharedVariables(launch.kernel.staticShared), sharedBytes(launch.sharedSpan()),
      races(cluster.races), tally(cluster.tally), stopped(cluster.isStopped) {
  sharedVariables.push_back({launch.kernel.dynamicSharedStart,
                             uint64_t(launch.options.dynamicSharedBytes), "dynamic shared memory"});
  for (uint64_t first = 0; first < launch.options.block.count(); first += kLanes)
    warps.emplace_back(*this, warps.size());
}

void Block::start(Dim3 place) {
  const Dim3 grid = launch.options.grid;
  const uint64_t number = (uint64_t{place.z} * grid.y + place.y) * grid.x + place.x;
  index = place;
  mbarriers.clear();
  registerPool.reset();
  tensorMemory.reset();
  instructionsRun = 0;
  barriers = {};
  liveWarps = warps.size();
  std::ranges::fill(sharedBytes, kPoison);
  for (Warp &warp : warps) {
    const uint64_t threadsLeft = launch.options.block.count() - uint64_t(warp.index) * kLanes;
    warp.start(number, threadsLeft >= kLanes ? kAllLanes : laneBit(threadsLeft) - 1);
  }
}

bool Block::giveEachWarpATurn() {
  const int64_t limit = launch.options.stepLimit;
  bool anyRan = false;
  for (Warp &warp : warps) {
    if (stopped || !warp.canRun())
      continue;
    anyRan = true;
    warp.run(std::clamp<int64_t>(limit - instructionsRun, 0, kInstructionsPerTurn) + 1);
    instructionsRun += warp.instructionsThisTurn();
    if (!warp.stalledAt)
      cluster.noteProgress();
    if (instructionsRun > limit && warp.live)
      fault(warp, firstLane(warp.live), "step limit reached",
            {fmt::format("the block has executed more than {} warp instructions", limit),
             "the kernel may be endless, or may wait for a later block; if not, raise the limit"});
  }
  return anyRan;
}

//===--- Barriers ---===//

void Block::arrive(Warp &warp, const BarrierArrival &arrival) {
  const int lane = firstLane(warp.live);
  if (arrival.id >= kBarrierCount || arrival.threads % kLanes != 0)
    return fault(warp, lane, "invalid barrier",
                 {fmt::format("it names barrier {} for {} threads, but a block has {} barriers, "
                              "each for whole warps",
                              arrival.id, arrival.threads, kBarrierCount)});
  Barrier &barrier = barriers[arrival.id];
  const auto threadsOf = [&](uint32_t count) { return count ? count : warps.size() * kLanes; };
  if (barrier.arrivedWarps > 0 && threadsOf(barrier.expectedThreads) != threadsOf(arrival.threads))
    return fault(warp, lane, "invalid barrier",
                 {fmt::format("it expects {} threads, but those who came earlier expect {}",
                              threadsOf(arrival.threads), threadsOf(barrier.expectedThreads))});

  barrier.expectedThreads = arrival.threads;
  ++barrier.arrivedWarps;
  barrier.threads += std::popcount(warp.live);
  barrier.votes += arrival.votes;
  if (arrival.waits) {
    ++barrier.waitingWarps;
    warp.barrier = arrival.id;
    warp.interrupt();
  } else {
    barrier.published.add(warp.clock.publish(kAllLanes));
  }
  releaseIfComplete(arrival.id);
}

void Block::noteExit() {
  --liveWarps;
  for (uint32_t id = 0; id < kBarrierCount; ++id)
    if (barriers[id].arrivedWarps > 0)
      releaseIfComplete(id);
  cluster.releaseIfComplete();
  if (!hasExited())
    return;
  cluster.checkVisitsAreOver(*this);
  if (registerPool)
    registerPool->checkGroupsAgree();
  if (tensorMemory)
    tensorMemory->checkAllIsReleased();
}

void Block::releaseIfComplete(uint32_t id) {
  Barrier &barrier = barriers[id];
  if (barrier.arrivedWarps <
      (barrier.expectedThreads ? barrier.expectedThreads / kLanes : liveWarps))
    return;
  // A barrier with a count does not wait for warps that exit, so it may order only those that came.
  if (barrier.waitingWarps == (barrier.expectedThreads ? warps.size() : liveWarps))
    orderWholeBlock();
  else
    for (Warp &warp : warps)
      if (warp.barrier == id)
        barrier.published.add(warp.clock.publish(kAllLanes));

  for (Warp &warp : warps)
    if (warp.barrier == id) {
      warp.barrier.reset();
      cluster.noteProgress();
      warp.barrierThreads = barrier.threads;
      warp.barrierVotes = barrier.votes;
      warp.clock.learn(kAllLanes, barrier.published);
    }
  barrier = {};
}

void Block::orderWholeBlock() {
  Time horizon = 0;
  Knowledge learned;
  for (const Warp &warp : warps) {
    horizon = std::max(horizon, warp.clock.now + 1);
    learned.add(warp.clock.learned(kAllLanes));
  }
  const bool hasForgotten = races.passBlockBarrier();
  for (Warp &warp : warps) {
    warp.clock.passBlockBarrier(horizon);
    warp.clock.learn(kAllLanes, learned);
    if (!hasForgotten)
      continue;
    for (const AsyncCopy &copy : warp.copiesInFlight) {
      if (copy.source.isWatched())
        races.restore(copy.source, warp.clock, {AccessKind::Read, copy.lane, kInFlight, copy.line});
      races.restore(copy.destination, warp.clock,
                    {AccessKind::Write, copy.lane, kInFlight, copy.line});
    }
  }
}

//===--- Faults ---===//

void Block::fault(Warp &warp, int lane, std::string_view what, std::vector<std::string> notes) {
  if (stopped)
    return;
  const Kernel &kernel = launch.kernel;
  notes.insert(notes.begin(), describeLine(warp.current->line));
  cluster.error = {ErrorKind::Simulation,
                   fmt::format("{} in kernel '{}', {}", what, kernel.entry->name,
                               describeThread(warp.clock.warp, lane)),
                   kernel.program->locate(warp.current->line), std::move(notes)};
  abandon(warp);
}

std::byte Block::readUninitialized(Warp &warp, int lane,
                                   const std::function<std::array<std::string, 2>()> &access) {
  using enum UninitializedReads::Treatment;
  const UninitializedReads::Treatment treatment = launch.uninitialized.next();
  if (treatment == Report) {
    const auto [what, where] = access();
    fault(warp, lane, "uninitialized " + what,
          {"nothing has written what is " + where, "the outcome of the launch depends on it"});
  }
  return treatment == Replace ? launch.uninitialized.filler : kPoison;
}

void Block::abandon(Warp &warp) {
  stopped = true;
  warp.interrupt();
}

void Block::reportDeadlock() {
  std::vector<std::string> notes;
  for (const Warp &warp : warps) {
    if (warp.live && warp.stalledAt)
      notes.push_back(fmt::format("warp {} waits for an mbarrier, {}", warp.index,
                                  describeLine(warp.stalledAt->line)));
    else if (warp.barrier == kClusterBarrier)
      notes.push_back(fmt::format("warp {} waits for its cluster", warp.index));
    else if (warp.barrier == kRegisterBarrier)
      notes.push_back(fmt::format("{}, {}", registerPool->describeWait(warp),
                                  describeLine(warp.current->line)));
    else if (warp.barrier == kWarpgroupBarrier)
      notes.push_back(fmt::format("warp {} waits for the products of its warpgroup, {}", warp.index,
                                  describeLine(warp.current->line)));
    else if (warp.barrier)
      notes.push_back(fmt::format("warp {} waits at barrier {}, {}", warp.index, *warp.barrier,
                                  describeLine(warp.current->line)));
    for (const Party &party : warp.waitingParties())
      notes.push_back(fmt::format("lanes {:#010x} of warp {} wait for other lanes at {}",
                                  party.lanes, warp.index, describeLine(party.step->line)));
  }
  notes.resize(std::min(notes.size(), kMaxDeadlockNotes));

  // The likelier causes come first: registers, an mbarrier, lanes that wait for each other.
  auto stuck = std::ranges::find_if(warps, [](Warp &w) { return w.barrier == kRegisterBarrier; });
  if (stuck != warps.end())
    return fault(*stuck, 0, "deadlock", std::move(notes));
  stuck = std::ranges::find_if(warps, [](Warp &w) { return w.live && w.stalledAt; });
  if (stuck != warps.end()) {
    stuck->current = stuck->stalledAt;
    return fault(*stuck, firstLane(stuck->live), "deadlock", std::move(notes));
  }
  stuck = std::ranges::find_if(warps, [](Warp &w) { return !w.waitingParties().empty(); });
  if (stuck != warps.end()) {
    stuck->current = stuck->waitingParties()[0].step;
    return fault(*stuck, firstLane(stuck->waitingParties()[0].lanes), "deadlock", std::move(notes));
  }
  stuck = std::ranges::find_if(warps, &Warp::live);
  fault(*stuck, firstLane(stuck->live), "deadlock", std::move(notes));
}

std::string Block::describeThread(uint64_t warpNumber, int lane) const {
  return fmt::format("thread {} of block {}",
                     launch.options.block.point(warpNumber % kWarpsPerBlock * kLanes + lane).str(),
                     launch.options.grid.point(warpNumber / kWarpsPerBlock).str());
}

std::string Block::describeLine(int line) const {
  const Program &program = *launch.kernel.program;
  const std::string source = program.sources.describe(line);
  return fmt::format("line {}{}: {}", line, source.empty() ? "" : " (" + source + ")",
                     program.quote(line));
}

} // namespace tw::sim
