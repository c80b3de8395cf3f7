#include "sim/exec/AccessHistory.h"

#include <unordered_map>
#include <utility>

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

/// A thread's access stands for its earlier ones. `record` drops only those at the front, which
/// misses them where warps take turns.
void AccessHistory::dropRepeats(uint32_t &head) {
  struct Seen {
    LaneMask lanes = 0;
    Time earliest = kInFlight;
  };
  std::unordered_map<uint64_t, Seen> seen;
  for (uint32_t *link = &head; holds(*link);) {
    Node &old = node(*link);
    if (Seen &later = seen[uint64_t{old.warp} << kCellBytes | old.bytes];
        old.time != kInFlight && old.time <= later.earliest)
      old.lanes &= ~std::exchange(later, {later.lanes | old.lanes, old.time}).lanes;
    if (old.lanes == 0)
      unlink(*link);
    else
      link = &old.next;
  }
}

std::optional<Conflict> AccessHistory::findUnordered(Cell &cell, AccessKind kind,
                                                     const WarpClock &clock, int lane,
                                                     ByteMask bytes) {
  constexpr int kLongList = 64;
  constexpr uint32_t kSearchesForATidying = 16;
  int length = 0;
  for (uint32_t id = cell[size_t(kind)]; bytes && holds(id); id = node(id).next, ++length) {
    const Node &old = node(id);
    if (old.bytes & bytes)
      if (const LaneMask lanes = clock.unordered(lane, old.warp, old.lanes, old.time))
        return Conflict{{kind, firstLane(lanes), old.time, old.line}, old.warp};
  }
  if (length > kLongList && ++longSearches % kSearchesForATidying == 0)
    dropRepeats(cell[size_t(kind)]);
  return std::nullopt;
}

/// Those of the bytes that no listed plain write covers; given a clock, none behind that lane.
ByteMask AccessHistory::notWritten(const Cell &cell, ByteMask bytes, const WarpClock *behind,
                                   int lane) {
  for (uint32_t id = cell[size_t(Write)]; bytes && holds(id); id = node(id).next) {
    const Node &old = node(id);
    if (!behind || behind->unordered(lane, old.warp, old.lanes, old.time) != old.lanes)
      bytes &= ~old.bytes;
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
                                             const Access &access, ByteMask bytes,
                                             bool changesNothing) {
  const int lane = access.lane;
  if (access.kind == Read || access.kind == Write)
    if (auto conflict = findUnordered(cell, StrongWrite, clock, lane, bytes))
      return conflict;
  // All listed writes of a byte stored the same value, so a read needs only one of them behind it.
  if (!isWrite(access.kind))
    return findUnordered(cell, Write, clock, lane, notWritten(cell, bytes, &clock, lane));
  if (access.kind == Write && changesNothing && !notWritten(cell, bytes, nullptr, lane))
    return std::nullopt;

  for (const AccessKind kind : {Write, Read})
    if (auto conflict = findUnordered(cell, kind, clock, lane, bytes))
      return conflict;
  if (access.kind == StrongWrite)
    return std::nullopt;
  if (auto conflict = findUnordered(cell, StrongRead, clock, lane, bytes))
    return conflict;
  for (uint32_t &head : cell)
    dropBytes(head, bytes);
  return std::nullopt;
}

std::optional<Conflict> AccessHistory::findUnfenced(const Cell &cell, const WarpClock &clock,
                                                    int lane, ByteMask bytes) {
  for (uint32_t id = cell[size_t(Write)]; holds(id); id = node(id).next) {
    const Node &old = node(id);
    if (old.bytes & bytes)
      if (const LaneMask lanes = clock.unfenced(lane, old.warp, old.lanes, old.time))
        return Conflict{{Write, firstLane(lanes), old.time, old.line}, old.warp, true};
  }
  return std::nullopt;
}

void AccessHistory::record(Cell &cell, const Actor &actor, const Access &access, ByteMask bytes) {
  uint32_t &head = cell[size_t(access.kind)];
  const LaneMask lane = laneBit(access.lane);
  // A warp runs for long stretches, so the accesses to merge with or replace are at the front.
  for (uint32_t *link = &head; holds(*link) && node(*link).warp == actor.warp;) {
    Node &old = node(*link);
    const bool hasSameBytes = old.bytes == bytes;
    // Each copy in flight lands by itself, so a lane's second one is listed too.
    const bool joins = old.lanes & lane ? access.time != kInFlight : old.line == access.line;
    if (hasSameBytes && old.time == access.time && joins) {
      old.lanes |= lane;
      return;
    }
    if (hasSameBytes &&
        (old.time < actor.warpHorizon || (old.lanes == lane && old.time < access.time)))
      unlink(*link);
    else
      link = &old.next;
  }

  const Node fresh{actor.warp, bytes, lane, access.time, access.line, head};
  if (freeIds.empty()) {
    head = firstId + nodes.size();
    nodes.push_back(fresh);
  } else {
    head = freeIds.back();
    freeIds.pop_back();
    node(head) = fresh;
  }
}

void AccessHistory::land(Cell &cell, const WarpClock &clock, const Access &access, ByteMask bytes) {
  const LaneMask lane = laneBit(access.lane);
  for (uint32_t *link = &cell[size_t(access.kind)]; holds(*link); link = &node(*link).next) {
    Node &old = node(*link);
    if (old.time != kInFlight || old.warp != clock.warp || old.bytes != bytes ||
        !(old.lanes & lane))
      continue;
    old.lanes &= ~lane;
    if (old.lanes == 0)
      unlink(*link);
    return; // The rest of the list is older, and may be very long.
  }
}

} // namespace tw::sim
