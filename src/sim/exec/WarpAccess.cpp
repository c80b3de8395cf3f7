#include "sim/exec/WarpAccess.h"

#include "sim/exec/Cluster.h"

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

/// An atomic update is the strong write that does not say what it stores.
bool readsValue(AccessKind kind, const void *stored) {
  return !isWrite(kind) || (kind == AccessKind::StrongWrite && !stored);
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

std::string_view describeKind(AccessKind kind, bool isAsync) {
  if (isAsync)
    return isWrite(kind) ? "asynchronous write" : "asynchronous read";
  constexpr std::array kNames{"read", "write", "atomic or volatile read",
                              "atomic or volatile write"};
  return kNames[size_t(kind)];
}

std::string_view describeCause(const Conflict &conflict) {
  if (conflict.lacksProxyFence)
    return "no fence.proxy.async lies between the two";
  if (conflict.warp >= kFirstAsyncActor)
    return "an asynchronous operation owns its bytes until a wait has shown it to be complete";
  if (conflict.access.time == kInFlight)
    return "a copy owns its bytes until the thread that issued it has waited for it";
  return "no barrier, and no release and acquire, orders the two";
}

} // namespace

WarpAccess::~WarpAccess() {
  if (!isCounted)
    return;
  Tally::Traffic &traffic = isWrite(kind) ? block.tally.stores : block.tally.loads;
  traffic.globalBytes += counted.globalBytes;
  traffic.globalSectors += counted.globalSectors + countSectors(global.byLane, global.lanes);
  traffic.sharedBytes += counted.sharedBytes + std::popcount(shared.lanes) * size;
  if (shared.lanes)
    block.tally.bankConflicts += countBankConflicts(shared.byLane, shared.lanes, size);
}

inline void WarpAccess::countAccess(int lane) {
  const bool isGlobal = place.space == Space::Global;
  counted.globalBytes += isGlobal ? place.size : 0;
  if (!actor) [[likely]] {
    Addresses &seen = isGlobal ? global : shared;
    seen.byLane[lane] = place.address;
    seen.lanes |= laneBit(lane);
  } else if (isGlobal) {
    const uint64_t sector = place.address / kSectorBytes;
    counted.globalSectors += std::exchange(lastSector, sector) != sector;
  } else {
    counted.sharedBytes += place.size;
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
    return reachLocal(lane, stored);

  if (space == Space::Global || space == Space::Shared)
    countAccess(lane);
  std::byte *bytes = extentBytes + (address - extent.start);
  const uint32_t unwritten = readsValue(kind, stored) ? block.races.unwrittenBytes(place) : 0;
  if (place.isWatched() && !checkRaces(lane, bytes, stored))
    return nullptr;
  return unwritten == 0 ? bytes : readUnwritten(lane, bytes, unwritten);
}

std::byte *WarpAccess::reachLocal(int lane, const void *stored) {
  const std::span flags(warp.localIsUnwritten(lane, place.address), place.size);
  uint32_t unwritten = 0;
  for (size_t index = 0; index < flags.size() && readsValue(kind, stored); ++index)
    unwritten |= uint32_t{flags[index]} << index;
  if (isWrite(kind))
    std::ranges::fill(flags, 0);
  std::byte *bytes = warp.localBytes(lane, place.address);
  return unwritten == 0 ? bytes : readUnwritten(lane, bytes, unwritten);
}

std::byte *WarpAccess::readUnwritten(int lane, std::byte *bytes, uint32_t unwritten) {
  const std::byte filler = block.readUninitialized(warp, lane, [&] {
    Place first = place;
    first.address += firstLane(unwritten);
    return std::array{fmt::format("{} read of {} bytes", nameOf(place.space), place.size),
                      describePlace(first, extent)};
  });
  if (!isWrite(kind))
    bytes = std::copy_n(bytes, place.size, substitute.data()) - place.size;
  for (int index : LanesOf{unwritten})
    bytes[index] = filler;
  return block.isStopped() ? nullptr : bytes;
}

bool WarpAccess::checkRaces(int lane, const std::byte *bytes, const void *stored) {
  const bool changesNothing = stored && std::memcmp(bytes, stored, place.size) == 0;
  const Access access{kind, lane, time, warp.current->line};
  const std::optional<Conflict> conflict =
      actor ? block.races.addFor(*actor, place, warp.clock, access)
            : block.races.add(place, warp.clock, access, changesNothing);
  if (conflict) [[unlikely]]
    reportRace(lane, *conflict);
  return !conflict;
}

bool WarpAccess::findExtent(int lane, Space space) {
  place.space = space;
  place.shift = 0;
  place.sharing = space == Space::Shared ? Sharing::Exclusive : Sharing::ReadOnly;
  if (space == Space::Global)
    return findGlobalExtent(lane);
  if (isWrite(kind) && (space == Space::Const || space == Space::Param)) {
    block.fault(warp, lane, fmt::format("write to {} memory", nameOf(space)));
    return false;
  }

  const Kernel &kernel = block.launch.kernel;
  std::optional<Extent> nearest;
  Address window = 0; // of a block in the cluster
  const auto consider = [&](Extent candidate) {
    candidate.start += window;
    if (!nearest || distance(candidate, place.address) < distance(*nearest, place.address))
      nearest = candidate;
  };
  std::byte *spaceBytes = nullptr;
  if (space == Space::Shared) {
    Block *owner = findSharedOwner(lane);
    if (!owner)
      return false;
    if (block.cluster.ownerOf(place.address, block) != nullptr)
      window = place.address - withinBlock(place.address);
    place.shift = owner->rank * owner->sharedBytes.size() - window;
    std::ranges::for_each(owner->sharedVariables, consider);
    spaceBytes = owner->sharedBytes.data();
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
    reportOutOfBounds(lane, nearest ? &*nearest : nullptr);
    return false;
  }
  extent = *nearest;
  extentBytes = spaceBytes ? spaceBytes + (extent.start - window) : nullptr;
  return true;
}

/// An address that lies in no block is out of the bounds of the thread's own.
Block *WarpAccess::findSharedOwner(int lane) {
  Block *owner = block.cluster.ownerOf(place.address, block);
  if (owner && actor)
    block.cluster.noteVisit(*owner, *actor, warp, lane);
  if (!owner || owner == &block)
    return &block;
  if (!actor && isCounted) // An arrival at an mbarrier is noted there, and a copy's signal is none.
    block.cluster.noteVisit(*owner, warp.clock, warp, lane);
  if (!owner->hasExited())
    return owner;
  block.fault(warp, lane, describeAccess() + " in a block that has ended",
              {fmt::format("block {} must stay until others no longer use its shared memory",
                           owner->index.str())});
  return nullptr;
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
  const bool hasActor = conflict.warp >= kFirstAsyncActor;
  block.fault(
      warp, lane, fmt::format("data race on {} memory", nameOf(place.space)),
      {fmt::format("this {} of {} bytes is {}", describeKind(kind, actor || time == kInFlight),
                   place.size, describePlace(place, extent)),
       fmt::format("it races with the {}{} at {}",
                   describeKind(earlier.kind, hasActor || earlier.time == kInFlight),
                   hasActor ? "" : " by " + block.describeThread(conflict.warp, earlier.lane),
                   block.describeLine(earlier.line)),
       std::string(describeCause(conflict))});
}

} // namespace tw::sim
