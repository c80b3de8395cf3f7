#include "sim/exec/TensorMemory.h"

namespace tw::sim {
namespace {

using Use = TensorMemory::Use;

constexpr uint32_t kLeastColumns = 32;
constexpr uint32_t kPatchesPerBand = kTensorColumns / kCellBytes;

bool isOfProduct(Use use) { return use >= Use::Factor; }
bool writes(Use use) { return use != Use::Load && use != Use::Factor; }

std::string describe(Band band) {
  return fmt::format("lanes {} to {} of columns {} to {}", band.lane, band.lane + kLanesPerBand - 1,
                     band.column, band.column + band.columns - 1);
}

void rejectAllocation(Warp &warp, std::string why) {
  warp.block.fault(warp, 0, "invalid allocation of tensor memory", {std::move(why)});
}

void reportRace(Warp &warp, int lane, std::string_view what, Band band, const Conflict &conflict) {
  Block &block = warp.block;
  const Access &earlier = conflict.access;
  const bool isIssue = conflict.warp < kFirstAsyncActor;
  const bool isProduct = earlier.kind != AccessKind::Read && earlier.kind != AccessKind::Write;
  block.fault(
      warp, lane, "data race on tensor memory",
      {fmt::format("this {} is of {}", what, describe(band)),
       fmt::format("it races with the asynchronous {}{} at {}",
                   isWrite(earlier.kind) ? "write" : "read",
                   isIssue ? " by " + block.describeThread(conflict.warp, earlier.lane) : "",
                   block.describeLine(earlier.line)),
       isIssue     ? "nothing orders the two threads"
       : isProduct ? "a product owns its words until the mbarrier of a tcgen05.commit has shown it "
                     "to be complete"
                   : "it owns its words until its tcgen05.wait, and other warps need a barrier "
                     "after that"});
}

} // namespace

TensorMemory &TensorMemory::of(Block &block) {
  if (!block.tensorMemory)
    block.tensorMemory = std::make_shared<TensorMemory>(block);
  return *block.tensorMemory;
}

TensorMemory::TensorMemory(Block &block)
    : block(block), words(size_t{kTensorLanes} * kTensorColumns),
      patches(size_t{kTensorLanes} / kLanesPerBand * kPatchesPerBand) {}

template <typename Visit>
void TensorMemory::forEachPatch(Band band, Visit visit) {
  const uint32_t end = band.column + band.columns;
  for (uint32_t first = band.column / kCellBytes * kCellBytes; first < end; first += kCellBytes) {
    const auto below = [&](uint32_t column) {
      return (1U << (std::clamp(column, first, first + kCellBytes) - first)) - 1;
    };
    visit(patches[band.lane / kLanesPerBand * kPatchesPerBand + first / kCellBytes],
          ByteMask(below(end) & ~below(band.column)), first);
  }
}

//===--- Allocation ---===//

std::optional<uint32_t> TensorMemory::allocate(Warp &warp, uint32_t columns) {
  if (columns < kLeastColumns || columns > kTensorColumns || !std::has_single_bit(columns))
    rejectAllocation(warp,
                     fmt::format("{} columns are not a power of two from 32 to 512", columns));
  else if (!mayAllocate)
    rejectAllocation(warp, "the block has relinquished its permit");
  // From the top, so that a kernel that takes its address to be 0 does not pass by luck.
  for (uint32_t end = kTensorColumns; end > 0 && !block.isStopped(); end -= columns) {
    const auto isApart = [&](const auto &other) {
      return other.first >= end || other.first + other.second.columns <= end - columns;
    };
    if (std::ranges::all_of(allocations, isApart))
      return allocations.emplace(end - columns, Allocated{columns, &warp, warp.current})
          .first->first;
  }
  rejectAllocation(warp, fmt::format("the block's other allocations leave no {} columns", columns));
  return std::nullopt;
}

void TensorMemory::release(Warp &warp, uint32_t address, uint32_t columns) {
  const auto found = allocations.find(address);
  if (found == allocations.end() || found->second.columns != columns)
    return rejectAllocation(
        warp, fmt::format("no allocation of {} columns starts at {:#x}", columns, address));
  allocations.erase(found);
  const Access access{AccessKind::Write, 0, warp.clock.now, warp.current->line};
  for (Band band{0, address, columns}; band.lane < kTensorLanes; band.lane += kLanesPerBand)
    forEachPatch(band, [&](Patch &patch, ByteMask mask, uint32_t) {
      if (const auto conflict = history.check(patch.accesses, warp.clock, access, mask, false))
        reportRace(warp, 0, "deallocation", band, *conflict);
      patch = {};
    });
}

void TensorMemory::checkAllIsReleased() {
  if (allocations.empty())
    return;
  const Allocated &left = allocations.begin()->second;
  left.warp->current = left.step;
  rejectAllocation(*left.warp, "the block ends without a tcgen05.dealloc for it");
}

bool TensorMemory::isAllocated(Band band) const {
  uint32_t reached = band.column; // Neighbouring allocations may be used as one.
  for (const auto &[first, allocated] : allocations)
    if (first <= reached)
      reached = std::max(reached, first + allocated.columns);
  return band.lane < kTensorLanes && reached >= band.column + band.columns;
}

//===--- Accesses ---===//

Actor &TensorMemory::actorFor(const Warp &warp, int lane, Use use) {
  const auto [found, isNew] = actors.try_emplace({warp.index, lane, std::min(use, Use::Factor)});
  if (isNew)
    found->second = block.races.newActor();
  return found->second;
}

uint32_t *TensorMemory::reach(Warp &warp, int lane, Use use, Band band) {
  if (band.lane % kLanesPerBand != 0)
    warp.block.fault(warp, lane, "misaligned access to tensor memory",
                     {fmt::format("its first lane, {}, is not a multiple of 16", band.lane)});
  else if (!isAllocated(band))
    warp.block.fault(warp, lane, "out-of-bounds access to tensor memory",
                     {fmt::format("{} are not all allocated", describe(band))});
  if (block.isStopped())
    return nullptr;
  checkRaces(warp, lane, use, band);
  if (use != Use::Store && use != Use::NewSums)
    fillUnwritten(warp, lane, band);
  if (writes(use))
    forEachPatch(band, [](Patch &patch, ByteMask mask, uint32_t) { patch.written |= mask; });
  return block.isStopped() ? nullptr : &words[band.lane * kTensorColumns + band.column];
}

void TensorMemory::checkRaces(Warp &warp, int lane, Use use, Band band) {
  using enum AccessKind;
  const auto add = [&](Cell Patch::*cell, const Actor &actor, AccessKind kind) {
    const Access access{kind, lane, actor.now, warp.current->line};
    forEachPatch(band, [&](Patch &patch, ByteMask mask, uint32_t) {
      if (const auto conflict = history.check(patch.*cell, warp.clock, access, mask, false))
        reportRace(warp, lane, writes(use) ? "write" : "read", band, *conflict);
      history.record(patch.*cell, actor, access, mask);
    });
  };
  const Actor &actor = of(warp.block).actorFor(warp, lane, use);
  const AccessKind plain = writes(use) ? Write : Read;
  if (!isOfProduct(use))
    return add(&Patch::accesses, actor, plain);
  add(&Patch::accesses, actor, writes(use) ? StrongWrite : StrongRead);
  add(&Patch::issues, warp.clock, plain);
}

void TensorMemory::fillUnwritten(Warp &warp, int lane, Band band) {
  forEachPatch(band, [&](const Patch &patch, ByteMask mask, uint32_t first) {
    const ByteMask unwritten = mask & ~patch.written;
    if (unwritten == 0)
      return;
    const std::byte filler = warp.block.readUninitialized(warp, lane, [&] {
      return std::array<std::string, 2>{
          "read of tensor memory",
          fmt::format("in column {}, from lane {} on", first + firstLane(unwritten), band.lane)};
    });
    for (int column : LanesOf{unwritten})
      for (uint32_t row = band.lane; row < band.lane + kLanesPerBand; ++row)
        words[row * kTensorColumns + first + column] = uint32_t(filler) * 0x01010101;
  });
}

} // namespace tw::sim
