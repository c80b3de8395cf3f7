#include "sim/exec/WarpAccess.h"

#include <algorithm>

namespace tw::sim {
namespace {

constexpr uint64_t kSectorBytes = 32;
constexpr uint32_t kBankBytes = 4;
constexpr uint32_t kBanks = 32;

/// Tells which values are new. Lanes mostly rise or repeat, and then it needs no search.
class DistinctValues {
public:
  bool add(uint64_t value) {
    if (count > 0 && value <= highest)
      for (int index = count; index-- > 0;)
        if (values[index] == value)
          return false;
    highest = std::max(highest, value);
    values[count++] = value;
    return true;
  }

  int count = 0;

private:
  Row<uint64_t> values;
  uint64_t highest = 0;
};

int countSectors(const Row<Address> &addresses, LaneMask lanes) {
  DistinctValues sectors;
  for (int lane : LanesOf{lanes})
    sectors.add(addresses[lane] / kSectorBytes);
  return sectors.count;
}

/// Shared memory serves 128 bytes at once, one word from each bank. Lanes go in groups that ask for
/// that much, and each further word that a group wants from one bank costs another pass.
int countBankConflicts(const Row<Address> &addresses, LaneMask lanes, uint32_t size) {
  const int unitBits = std::countr_zero(std::max(size, kBankBytes));
  const uint32_t groupLanes = kBanks * kBankBytes >> unitBits;
  int conflicts = 0;
  for (uint32_t first = 0; first < kLanes; first += groupLanes) {
    const LaneMask group = lanes & (kAllLanes >> (kLanes - groupLanes) << first);
    Row<uint32_t> firstUnit;
    std::array<uint8_t, kBanks> extraPasses{};
    uint32_t busyBanks = 0;
    uint8_t worst = 0;
    DistinctValues laterUnits;
    for (int lane : LanesOf{group}) {
      const uint32_t unit = addresses[lane] >> unitBits;
      const uint32_t bank = unit & (groupLanes - 1);
      if (!(busyBanks >> bank & 1))
        firstUnit[bank] = unit;
      else if (firstUnit[bank] != unit && laterUnits.add(unit))
        worst = std::max(worst, ++extraPasses[bank]);
      busyBanks |= 1U << bank;
    }
    conflicts += worst;
  }
  return conflicts;
}

uint64_t distance(const Extent &extent, Address address) {
  return address < extent.start ? extent.start - address
                                : address - std::min(address, extent.end() - 1);
}

std::string describePlace(const Place &place, const Extent &extent) {
  const std::string name = place.space == Space::Local
                               ? fmt::format("the locals of {}", extent.name)
                           : extent.name.empty() ? "an allocation"
                                                 : std::string(extent.name);
  return fmt::format("at offset {} of {} ({} bytes)", int64_t(place.address - extent.start), name,
                     extent.size);
}

std::string_view describeKind(AccessKind kind, Time time) {
  if (time == kInFlight)
    return isWrite(kind) ? "asynchronous write" : "asynchronous read";
  constexpr std::array kNames{"read", "write", "atomic or volatile read",
                              "atomic or volatile write"};
  return kNames[size_t(kind)];
}

} // namespace

WarpAccess::~WarpAccess() {
  Tally::Traffic &traffic = isWrite(kind) ? block.tally.stores : block.tally.loads;
  traffic.globalBytes += globalBytes;
  traffic.globalSectors += countSectors(global.byLane, global.lanes);
  if (shared.lanes) {
    traffic.sharedBytes += std::popcount(shared.lanes) * size;
    block.tally.bankConflicts += countBankConflicts(shared.byLane, shared.lanes, size);
  }
}

bool WarpAccess::load(int lane, Address address, void *value) {
  const std::byte *bytes = reach(lane, address, size);
  if (bytes)
    copyBytes(value, bytes, size);
  return bytes;
}

bool WarpAccess::store(int lane, Address address, const void *value) {
  std::byte *bytes = reach(lane, address, size, value);
  if (bytes)
    copyBytes(bytes, value, size);
  return bytes;
}

bool WarpAccess::loadSome(int lane, Address address, uint32_t usedBytes, std::byte *value) {
  for (uint32_t offset = 0; offset < size; ++offset) {
    const bool isUsed = usedBytes >> offset & 1;
    const std::byte *byte = isUsed ? reachPart(lane, address, offset, 1, nullptr) : &kPoison;
    if (!byte)
      return false;
    value[offset] = *byte;
  }
  return true;
}

std::byte *WarpAccess::reachPart(int lane, Address start, uint32_t offset, uint32_t count,
                                 const void *stored) {
  Address address = start + offset;
  Space space = declaredSpace;
  if (space == Space::Generic) {
    space = spaceOfGeneric(address);
    address -= genericBase(space);
  }
  place.address = address;
  place.size = count;
  if ((space != place.space || !extent.contains(address, count)) && !findExtent(lane, space))
    return nullptr;
  if (start & (size - 1)) [[unlikely]] {
    block.fault(warp, lane, "misaligned " + describeAccess(),
                {fmt::format("the address {:#x} is not a multiple of {}", address - offset, size)});
    return nullptr;
  }
  if (space == Space::Local)
    return warp.localBytes(lane, address);

  if (space == Space::Global || space == Space::Shared) {
    Addresses &seen = space == Space::Global ? global : shared;
    seen.byLane[lane] = address;
    seen.lanes |= laneBit(lane);
    globalBytes += space == Space::Global ? count : 0;
  }
  std::byte *bytes = extentBytes + (address - extent.start);
  return !place.isWatched() || checkRaces(lane, bytes, stored) ? bytes : nullptr;
}

bool WarpAccess::checkRaces(int lane, const std::byte *bytes, const void *stored) {
  const bool changesNothing = stored && std::memcmp(bytes, stored, place.size) == 0;
  const std::optional<Conflict> conflict =
      block.races.add(place, warp.clock, {kind, lane, time, warp.current->line}, changesNothing);
  if (conflict) [[unlikely]]
    reportRace(lane, *conflict);
  return !conflict;
}

bool WarpAccess::findExtent(int lane, Space space) {
  place.space = space;
  place.sharing = space == Space::Shared ? Sharing::Exclusive : Sharing::ReadOnly;
  if (space == Space::Global)
    return findGlobalExtent(lane);
  if (isWrite(kind) && (space == Space::Const || space == Space::Param)) {
    block.fault(warp, lane, fmt::format("write to {} memory", nameOf(space)));
    return false;
  }

  const Kernel &kernel = block.launch.kernel;
  const Extent *nearest = nullptr;
  const auto consider = [&](const Extent &candidate) {
    if (!nearest || distance(candidate, place.address) < distance(*nearest, place.address))
      nearest = &candidate;
  };
  std::byte *spaceBytes = nullptr;
  if (space == Space::Shared) {
    std::ranges::for_each(block.sharedVariables, consider);
    spaceBytes = block.sharedBytes.data();
  } else if (space == Space::Param) {
    std::ranges::for_each(kernel.entry->parameters, consider);
    spaceBytes = block.launch.parameters.data();
  } else if (space == Space::Const) {
    std::ranges::for_each(kernel.program->constVariables, consider);
    spaceBytes = const_cast<std::byte *>(kernel.program->constBytes.data());
  } else {
    std::ranges::for_each(warp.frames, consider, &Frame::locals);
  }
  if (!nearest || !nearest->contains(place.address, place.size)) {
    reportOutOfBounds(lane, nearest);
    return false;
  }
  extent = *nearest;
  extentBytes = spaceBytes ? spaceBytes + extent.start : nullptr;
  return true;
}

bool WarpAccess::findGlobalExtent(int lane) {
  GlobalLedger &ledger = block.launch.ledger;
  const auto known = std::ranges::find(block.knownRegions, windowOf(place.address),
                                       [](Region *r) { return windowOf(r->allocation.start); });
  place.region = known != block.knownRegions.end() ? *known : ledger.regionOf(place.address);
  if (!place.region) {
    reportOutOfBounds(lane, nullptr);
    return false;
  }
  if (known == block.knownRegions.end())
    block.knownRegions.push_back(place.region);

  const Allocation &allocation = place.region->allocation;
  extent = {allocation.start, allocation.bytes.size(), allocation.name};
  extentBytes = allocation.bytes.data();
  if (!extent.contains(place.address, place.size))
    reportOutOfBounds(lane, &extent);
  else if (allocation.isReadOnly && isWrite(kind))
    block.fault(warp, lane, "write to read-only memory", {"it is " + describePlace(place, extent)});
  else if (const std::optional<Sharing> sharing = ledger.admit(*place.region, kind))
    place.sharing = *sharing;
  else
    block.abandon(warp);
  return !block.isStopped();
}

std::string WarpAccess::describeAccess() const {
  return fmt::format("{} {} of {} bytes", nameOf(place.space), isWrite(kind) ? "write" : "read",
                     place.size);
}

void WarpAccess::reportOutOfBounds(int lane, const Extent *nearest) {
  block.fault(warp, lane, "out-of-bounds " + describeAccess(),
              {nearest ? "it is " + describePlace(place, *nearest)
                       : fmt::format("the address {:#x} is near nothing that is allocated",
                                     place.address)});
}

void WarpAccess::reportRace(int lane, const Conflict &conflict) {
  const Access &earlier = conflict.access;
  block.fault(
      warp, lane, fmt::format("data race on {} memory", nameOf(place.space)),
      {fmt::format("this {} of {} bytes is {}", describeKind(kind, time), place.size,
                   describePlace(place, extent)),
       fmt::format("it races with the {} by {} at {}", describeKind(earlier.kind, earlier.time),
                   block.describeThread(conflict.warp, earlier.lane),
                   block.describeLine(earlier.line)),
       earlier.time == kInFlight
           ? "a copy owns its bytes until the thread that issued it has waited for it"
           : "no barrier, and no release and acquire, orders the two"});
}

} // namespace tw::sim
