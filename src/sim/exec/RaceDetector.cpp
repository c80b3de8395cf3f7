#include "sim/exec/RaceDetector.h"

#include <algorithm>

namespace tw::sim {

RaceDetector::RaceDetector(GlobalLedger &ledger, uint64_t sharedBytes)
    : ledger(ledger), sharedCells(alignUp(sharedBytes, kCellBytes) / kCellBytes) {}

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
void RaceDetector::forEachCell(const Place &place, Access access, Visit visit) {
  AccessHistory &history = place.sharing == Sharing::Contended ? launchHistory : blockHistory;
  uint64_t bytes = ((uint64_t{1} << place.size) - 1) << place.address % kCellBytes;
  for (uint64_t cell = place.address / kCellBytes; bytes != 0; ++cell, bytes >>= kCellBytes) {
    access.bytes = ByteMask(bytes);
    if (place.space == Space::Shared) {
      visit(history, sharedCells[cell], access);
      continue;
    }
    Line &line = lineOf(place);
    line.footprints[cell % kLineCells] |= footprintOf(access.kind, access.bytes);
    visit(history, line.cells[cell % kLineCells], access);
  }
}

std::optional<Conflict> RaceDetector::add(const Place &place, const WarpClock &clock, Access access,
                                          bool changesNothing) {
  std::optional<Conflict> conflict;
  forEachCell(place, access, [&](AccessHistory &history, Cell &cell, const Access &part) {
    const bool wasWritten = history.holds(
        std::max(cell[size_t(AccessKind::Write)], cell[size_t(AccessKind::StrongWrite)]));
    if (!conflict && (wasWritten || isWrite(part.kind)))
      conflict = history.check(cell, clock, part, changesNothing);
    history.record(cell, clock, part);
  });
  return conflict;
}

void RaceDetector::addUnchecked(const Place &place, const WarpClock &clock, Access access) {
  forEachCell(place, access, [&](AccessHistory &history, Cell &cell, const Access &part) {
    history.record(cell, clock, part);
  });
}

void RaceDetector::complete(const Place &place, const WarpClock &clock, Access access) {
  forEachCell(place, access, [&](AccessHistory &history, Cell &cell, const Access &part) {
    history.complete(cell, clock, part);
  });
}

Knowledge &RaceDetector::releasedAt(const Place &place) {
  return (place.space == Space::Shared ? releasedInShared : releasedInGlobal)[place.address];
}

void RaceDetector::finishBlock() {
  for (const auto &[number, line] : exclusiveLines)
    for (uint64_t cell = 0; cell < kLineCells; ++cell)
      if (line.footprints[cell] != 0)
        ledger.publish(*line.page, number * kLineBytes + cell * kCellBytes, line.footprints[cell]);
  exclusiveLines.clear();
  lastLineNumber = 0;
  releasedInShared.clear();
  blockHistory.forget();
  if (blockHistory.isRunningOutOfIds()) {
    blockHistory = {};
    std::ranges::fill(sharedCells, Cell{});
  }
}

} // namespace tw::sim
