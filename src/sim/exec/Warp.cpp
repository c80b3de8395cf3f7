#include "sim/exec/Warp.h"

#include "sim/exec/Block.h"

#include <algorithm>

namespace tw::sim {
namespace {

constexpr int kPollsPerTurn = 32;
constexpr int kMaxCallDepth = 1024;
constexpr uint64_t kMaxLocalBytes = 512 * 1024;
/// Unused bytes before the locals of each frame, to catch overruns.
constexpr uint64_t kLocalGap = 16;

bool canMeet(const Party &a, const Party &b) {
  if (a.collective->family.empty())
    return a.step == b.step && a.frame == b.frame;
  return a.collective->family == b.collective->family;
}

} // namespace

void Warp::start(uint64_t blockNumber, LaneMask lanes) {
  const Function &entry = *block.launch.kernel.entry;
  live = lanes;
  current = entry.steps.data();
  clock.reset(blockNumber * kWarpsPerBlock + index);
  copiesInFlight.clear();
  copyGroupsCommitted = {};
  bulkStores.clear();
  multiplier.reset();
  clusterArrivals = clusterWaits = 0;
  for (std::vector<std::byte> &bytes : localMemory)
    bytes.clear();
  for (std::vector<uint8_t> &flags : unwrittenLocals)
    flags.clear();
  frames.resize(1);
  prepare(frames[0], entry, 0);
  addPath({&frames[0], current, lanes});
}

//===--- Paths ---===//

void Warp::run(int64_t turn) {
  turnLength = turn;
  executed = 0;
  polls = 0;
  stalledAt = nullptr;
  while (canRun() && !shouldYield() && !block.isStopped()) {
    runPath(takeNextPath());
    while (!block.isStopped() && completeAnyMeeting())
      ;
  }
}

void Warp::stall() {
  polls = kPollsPerTurn;
  stalledAt = current;
}

BulkStores &Warp::bulkStoresOf(int lane) {
  const auto [found, isNew] = bulkStores.try_emplace(lane);
  if (isNew)
    found->second = {block.races.newActor(), block.races.newActor()};
  return found->second;
}

bool Warp::shouldYield() const { return executed >= turnLength || polls >= kPollsPerTurn; }

void Warp::addPath(const Path &path) {
  for (Path &other : paths)
    if (other.next == path.next && other.frame == path.frame) {
      other.lanes |= path.lanes;
      other.isResting &= path.isResting;
      return;
    }
  paths.push_back(path);
}

Warp::Path Warp::takeNextPath() {
  const auto best = std::ranges::min_element(paths, {}, [](const Path &path) {
    return std::tuple(path.isResting, -path.frame->depth, path.next->rank);
  });
  const Path taken = *best;
  paths.erase(best);
  stopRank = ~uint32_t{0};
  for (Path &other : paths) {
    other.isResting &= !taken.isResting;
    if (other.frame == taken.frame && !other.isResting)
      stopRank = std::min(stopRank, other.next->rank);
  }
  return taken;
}

void Warp::runPath(const Path &path) {
  enter(*path.frame);
  active = path.lanes;
  next = path.next;
  auto &counts = block.tally.instructions;
  do {
    const Step &step = *(current = next++);
    ++counts[step.opcode];
    executed += step.opcode != Step::kUncounted;
    LaneMask lanes = active;
    if (step.guard != Step::kUnguarded)
      lanes &= maskOf(registers.row<bool>(step.guard)) ^ step.guardInversion;
    if (lanes)
      step.action(*this, lanes);
  } while (stopRank != 0 && next->rank < stopRank);
  if (active)
    addPath({frame, next, active});
}

void Warp::leave(LaneMask lanes) {
  active &= ~lanes;
  interrupt();
}

void Warp::branch(uint32_t target, LaneMask lanes) {
  const Function &function = *frame->function;
  const Step *step = &function.steps[function.targets[target]];
  const bool yields = step <= current && shouldYield();
  if (lanes == active && !yields) {
    next = step;
    return;
  }
  addPath({frame, step, lanes, yields && polls >= kPollsPerTurn});
  leave(lanes);
}

void Warp::exit(LaneMask lanes) {
  live &= ~lanes;
  leave(lanes);
  if (!live)
    block.noteExit();
}

//===--- Calls ---===//

void Warp::enter(Frame &entered) {
  frame = &entered;
  registers = entered.registers();
}

void Warp::prepare(Frame &fresh, const Function &function, int depth) {
  fresh.function = &function;
  fresh.depth = depth;
  fresh.locals = {alignUp(localMemory[0].size() + kLocalGap, function.localAlignment),
                  function.localBytes, function.name};
  if (fresh.locals.end() > kMaxLocalBytes)
    return block.fault(*this, firstLane(live), "stack overflow",
                       {fmt::format("a thread has {} bytes of local memory", kMaxLocalBytes)});
  for (int lane = 0; lane < kLanes && function.localBytes > 0; ++lane) {
    localMemory[lane].resize(fresh.locals.end(), kPoison);
    unwrittenLocals[lane].resize(fresh.locals.end(), 1);
  }

  fresh.loans.clear();
  fresh.storage.resize(function.registerBytes);
  std::ranges::fill(fresh.storage, kPoison);
  enter(fresh);
  for (const Preset &preset : function.presets)
    if (preset.compute)
      for (int lane = 0; lane < kLanes; ++lane)
        registers.set(preset.slot, lane, preset.isWide, preset.compute(*this, lane, preset.value));
    else if (preset.isWide)
      registers.row<uint64_t>(preset.slot).fill(preset.value);
    else
      registers.row<uint32_t>(preset.slot).fill(preset.value);
}

Frame *Warp::frameFor(const Function &function, int depth) {
  for (Frame &existing : frames)
    if (existing.function == &function && existing.depth == depth)
      return &existing;
  Frame &caller = *frame;
  prepare(frames.emplace_back(), function, depth);
  enter(caller);
  return &frames.back();
}

void Warp::pass(int lane, Address from, Address to, uint64_t size) {
  std::copy_n(localBytes(lane, from), size, localBytes(lane, to));
  std::copy_n(localIsUnwritten(lane, from), size, localIsUnwritten(lane, to));
}

void Warp::call(const Function &function, const Call &call, LaneMask lanes) {
  if (frame->depth == kMaxCallDepth)
    return block.fault(*this, firstLane(lanes), "stack overflow",
                       {fmt::format("calls may nest {} deep", kMaxCallDepth)});
  Frame *callee = frameFor(function, frame->depth + 1);
  if (block.isStopped())
    return;
  for (int lane : LanesOf{lanes}) {
    callee->callers[lane] = {frame, next, &call};
    for (size_t index = 0; const Extent &parameter : function.parameters)
      pass(lane, frame->locals.start + call.arguments[index++].start,
           callee->locals.start + parameter.start, parameter.size);
  }
  addPath({callee, function.steps.data(), lanes});
  leave(lanes);
}

void Warp::returnFromFunction(LaneMask lanes) {
  if (frame->depth == 0)
    return exit(lanes);
  for (int lane : LanesOf{lanes}) {
    const Frame::Caller &caller = frame->callers[lane];
    for (size_t index = 0; const Extent &result : frame->function->results)
      pass(lane, frame->locals.start + result.start,
           caller.frame->locals.start + caller.call->results[index++].start, result.size);
    addPath({caller.frame, caller.next, laneBit(lane)});
  }
  leave(lanes);
}

//===--- Meetings ---===//

void Warp::meet(const Collective &collective, LaneMask lanes) {
  LaneMask needed = 0;
  for (int lane : LanesOf{lanes}) {
    members[lane] =
        collective.members ? registers.row<LaneMask>(*collective.members)[lane] : kAllLanes;
    needed |= members[lane];
    if (!(members[lane] & laneBit(lane)))
      return block.fault(*this, lane, "wrong member mask",
                         {fmt::format("{:#010x} leaves out lane {} itself", members[lane], lane)});
  }
  const Party party{&collective, frame, current, lanes};
  if ((needed & live & ~lanes) == 0)
    return collective.complete(*this, {{&party, 1}, lanes, members});
  waiting.push_back(party);
  leave(lanes);
}

bool Warp::completeAnyMeeting() {
  for (const Party &party : waiting)
    for (int lane : LanesOf{party.lanes})
      if ((lane == firstLane(party.lanes) || members[lane] != members[firstLane(party.lanes)]) &&
          tryToComplete(party, members[lane]))
        return true;
  return false;
}

bool Warp::tryToComplete(const Party &first, LaneMask wanted) {
  LaneMask agreeing = 0;
  for (int lane : LanesOf{wanted})
    agreeing |= members[lane] == wanted ? laneBit(lane) : 0;
  std::vector<Party> parties;
  LaneMask present = 0;
  for (const Party &party : waiting)
    if ((party.lanes & agreeing) && canMeet(first, party)) {
      parties.push_back({party.collective, party.frame, party.step, party.lanes & agreeing});
      present |= parties.back().lanes;
    }
  if (wanted & live & ~present)
    return false;

  for (Party &party : waiting)
    party.lanes &= ~present;
  std::erase_if(waiting, [](const Party &party) { return party.lanes == 0; });
  for (const Party &party : parties)
    addPath({party.frame, party.step + 1, party.lanes});
  enter(*parties[0].frame);
  current = parties[0].step;
  parties[0].collective->complete(*this, {parties, present, members});
  return true;
}

} // namespace tw::sim
