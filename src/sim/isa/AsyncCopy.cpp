// cp.async. The bytes move at once, but they stay in flight until the thread waits for their
// group, and any access to them before that is a race. So no kernel can tell when they moved.
#include "sim/isa/Lanewise.h"
#include "sim/isa/Mbarriers.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/Payload.h"

namespace tw::sim {
namespace {

void commitGroup(Warp &warp, LaneMask lanes) {
  for (int lane : LanesOf{lanes})
    ++warp.copyGroupsCommitted[lane];
}

/// Completes all but each lane's `newest` committed groups.
void waitForGroups(Warp &warp, LaneMask lanes, uint64_t newest) {
  RaceDetector &races = warp.block.races;
  const WarpClock &clock = warp.clock;
  std::erase_if(warp.copiesInFlight, [&](const AsyncCopy &copy) {
    if (!(lanes & laneBit(copy.lane)) || warp.copyGroupsCommitted[copy.lane] - copy.group <= newest)
      return false;
    if (copy.source.isWatched())
      races.complete(copy.source, clock, {AccessKind::Read, copy.lane, clock.now, copy.line});
    races.complete(copy.destination, clock, {AccessKind::Write, copy.lane, clock.now, copy.line});
    return true;
  });
}

/// The lane's copies are complete for whoever waits for the mbarrier's present phase.
void handOverCopies(Warp &warp, int lane, const Actor &copier) {
  RaceDetector &races = warp.block.races;
  std::erase_if(warp.copiesInFlight, [&](const AsyncCopy &copy) {
    if (copy.lane != lane)
      return false;
    if (copy.source.isWatched())
      races.handOver(copier, copy.source, warp.clock,
                     {AccessKind::Read, lane, copier.now, copy.line});
    races.handOver(copier, copy.destination, warp.clock,
                   {AccessKind::Write, lane, copier.now, copy.line});
    return true;
  });
}

void decodeArrive(Decoder &d) {
  d.builder.function.hasAsyncActors = true;
  d.require("arrive");
  d.type({Type::B64});
  d.emit([counts = d.take("noinc"), barrier = d.address(0, d.space())](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      const Address address = uint32_t(barrier.at(warp.registers, lane));
      const Mbarrier *signal = reachMbarrier(warp, lane, address);
      if (!signal)
        return;
      handOverCopies(warp, lane, signal->copier);
      if (counts)
        arriveAtMbarrier(warp, lane, address, {});
    }
  });
}

/// How many bytes come from the source. The rest are zeros.
Slot decodeSourceSize(Decoder &d, bool isWritten, uint32_t size) {
  if (!isWritten)
    return d.constant(size, Type::B32);
  const Symbol *symbol = d.builder.find(d.operand(3).token.text);
  if (!symbol || symbol->type != Type::Pred)
    return d.source(3, Type::B32);
  return evaluate(d, {d.source(3, Type::Pred)}, [=](bool ignores) { return ignores ? 0 : size; });
}

void decodeCopy(Decoder &d) {
  const bool bypassesL1 = d.requireOneOf({"ca", "cg"}) == 1;
  const bool hasPolicy = takeCacheHints(d);
  d.requireOneOf({"shared", "shared::cta"});
  d.require("global");
  const AddressOperand to = d.address(0, Space::Shared);
  const AddressOperand from = d.address(1, Space::Global);
  const uint64_t size = d.literal(2);
  if (size != 16 && (bypassesL1 || (size != 4 && size != 8)))
    return d.reject("cannot copy {} bytes", size);
  const Slot sourceSize = decodeSourceSize(d, d.operandCount() > 3U + hasPolicy, size);

  d.emit([=](Warp &warp, LaneMask lanes) {
    WarpAccess read(warp, Space::Global, AccessKind::Read, size, true);
    WarpAccess write(warp, Space::Shared, AccessKind::Write, size, true);
    for (int lane : LanesOf{lanes}) {
      const uint32_t count = warp.registers.row<uint32_t>(sourceSize)[lane];
      if (count > size)
        return warp.block.fault(warp, lane, "invalid asynchronous copy",
                                {fmt::format("it reads {} bytes for a copy of {}", count, size)});
      std::array<std::byte, 16> bytes{};
      if (count > 0) {
        const std::byte *source = read.reach(lane, from.at(warp.registers, lane), count);
        if (!source)
          return;
        copyBytes(&bytes, source, count);
      }
      if (!write.store(lane, to.at(warp.registers, lane), &bytes))
        return;
      warp.copiesInFlight.push_back({count > 0 ? read.place : Place{}, write.place, lane,
                                     warp.current->line, warp.copyGroupsCommitted[lane]});
    }
  });
}

void decodeCp(Decoder &d) {
  d.require("async");
  if (d.take("bulk")) {
    decodeBulkCopy(d);
  } else if (d.take("mbarrier")) {
    decodeArrive(d);
  } else if (d.take("commit_group")) {
    d.emit(commitGroup);
  } else if (d.take("wait_group")) {
    d.emit([newest = d.literal(0)](Warp &warp, LaneMask lanes) {
      waitForGroups(warp, lanes, newest);
    });
  } else if (d.take("wait_all")) {
    d.emit(commitGroup);
    d.emit([](Warp &warp, LaneMask lanes) { waitForGroups(warp, lanes, 0); });
  } else {
    decodeCopy(d);
  }
}

} // namespace

Opcodes asyncCopyOpcodes() { return {{"cp", decodeCp}}; }

} // namespace tw::sim
