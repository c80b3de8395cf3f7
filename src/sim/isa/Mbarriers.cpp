// mbarrier, and the instructions that make a cluster: mapa and barrier.cluster.
#include "sim/isa/Mbarriers.h"

#include "sim/exec/Cluster.h"
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;

constexpr uint32_t kMbarrierBytes = 8;
/// As the arrivals of an invalidated barrier that is kept for its copier.
constexpr int64_t kRetired = -1;

/// The table of the block that the address lies in. To the race detector, using a barrier is a
/// read, which its initialization must come before. Invalidating it stores zeros, so threads may do
/// that side by side, as those of tileiras do.
std::map<Address, Mbarrier> *tableAt(Warp &warp, int lane, Address address, AccessKind kind,
                                     bool invalidates = false) {
  constexpr uint64_t kInvalid = 0;
  WarpAccess access(warp, Space::Shared, kind, kMbarrierBytes);
  access.leaveUncounted();
  std::byte *bytes = access.reach(lane, address, kMbarrierBytes, invalidates ? &kInvalid : nullptr);
  if (bytes == nullptr)
    return nullptr;
  if (isWrite(kind))
    std::memset(bytes, invalidates ? 0 : 0xFF, kMbarrierBytes);
  return &warp.block.cluster.ownerOf(address, warp.block)->mbarriers;
}

void reject(Warp &warp, int lane, std::string why) {
  warp.block.fault(warp, lane, "invalid mbarrier", {std::move(why)});
}

/// Null if the block has stopped. The phase cannot end before the caller's addPendingBytes.
Mbarrier *countArrivals(Warp &warp, int lane, Address address, int64_t count) {
  Mbarrier *barrier = reachMbarrier(warp, lane, address);
  if (barrier && count > barrier->pending)
    reject(warp, lane,
           fmt::format("{} arrive, but its phase awaits {} more arrivals and {} bytes", count,
                       barrier->pending, barrier->pendingBytes));
  if (warp.block.isStopped())
    return nullptr;
  if (const Block *owner = warp.block.cluster.ownerOf(address, warp.block); owner != &warp.block)
    warp.block.cluster.noteVisit(*owner, warp.clock, warp, lane);
  barrier->pending -= count;
  return barrier;
}

/// Emits `use(warp, lane, address)` for each lane, with the address in the shared space.
template <typename Use>
void emitForEachLane(Decoder &d, size_t addressIndex, Use use) {
  d.type({B64});
  const AddressOperand address = d.address(addressIndex, d.space());
  const Address base = address.space == Space::Generic ? genericBase(Space::Shared) : 0;
  d.emit([=](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes})
      if (!warp.block.isStopped())
        use(warp, lane, address.at(warp.registers, lane) - base);
  });
}

/// True if it is relaxed. Each scope counts as the whole GPU.
bool takeOrdering(Decoder &d, std::string_view strong) {
  d.takeOneOf({"cta", "cluster"});
  return d.takeOneOf({strong, "relaxed"}) == 1;
}

/// Threads remember each copier that they have waited for, so a loop that initializes a barrier in
/// each iteration gets the same one, from its next even phase on.
Actor copierAfter(const Mbarrier &earlier, RaceDetector &races) {
  if (earlier.expected != kRetired)
    return races.newActor();
  return {earlier.copier.warp, earlier.phase() + earlier.phase() % 2};
}

void decodeInit(Decoder &d) {
  emitForEachLane(d, 0, [slot = d.source(1, B32)](Warp &warp, int lane, Address address) {
    const int64_t count = warp.registers.row<uint32_t>(slot)[lane];
    if (count < 1 || count > Mbarrier::kMaxCount)
      return reject(warp, lane, fmt::format("its count is {}, not from 1 to 2^20 - 1", count));
    if (auto *table = tableAt(warp, lane, address, AccessKind::Write)) {
      Mbarrier &barrier = (*table)[withinBlock(address)];
      barrier = {copierAfter(barrier, warp.block.races), count, count};
    }
  });
}

void decodeInvalidate(Decoder &d) {
  emitForEachLane(d, 0, [](Warp &warp, int lane, Address address) {
    auto *table = tableAt(warp, lane, address, AccessKind::Write, /*invalidates=*/true);
    if (table == nullptr || !table->contains(withinBlock(address)))
      return;
    Mbarrier &barrier = table->at(withinBlock(address));
    if (barrier.pending == barrier.expected && barrier.pendingBytes == 0)
      barrier.pending = barrier.expected = kRetired;
    else // The copies of an unfinished phase must never count as complete.
      table->erase(withinBlock(address));
  });
}

void decodeBytes(Decoder &d, int sign) {
  takeOrdering(d, "relaxed");
  emitForEachLane(d, 0, [=, bytes = d.source(1, B32)](Warp &warp, int lane, Address address) {
    if (Mbarrier *barrier = reachMbarrier(warp, lane, address))
      addPendingBytes(warp, lane, *barrier,
                      sign * int64_t{warp.registers.row<uint32_t>(bytes)[lane]});
  });
}

void decodeArrive(Decoder &d, bool drops) {
  const bool isRelaxed = takeOrdering(d, "release");
  const bool announces = d.take("expect_tx");
  const Slot state = d.result(0, B64);
  const Slot bytes = announces ? d.source(2, B32) : d.constant(0, B32);
  const Slot arrivals = !announces && d.operandCount() > 2 ? d.source(2, B32) : d.constant(1, B32);
  emitForEachLane(d, 1, [=](Warp &warp, int lane, Address address) {
    const int64_t count = warp.registers.row<uint32_t>(arrivals)[lane];
    Mbarrier *barrier = countArrivals(warp, lane, address, count);
    if (!barrier)
      return;
    warp.registers.row<uint64_t>(state)[lane] = barrier->phase();
    barrier->arriving.add(isRelaxed ? warp.clock.fenced(lane) : warp.clock.publish(laneBit(lane)));
    barrier->expected -= drops ? count : 0;
    addPendingBytes(warp, lane, *barrier, warp.registers.row<uint32_t>(bytes)[lane]);
  });
}

/// A wait that fails ends the warp's turn. The loop around it tries again.
void decodeWait(Decoder &d, bool mayHaveTimeLimit) {
  const bool isRelaxed = takeOrdering(d, "acquire");
  const bool takesParity = d.take("parity");
  const Slot isComplete = d.result(0, Pred);
  const Slot awaited = d.source(2, takesParity ? B32 : B64);
  if (mayHaveTimeLimit && d.operandCount() > 3)
    d.source(3, B32);
  emitForEachLane(d, 1, [=](Warp &warp, int lane, Address address) {
    const Mbarrier *barrier = reachMbarrier(warp, lane, address);
    if (!barrier)
      return;
    const bool isOver = (warp.registers.get(awaited, lane, !takesParity) ^ barrier->phase()) & 1;
    warp.registers.row<bool>(isComplete)[lane] = isOver;
    if (!isOver)
      warp.stall();
    else if (isRelaxed)
      warp.clock.observe(lane, barrier->passedOn);
    else
      warp.clock.learn(laneBit(lane), barrier->passedOn);
  });
}

void decodeMbarrier(Decoder &d) {
  enum Kind : uint8_t { Arrive, Drop, Init, Invalidate, Test, Try, Expect, Complete };
  // `arrive.expect_tx` names two of these, and the first counts.
  switch (const auto kind =
              Kind(d.requireOneOf({"arrive", "arrive_drop", "init", "inval", "test_wait",
                                   "try_wait", "expect_tx", "complete_tx"}))) {
  case Init:
    return decodeInit(d);
  case Invalidate:
    return decodeInvalidate(d);
  case Arrive:
  case Drop:
    return decodeArrive(d, kind == Drop);
  case Test:
  case Try:
    return decodeWait(d, kind == Try);
  default:
    return decodeBytes(d, kind == Expect ? 1 : -1);
  }
}

void decodeMapa(Decoder &d) {
  d.take("shared::cluster");
  if (d.type({U32, U64}) == U32)
    compute(d, [](uint32_t address, uint32_t rank) { return uint32_t(inBlock(address, rank)); });
  else
    compute(d, [](uint64_t address, uint32_t rank) { return inBlock(address, rank); });
}

} // namespace

Mbarrier *reachMbarrier(Warp &warp, int lane, Address address) {
  auto *table = tableAt(warp, lane, address, AccessKind::StrongRead);
  if (!table)
    return nullptr;
  if (const auto found = table->find(withinBlock(address));
      found != table->end() && found->second.expected != kRetired)
    return &found->second;
  reject(warp, lane, "none has been initialized at that address");
  return nullptr;
}

void arriveAtMbarrier(Warp &warp, int lane, Address address, const Knowledge &news) {
  if (Mbarrier *barrier = countArrivals(warp, lane, address, 1)) {
    barrier->arriving.add(warp.clock.publish(laneBit(lane)));
    barrier->arriving.add(news);
    addPendingBytes(warp, lane, *barrier, 0);
  }
}

void addPendingBytes(Warp &warp, int lane, Mbarrier &barrier, int64_t bytes) {
  barrier.pendingBytes += bytes;
  if (std::abs(barrier.pendingBytes) > Mbarrier::kMaxCount)
    return reject(warp, lane,
                  fmt::format("it cannot count {} bytes", std::abs(barrier.pendingBytes)));
  barrier.advanceIfComplete();
  warp.block.cluster.noteProgress();
}

void decodeClusterBarrier(Decoder &d) {
  const bool waits = d.requireOneOf({"arrive", "wait"}) == 1;
  const bool isRelaxed = waits ? (d.take("acquire"), false) : takeOrdering(d, "release");
  const auto complete = [=](Warp &warp, const Meeting &meeting) {
    if (waits)
      return warp.block.cluster.wait(warp);
    Knowledge published = isRelaxed ? Knowledge() : warp.clock.publish(kAllLanes);
    for (int lane : LanesOf{meeting.lanes})
      published.add(warp.clock.fenced(lane));
    warp.block.cluster.arrive(warp, published);
  };
  emitCollective(
      d, {.family = d.take("aligned") ? "" : d.statement.opcode.text, .complete = complete});
}

Opcodes mbarrierOpcodes() { return {{"mbarrier", decodeMbarrier}, {"mapa", decodeMapa}}; }

} // namespace tw::sim
