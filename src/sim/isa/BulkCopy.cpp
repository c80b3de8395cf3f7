// cp.async.bulk, of plain bytes and of a tensor's box, and st.async. The bytes move at once, but in
// the name of an Actor of their own, so any access to them is a race until the copy is known to be
// complete: from its mbarrier for a load, and from its thread's wait_group for a store.
#include "sim/TensorMap.h"
#include "sim/exec/Cluster.h"
#include "sim/isa/Mbarriers.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/Payload.h"

namespace tw::sim {
namespace {

using enum Type;

constexpr uint32_t kChunkBytes = 16;
constexpr uint32_t kBoxAlignment = 128;

/// 16 bytes of shared memory. The first `count` have a place in global memory; a load zeros the
/// rest.
struct Chunk {
  Address shared;
  Address global;
  uint32_t count;
};

void reject(Warp &warp, int lane, std::string why) {
  warp.block.fault(warp, lane, "invalid asynchronous copy", {std::move(why)});
}

std::optional<TensorMap> readTensorMap(Warp &warp, int lane, Address address) {
  constexpr uint32_t kMapAlignment = 64;
  WarpAccess access(warp, Space::Generic, AccessKind::Read, kMapAlignment);
  access.leaveUncounted();
  TensorMap::Bytes bytes;
  for (uint32_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
    const std::byte *part = access.reachPart(lane, address, offset, kChunkBytes);
    if (!part)
      return std::nullopt;
    std::copy_n(part, kChunkBytes, &bytes[offset]);
  }
  const Result<TensorMap> map = TensorMap::decode(bytes);
  if (map)
    return *map;
  reject(warp, lane, fmt::format("at {:#x}: {}", address, map.error().message));
  return std::nullopt;
}

std::vector<Chunk> chunksOfBox(const TensorMap &map, std::span<const int64_t> corner,
                               Address shared) {
  const auto elementBytes = int64_t(map.strides[0]);
  const int64_t rowBytes = map.box[0] * elementBytes;
  const int64_t rowEnd = int64_t(map.sizes[0]) * elementBytes;
  std::vector<Chunk> chunks;
  for (uint64_t row = 0; row < uint64_t{map.box[1]} * map.box[2] * map.box[3] * map.box[4]; ++row) {
    Address global = map.address;
    bool isInside = true;
    for (uint64_t dim = 1, rest = row; dim < map.rank; rest /= map.box[dim++]) {
      const uint64_t index = corner[dim] + rest % map.box[dim];
      isInside &= index < map.sizes[dim];
      global += index * map.strides[dim];
    }
    for (int64_t along = 0; along < rowBytes; along += kChunkBytes, shared += kChunkBytes) {
      const int64_t offset = corner[0] * elementBytes + along;
      const int64_t count =
          isInside && offset >= 0 ? std::clamp<int64_t>(rowEnd - offset, 0, kChunkBytes) : 0;
      chunks.push_back({swizzled(shared, map.swizzle), global + offset, uint32_t(count)});
    }
  }
  return chunks;
}

class BulkCopy {
public:
  explicit BulkCopy(Decoder &d) {
    d.builder.function.hasAsyncActors = true;
    const bool isTensor = d.take("tensor");
    const int rank = isTensor ? 1 + d.requireOneOf({"1d", "2d", "3d", "4d", "5d"}) : 0;
    if (isTensor)
      d.take("tile");
    takeCacheHints(d);
    isLoad = d.requireOneOf({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
    d.requireOneOf({"shared::cta", "shared::cluster"});
    if (isLoad && !isTensor && d.take("shared::cta"))
      farSpace = Space::Shared;
    else
      d.require("global");
    signalsPair = d.takeOneOf({"cta_group::1", "cta_group::2"}) == 1;
    shared = d.address(isLoad ? 0 : 1, Space::Shared);
    global = d.address(isLoad ? 1 : 0, isTensor ? Space::Generic : farSpace, rank);
    for (const Operand &coordinate : d.operand(isLoad ? 1 : 0).elements)
      corner.push_back(d.source(coordinate, B32));
    size_t next = 2;
    if (!isTensor)
      size = d.source(next++, B32);
    if (isLoad)
      barrier = d.address(next++, Space::Shared);
    if (isLoad && d.take("multicast::cluster"))
      receivers = d.source(next, B16);
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    for (int lane : LanesOf{lanes}) {
      const std::vector<Chunk> chunks = size ? plainChunks(warp, lane) : tensorChunks(warp, lane);
      if (warp.block.isStopped())
        return;
      if (!isLoad)
        store(warp, lane, chunks);
      else if (!receivers)
        load(warp, lane, chunks, std::nullopt, true);
      else
        multicast(warp, lane, chunks);
    }
  }

private:
  static bool fitsInSharedMemory(Warp &warp, int lane, uint64_t bytes) {
    if (bytes > warp.block.sharedBytes.size())
      reject(warp, lane, fmt::format("its {} bytes are more than all of shared memory", bytes));
    return !warp.block.isStopped();
  }

  std::vector<Chunk> plainChunks(Warp &warp, int lane) const {
    const uint32_t bytes = warp.registers.row<uint32_t>(*size)[lane];
    if (bytes % kChunkBytes != 0)
      reject(warp, lane, fmt::format("its size {} is not a multiple of {}", bytes, kChunkBytes));
    std::vector<Chunk> chunks;
    if (fitsInSharedMemory(warp, lane, bytes))
      for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes)
        chunks.push_back({shared.at(warp.registers, lane) + offset,
                          global.at(warp.registers, lane) + offset, kChunkBytes});
    return chunks;
  }

  std::vector<Chunk> tensorChunks(Warp &warp, int lane) const {
    const std::optional<TensorMap> map = readTensorMap(warp, lane, global.at(warp.registers, lane));
    if (!map)
      return {};
    std::vector<int64_t> start;
    start.reserve(corner.size());
    for (const Slot coordinate : corner)
      start.push_back(int32_t(warp.registers.row<uint32_t>(coordinate)[lane]));
    const Address address = shared.at(warp.registers, lane);
    if (map->rank != start.size())
      reject(warp, lane, fmt::format("its tensor map has {} dimensions", map->rank));
    else if (address % kBoxAlignment != 0)
      reject(warp, lane, fmt::format("the shared address {:#x} is not a multiple of 128", address));
    else if (start[0] * int64_t(map->strides[0]) % kChunkBytes != 0)
      reject(warp, lane, fmt::format("element {} does not start 16 aligned bytes", start[0]));
    else if (!isLoad && std::ranges::min(start) < 0)
      reject(warp, lane, "a store's coordinates must not be negative");
    uint64_t bytes = map->strides[0];
    for (const uint32_t side : map->box)
      bytes *= side;
    return fitsInSharedMemory(warp, lane, bytes) ? chunksOfBox(*map, start, address)
                                                 : std::vector<Chunk>();
  }

  void multicast(Warp &warp, int lane, std::span<const Chunk> chunks) const {
    const uint16_t ranks = warp.registers.row<uint32_t>(*receivers)[lane];
    for (int rank : LanesOf{ranks})
      if (!warp.block.isStopped())
        load(warp, lane, chunks, rank, rank == firstLane(ranks));
  }

  /// With a `rank`, the bytes and the signal go to their places in that block.
  void load(Warp &warp, int lane, std::span<const Chunk> chunks, std::optional<int> rank,
            bool countsSource) const {
    const auto place = [&](Address address) { return rank ? inBlock(address, *rank) : address; };
    const Address named = barrier.at(warp.registers, lane);
    Address signalled = place(named);
    if (rank && signalsPair) // The address says which block of each pair has the barrier.
      signalled = inBlock(named, (*rank & ~1) | (named >> kRankShift & 1));
    Mbarrier *signal = reachMbarrier(warp, lane, signalled);
    if (!signal)
      return;
    WarpAccess read(warp, farSpace, AccessKind::Read, signal->copier);
    WarpAccess write(warp, Space::Shared, AccessKind::Write, signal->copier);
    if (!countsSource)
      read.leaveUncounted();
    for (const Chunk &chunk : chunks) {
      std::byte *to = write.reach(lane, place(chunk.shared), kChunkBytes);
      const std::byte *from = to && chunk.count ? read.reach(lane, chunk.global, chunk.count) : to;
      if (!from)
        return;
      std::fill(std::copy_n(from, chunk.count, to), to + kChunkBytes, std::byte{0});
    }
    addPendingBytes(warp, lane, *signal, -std::ssize(chunks) * kChunkBytes);
  }

  static void store(Warp &warp, int lane, std::span<const Chunk> chunks) {
    BulkStores &stores = warp.bulkStoresOf(lane);
    WarpAccess read(warp, Space::Shared, AccessKind::Read, stores.reader);
    WarpAccess write(warp, Space::Global, AccessKind::Write, stores.writer);
    for (const Chunk &chunk : chunks) {
      if (chunk.count == 0)
        continue;
      const std::byte *from = read.reach(lane, chunk.shared, chunk.count);
      std::byte *to = from ? write.reach(lane, chunk.global, chunk.count) : nullptr;
      if (!to)
        return;
      std::copy_n(from, chunk.count, to);
    }
  }

  bool isLoad = false;
  bool signalsPair = false;
  /// Of `global`, which for a copy between blocks is the shared source.
  Space farSpace = Space::Global;
  AddressOperand shared;
  AddressOperand global; // the bytes, or their tensor map
  std::vector<Slot> corner;
  std::optional<Slot> size;
  AddressOperand barrier;
  std::optional<Slot> receivers;
};

void commitGroup(Warp &warp, LaneMask lanes) {
  for (int lane : LanesOf{lanes}) {
    BulkStores &stores = warp.bulkStoresOf(lane);
    stores.writer.now = ++stores.reader.now;
  }
}

void decodeWaitGroup(Decoder &d) {
  d.emit([awaitsWrites = !d.take("read"), newest = d.literal(0)](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      BulkStores &stores = warp.bulkStoresOf(lane);
      if (stores.reader.now <= newest)
        continue;
      const Time complete = stores.reader.now - newest;
      warp.clock.learn(laneBit(lane), stores.reader.before(complete));
      if (awaitsWrites)
        warp.clock.learn(laneBit(lane), stores.writer.before(complete));
    }
  });
}

/// It only advises the cache.
void decodePrefetch(Decoder &d) {
  const int rank = d.take("tensor") ? 1 + d.requireOneOf({"1d", "2d", "3d", "4d", "5d"}) : 0;
  d.take("tile");
  d.require("L2");
  d.require("global");
  takeCacheHints(d);
  d.address(0, rank > 0 ? Space::Generic : Space::Global, rank);
  if (rank == 0)
    d.source(1, B32);
}

} // namespace

void decodeAsyncStore(Decoder &d) {
  d.builder.function.hasAsyncActors = true;
  d.take("weak");
  d.require("mbarrier::complete_tx::bytes");
  const VectorType type(d);
  const Space space = d.space();
  d.emit([size = type.bytes(), to = d.address(0, space), stored = Payload::source(d, 1, type),
          barrier = d.address(2, space)](Warp &warp, LaneMask lanes) {
    LaneBytes bytes;
    stored.toBytes(warp.registers, bytes, lanes);
    for (int lane : LanesOf{lanes}) {
      const Address address = to.at(warp.registers, lane);
      if (address % size != 0)
        return reject(warp, lane, fmt::format("{:#x} is not a multiple of {}", address, size));
      Mbarrier *signal = reachMbarrier(warp, lane, uint32_t(barrier.at(warp.registers, lane)));
      if (!signal)
        return;
      WarpAccess write(warp, to.space, AccessKind::Write, signal->copier);
      const uint32_t offset = address % kChunkBytes;
      std::byte *place = write.reachPart(lane, address - offset, offset, size);
      if (!place)
        return;
      copyBytes(place, &bytes[lane], size);
      addPendingBytes(warp, lane, *signal, -int64_t{size});
    }
  });
}

void decodeBulkCopy(Decoder &d) {
  if (d.take("commit_group"))
    d.emit(commitGroup);
  else if (d.take("wait_group"))
    decodeWaitGroup(d);
  else if (d.take("prefetch"))
    decodePrefetch(d);
  else
    d.emit(BulkCopy(d));
}

} // namespace tw::sim
