#include "sim/exec/AccessHistory.h"

namespace tw::sim {

using enum AccessKind;

void AccessHistory::forget() {
  firstId += nodes.size();
  nodes.clear();
  freeIds.clear();
}

void AccessHistory::unlink(uint32_t &link) {
  freeIds.push_back(link);
  link = node(link).next;
}

std::optional<Conflict> AccessHistory::findUnordered(const Cell &cell, AccessKind kind,
                                                     const WarpClock &clock, const Access &access) {
  for (uint32_t id = cell[size_t(kind)]; holds(id); id = node(id).next) {
    const Node &old = node(id);
    if (old.bytes & access.bytes)
      if (const LaneMask lanes = clock.unordered(access.lane, old.warp, old.lanes, old.time))
        return Conflict{{kind, firstLane(lanes), ByteMask(old.bytes), old.time, old.line},
                        old.warp};
  }
  return std::nullopt;
}

/// The bytes that listed plain writes cover; given a clock, only the writes behind that lane.
ByteMask AccessHistory::bytesWritten(const Cell &cell, const WarpClock *behind, int lane) {
  ByteMask bytes = 0;
  for (uint32_t id = cell[size_t(Write)]; holds(id); id = node(id).next) {
    const Node &old = node(id);
    if (!behind || behind->unordered(lane, old.warp, old.lanes, old.time) != old.lanes)
      bytes |= old.bytes;
  }
  return bytes;
}

void AccessHistory::dropBytes(uint32_t &head, ByteMask bytes) {
  for (uint32_t *link = &head; holds(*link);) {
    Node &old = node(*link);
    old.bytes &= ByteMask(~bytes);
    if (old.bytes == 0)
      unlink(*link);
    else
      link = &old.next;
  }
}

std::optional<Conflict> AccessHistory::check(Cell &cell, const WarpClock &clock,
                                             const Access &access, bool changesNothing) {
  if (access.kind == Read || access.kind == Write)
    if (auto conflict = findUnordered(cell, StrongWrite, clock, access))
      return conflict;
  if (access.kind == Write && changesNothing && !(access.bytes & ~bytesWritten(cell, nullptr, 0)))
    return std::nullopt;

  // All listed writes of a byte stored the same value, so a read needs only one of them behind it.
  Access unsettled = access;
  if (!isWrite(access.kind))
    unsettled.bytes &= ~bytesWritten(cell, &clock, access.lane);
  if (auto conflict = findUnordered(cell, Write, clock, unsettled);
      conflict || !isWrite(access.kind))
    return conflict;

  if (auto conflict = findUnordered(cell, Read, clock, access); conflict || access.kind != Write)
    return conflict;
  if (auto conflict = findUnordered(cell, StrongRead, clock, access))
    return conflict;
  for (uint32_t &head : cell)
    dropBytes(head, access.bytes);
  return std::nullopt;
}

void AccessHistory::record(Cell &cell, const WarpClock &clock, const Access &access) {
  uint32_t &head = cell[size_t(access.kind)];
  const LaneMask lane = laneBit(access.lane);
  // A warp runs for long stretches, so the accesses to merge with or replace are at the front.
  for (uint32_t *link = &head; holds(*link) && node(*link).warp == clock.warp;) {
    Node &old = node(*link);
    if (old.bytes != access.bytes) {
      link = &old.next;
    } else if (old.time == access.time && (old.line == access.line || (old.lanes & lane))) {
      old.lanes |= lane;
      return;
    } else if (old.time < clock.warpHorizon || (old.lanes == lane && old.time < access.time)) {
      unlink(*link);
    } else {
      link = &old.next;
    }
  }

  const Node fresh{clock.warp, access.bytes, lane, access.time, access.line, head};
  if (freeIds.empty()) {
    head = firstId + nodes.size();
    nodes.push_back(fresh);
  } else {
    head = freeIds.back();
    freeIds.pop_back();
    node(head) = fresh;
  }
}

void AccessHistory::complete(Cell &cell, const WarpClock &clock, const Access &access) {
  for (uint32_t *link = &cell[size_t(access.kind)]; holds(*link);) {
    Node &old = node(*link);
    if (old.time == kInFlight && old.warp == clock.warp && old.bytes == access.bytes)
      old.lanes &= ~laneBit(access.lane);
    if (old.lanes == 0)
      unlink(*link);
    else
      link = &old.next;
  }
  record(cell, clock, access);
}

} // namespace tw::sim
