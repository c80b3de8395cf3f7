#include "sim/DeviceMemory.h"

#include <algorithm>
#include <cstdlib>

namespace tw::sim {
namespace {

constexpr uint64_t kHalfWindow = uint64_t{1} << (kWindowBits - 1);

/// Calls `visit(mask, the bits of those bytes)` for the masks of unwritten bytes that they lie in.
template <typename Visit>
void forEachMask(const Allocation &allocation, Address start, size_t size, Visit visit) {
  for (Address first = start / 16 * 16; first < start + size; first += 16) {
    const auto below = [&](Address end) {
      return (1U << (std::clamp(end, first, first + 16) - first)) - 1;
    };
    visit(allocation.unwrittenAround(first), below(start + size) & ~below(start));
  }
}

} // namespace

Result<Address> DeviceMemory::allocate(size_t size, std::string name, size_t misalignment) {
  void *storage = size < kHalfWindow ? std::malloc(std::max<size_t>(size, 1)) : nullptr;
  if (!storage)
    return fail(ErrorKind::Device, "the simulator cannot allocate {} bytes", size);
  const std::span bytes(static_cast<std::byte *>(storage), size);
  std::ranges::fill(bytes, kPoison);
  const Address start =
      map({.bytes = bytes, .name = std::move(name), .owner = {storage, std::free}}, misalignment);
  forget(start, size);
  return start;
}

void DeviceMemory::forget(Address address, size_t size) {
  const std::scoped_lock lock(mutex);
  Allocation &allocation = allocations.at(windowOf(address));
  if (!allocation.unwritten)
    allocation.unwritten =
        std::make_shared<std::vector<uint16_t>>(allocation.bytes.size() / 16 + 2);
  forEachMask(allocation, address, size, [](uint16_t &mask, uint16_t bytes) { mask |= bytes; });
}

Address DeviceMemory::map(Allocation allocation, size_t misalignment) {
  const std::scoped_lock lock(mutex);
  // A window is reused as late as possible, so that a use after free is seen.
  do
    nextWindow = nextWindow + 1 == kEndWindow ? kFirstWindow : nextWindow + 1;
  while (allocations.contains(nextWindow));
  allocation.start = (nextWindow << kWindowBits) + kHalfWindow + misalignment;
  return allocations.emplace(nextWindow, std::move(allocation)).first->second.start;
}

bool DeviceMemory::release(Address start) {
  const std::scoped_lock lock(mutex);
  const auto found = allocations.find(windowOf(start));
  if (found == allocations.end() || found->second.start != start)
    return false;
  allocations.erase(found);
  return true;
}

std::optional<Allocation> DeviceMemory::find(Address address) const {
  const std::scoped_lock lock(mutex);
  const auto found = allocations.find(windowOf(address));
  if (found == allocations.end())
    return std::nullopt;
  return found->second;
}

Result<std::span<std::byte>> DeviceMemory::bytesAt(Address address, size_t size) const {
  const std::optional<Allocation> allocation = find(address);
  if (!allocation || !allocation->contains(address, size))
    return fail(ErrorKind::Simulation, "the {} bytes at {:#x} are not within one allocation", size,
                address);
  if (allocation->unwritten)
    forEachMask(*allocation, address, size, [](uint16_t &mask, uint16_t bytes) { mask &= ~bytes; });
  return allocation->bytes.subspan(address - allocation->start, size);
}

} // namespace tw::sim
