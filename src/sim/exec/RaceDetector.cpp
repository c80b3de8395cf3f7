#include "sim/exec/RaceDetector.h"

#include <algorithm>

namespace tw::sim {

RaceDetector::RaceDetector(GlobalLedger &ledger, uint64_t sharedBytes, bool keepsHistories)
    : ledger(ledger), keepsHistories(keepsHistories),
      sharedCells(alignUp(sharedBytes, kCellBytes) / kCellBytes),
      writtenShared(sharedCells.size()) {}

RaceDetector::Line &RaceDetector::lineOf(const Place &place) {
  const uint64_t number = place.address / kLineBytes;
  if (number == lastLineNumber)
    return *lastLine;
  Line &line = (place.sharing == Sharing::Contended ? contendedLines : exclusiveLines)[number];
  if (!line.page)
    line.page = &ledger.pageOf(*place.region, place.address);
  lastLineNumber = number;
  lastLine = &line;
  return line;
}

template <typename Visit>
void RaceDetector::forEachCell(const Place &place, AccessKind kind, Visit visit) {
  AccessHistory &history = place.sharing == Sharing::Contended ? launchHistory : blockHistory;
  uint64_t bytes = ((uint64_t{1} << place.size) - 1) << place.address % kCellBytes;
  for (uint64_t cell = (place.address + place.shift) / kCellBytes; bytes != 0;
       ++cell, bytes >>= kCellBytes) {
    Line *line = place.space == Space::Global ? &lineOf(place) : nullptr;
    if (line)
      line->footprints[cell % kLineCells] |= footprintOf(kind, ByteMask(bytes));
    else if (isWrite(kind))
      writtenShared[cell] |= ByteMask(bytes);
    visit(history, line ? line->cells[cell % kLineCells] : sharedCells[cell], ByteMask(bytes));
  }
}

std::optional<Conflict> RaceDetector::add(const Place &place, const WarpClock &clock,
                                          const Access &access, bool changesNothing) {
  std::optional<Conflict> conflict;
  forEachCell(place, access.kind, [&](AccessHistory &history, Cell &cell, ByteMask bytes) {
    if (history.mayConflict(cell, access.kind))
      if (const auto found = history.check(cell, clock, access, bytes, changesNothing))
        conflict = found;
    history.record(cell, clock, access, bytes);
  });
  return conflict;
}

std::optional<Conflict> RaceDetector::addFor(const Actor &actor, const Place &place,
                                             const WarpClock &clock, const Access &access) {
  std::optional<Conflict> conflict;
  forEachCell(place, access.kind, [&](AccessHistory &history, Cell &cell, ByteMask bytes) {
    if (!conflict)
      conflict = history.check(cell, clock, access, bytes, false);
    if (!conflict && place.space == Space::Shared && !isWrite(access.kind))
      conflict = history.findUnfenced(cell, clock, access.lane, bytes);
    history.record(cell, actor, access, bytes);
  });
  return conflict;
}

void RaceDetector::restore(const Place &place, const WarpClock &clock, const Access &access) {
  if (place.sharing == Sharing::Contended) // That history is never forgotten.
    return;
  forEachCell(place, access.kind, [&](AccessHistory &history, Cell &cell, ByteMask bytes) {
    history.record(cell, clock, access, bytes);
  });
}

void RaceDetector::complete(const Place &place, const WarpClock &clock, const Access &access) {
  handOver(clock, place, clock, access);
}

void RaceDetector::handOver(const Actor &actor, const Place &place, const WarpClock &clock,
                            const Access &access) {
  forEachCell(place, access.kind, [&](AccessHistory &history, Cell &cell, ByteMask bytes) {
    history.land(cell, clock, access, bytes);
    history.record(cell, actor, access, bytes);
  });
}

uint32_t RaceDetector::unwrittenBytes(const Place &place) {
  const bool isGlobal = place.space == Space::Global;
  if (isGlobal ? !place.region->allocation.unwritten : place.space != Space::Shared)
    return 0;
  const Address start = place.address + place.shift;
  uint64_t unwritten = 0;
  for (uint64_t cell = (start + place.size - 1) / kCellBytes + 1; cell-- > start / kCellBytes;) {
    ByteMask bytes = isGlobal ? place.region->allocation.unwrittenAround(cell * kCellBytes)
                              : ByteMask(~writtenShared[cell]);
    if (isGlobal && bytes != 0 && place.isWatched())
      bytes &= ~(lineOf(place).footprints[cell % kLineCells] >> kCellBytes);
    unwritten = unwritten << kCellBytes | bytes;
  }
  return unwritten >> start % kCellBytes & ((uint64_t{1} << place.size) - 1);
}

Knowledge RaceDetector::releasedAt(const Place &place) {
  const auto &released = releasedIn(place.space);
  const auto found = released.find(place.address + place.shift);
  return found == released.end() ? Knowledge() : found->second;
}

void RaceDetector::setReleased(const Place &place, Knowledge knowledge) {
  if (knowledge.isEmpty())
    releasedIn(place.space).erase(place.address + place.shift);
  else
    releasedIn(place.space)[place.address + place.shift] = std::move(knowledge);
}

bool RaceDetector::passBlockBarrier() {
  if (keepsHistories)
    return false;
  blockHistory.forget();
  return true;
}

void RaceDetector::finishCluster() {
  for (const auto &[number, line] : exclusiveLines)
    for (uint64_t cell = 0; cell < kLineCells; ++cell)
      if (line.footprints[cell] != 0)
        ledger.publish(*line.page, number * kLineBytes + cell * kCellBytes, line.footprints[cell]);
  exclusiveLines.clear();
  lastLineNumber = 0;
  releasedInShared.clear();
  std::ranges::fill(writtenShared, 0);
  blockHistory.forget();
  if (blockHistory.isRunningOutOfIds()) {
    blockHistory = {};
    std::ranges::fill(sharedCells, Cell{});
  }
}

void RaceDetector::finishLaunch() {
  for (const auto &[number, line] : contendedLines)
    for (uint64_t cell = 0; cell < kLineCells; ++cell)
      line.page->footprints[(number * kLineCells + cell) % line.page->footprints.size()] |=
          line.footprints[cell];
}

} // namespace tw::sim
