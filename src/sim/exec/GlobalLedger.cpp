#include "sim/exec/GlobalLedger.h"

#include <algorithm>

namespace tw::sim {

Region *GlobalLedger::regionOf(Address address) {
  const std::scoped_lock lock(mutex);
  if (const auto found = regions.find(windowOf(address)); found != regions.end())
    return &found->second;
  std::optional<Allocation> allocation = memory.find(address);
  if (!allocation)
    return nullptr;
  Region &region = regions[windowOf(address)];
  region.allocation = std::move(*allocation);
  return &region;
}

std::optional<Sharing> GlobalLedger::admit(Region &region, AccessKind kind) {
  const Sharing least = kind == AccessKind::StrongWrite ? Sharing::Contended
                        : kind == AccessKind::Write     ? Sharing::Exclusive
                                                        : Sharing::ReadOnly;
  Sharing level = region.sharing.load(std::memory_order_relaxed);
  const bool canWatch = serial || least != Sharing::Contended;
  if (level == Sharing::Untouched && canWatch &&
      region.sharing.compare_exchange_strong(level, least))
    return least;
  if (level >= least)
    return level;
  raise(region, least);
  return std::nullopt;
}

void GlobalLedger::raise(Region &region, Sharing level) {
  region.needed = level;
  restart = true;
  if (level == Sharing::Contended)
    requestSerial();
}

GlobalLedger::Page &GlobalLedger::pageOf(Region &region, Address address) {
  const std::scoped_lock lock(mutex);
  Page &page = pages[address / kPageBytes];
  if (page.region)
    return page;
  const Allocation &allocation = region.allocation;
  const Address pageStart = address - address % kPageBytes;
  const Address first = std::max(pageStart, allocation.start);
  const Address end = std::min(pageStart + kPageBytes, allocation.start + allocation.bytes.size());
  page.region = &region;
  page.bytes = allocation.bytes.subspan(first - allocation.start, end - first);
  const std::byte *data = page.bytes.data();
  const bool isUniform = std::memcmp(data, data + 1, page.bytes.size() - 1) == 0;
  page.original.assign(data, data + (isUniform ? 1 : page.bytes.size()));
  return page;
}

void GlobalLedger::publish(Page &page, Address cell, Footprint footprint) {
  const Footprint others = page.footprints[cell % kPageBytes / kCellBytes].fetch_or(
      footprint, std::memory_order_relaxed);
  const auto written = [](Footprint bytes) { return bytes >> kCellBytes; };
  const auto touched = [&](Footprint bytes) { return ByteMask(bytes | written(bytes)); };
  if ((written(footprint) & touched(others)) || (written(others) & touched(footprint)))
    raise(*page.region, Sharing::Contended);
}

void GlobalLedger::commit() {
  for (const auto &[number, page] : pages) {
    const Allocation &allocation = page.region->allocation;
    for (size_t cell = 0; allocation.unwritten && cell < page.footprints.size(); ++cell)
      if (const Footprint written = page.footprints[cell] >> kCellBytes)
        allocation.unwrittenAround(number * kPageBytes + cell * kCellBytes) &= ~written;
  }
}

uint64_t GlobalLedger::digest() const {
  uint64_t sum = 0;
  for (const auto &[number, page] : pages) {
    const bool isUnchanged =
        page.original.size() == 1
            ? std::ranges::count(page.bytes, page.original[0]) == std::ssize(page.bytes)
            : std::ranges::equal(page.bytes, page.original);
    const std::string_view bytes(reinterpret_cast<char *>(page.bytes.data()), page.bytes.size());
    if (!isUnchanged)
      sum += std::hash<std::string_view>()(bytes) * (2 * number + 1);
  }
  return sum;
}

void GlobalLedger::rollBack() {
  for (const auto &[number, page] : pages)
    if (page.original.size() == 1)
      std::ranges::fill(page.bytes, page.original[0]);
    else
      std::ranges::copy(page.original, page.bytes.begin());
  pages.clear();

  // What the threads learned depends on their timing, so a serial run does not build on it.
  if (needsSerial && !serial)
    regions.clear();
  for (auto &[window, region] : regions)
    region.sharing = std::max(region.sharing.load(), region.needed.load());
  serial |= needsSerial;
  restart = false;
}

} // namespace tw::sim
