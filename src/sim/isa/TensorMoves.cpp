// tcgen05 but for its products: allocating tensor memory, moving words between it and registers,
// and waiting. exec/TensorMemory.h says who owns a word when.
#include "sim/exec/Cluster.h"
#include "sim/exec/TensorMemory.h"
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/Mbarriers.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;
using Use = TensorMemory::Use;

/// Lanes times bits. One repetition of a shape moves that much.
enum class Shape : uint8_t { L32B32, L16B64, L16B128, L16B256, TwiceL16B32 };

/// tcgen05.ld and tcgen05.st.
class Move {
public:
  Move(Decoder &d, Use use)
      : use(use),
        shape(Shape(d.requireOneOf({"32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"}))),
        columnsPerWord(d.take(use == Use::Load ? "pack::16b" : "unpack::16b") ? 2 : 1) {
    const uint32_t repetitions =
        1U << d.requireOneOf({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
    const uint32_t wordsPerLane = shape == Shape::TwiceL16B32 ? 1 : 1U << uint32_t(shape);
    const size_t count = size_t{repetitions} * std::max(wordsPerLane / 2, 1U);
    columns = repetitions * wordsPerLane * columnsPerWord;
    d.type({B32});
    size_t next = use == Use::Load ? 1 : 0;
    address = d.address(next++, Space::Shared);
    if (shape == Shape::TwiceL16B32)
      secondHalf = d.literal(next++);
    slots = use == Use::Load ? d.results(0, B32, count) : d.sources(next, B32, count);
  }

  void operator()(Warp &warp) const {
    const uint32_t start = address.at(warp.registers, 0);
    for (int lane = 1; lane < kLanes; ++lane)
      if (uint32_t(address.at(warp.registers, lane)) != start)
        return warp.block.fault(warp, lane, "invalid access to tensor memory",
                                {"the lanes of the warp do not agree on its address"});
    // Each half of the warp has a band. In most shapes it is the same one.
    const uint32_t offset = shape == Shape::L32B32 ? kLanesPerBand << 16 : secondHalf;
    uint32_t *first = reach(warp, start);
    uint32_t *second = first && offset != 0 ? reach(warp, start + offset) : first;
    if (!second)
      return;
    for (size_t index = 0; index < slots.size(); ++index)
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto [row, word] = placeOf(lane, int(index));
        const uint32_t place = row * kTensorColumns + word * columnsPerWord;
        move(warp.registers.row<uint32_t>(slots[index])[lane],
             (lane < 16 ? first : second) + place);
      }
  }

private:
  uint32_t *reach(Warp &warp, uint32_t start) const {
    const Band band = Band::at(start, columns);
    const uint32_t firstOwn = warp.index * kLanes % kTensorLanes;
    if (band.lane - firstOwn < kLanes)
      return TensorMemory::of(warp.block).reach(warp, 0, use, band);
    warp.block.fault(warp, 0, "out-of-bounds access to tensor memory",
                     {fmt::format("warp {} reaches only lanes {} to {}, not lane {}", warp.index,
                                  firstOwn, firstOwn + kLanes - 1, band.lane)});
    return nullptr;
  }

  /// The row of the band, and the word in it, of a thread's register.
  std::array<int, 2> placeOf(int lane, int index) const {
    switch (shape) {
    case Shape::L16B64:
      return {lane / 4 + lane % 2 * 8, index * 2 + lane / 2 % 2};
    case Shape::L16B128:
      return {lane / 4 + index % 2 * 8, index / 2 * 4 + lane % 4};
    case Shape::L16B256:
      return {lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2};
    default:
      return {lane % 16, index};
    }
  }

  void move(uint32_t &value, uint32_t *words) const {
    if (use == Use::Load) {
      value = columnsPerWord == 1 ? words[0] : (words[0] & 0xFFFF) | words[1] << 16;
    } else if (columnsPerWord == 1) {
      words[0] = value;
    } else {
      words[0] = value & 0xFFFF;
      words[1] = value >> 16;
    }
  }

  Use use;
  Shape shape;
  uint32_t columnsPerWord;
  uint32_t columns = 0;
  uint32_t secondHalf = 0;
  AddressOperand address;
  std::vector<Slot> slots;
};

void decodeWait(Decoder &d, Use use) {
  emitForWholeWarp(d, [=](Warp &warp) {
    Actor &actor = TensorMemory::of(warp.block).actorFor(warp, 0, use);
    warp.clock.learn(kAllLanes, actor.before(++actor.now));
  });
}

void decodeAllocate(Decoder &d) {
  d.type({B32});
  emitForWholeWarp(d, [to = d.address(0, d.space()), columns = d.source(1, B32)](Warp &warp) {
    const std::optional<uint32_t> address =
        TensorMemory::of(warp.block).allocate(warp, warp.registers.row<uint32_t>(columns)[0]);
    WarpAccess access(warp, to.space, AccessKind::Write, sizeof(uint32_t));
    access.leaveUncounted();
    for (int lane = 0; lane < kLanes && !warp.block.isStopped(); ++lane)
      access.store(lane, to.at(warp.registers, lane), &*address);
  });
}

void decodeRelease(Decoder &d) {
  d.type({B32});
  emitForWholeWarp(d, [address = d.source(0, B32), columns = d.source(1, B32)](Warp &warp) {
    TensorMemory::of(warp.block)
        .release(warp, warp.registers.row<uint32_t>(address)[0],
                 warp.registers.row<uint32_t>(columns)[0]);
  });
}

/// Who waits for the mbarrier learns that all of the thread's products so far are complete.
void decodeCommit(Decoder &d) {
  d.require("mbarrier::arrive::one");
  d.type({B64});
  const AddressOperand barrier = d.address(0, d.space());
  const std::optional<Slot> receivers =
      d.take("multicast::cluster") ? std::optional(d.source(1, B16)) : std::nullopt;
  d.emit([=](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      Actor &actor = TensorMemory::of(warp.block).actorFor(warp, lane, Use::Factor);
      const Knowledge news = actor.before(++actor.now);
      // Compilers pass a shared address here whether or not the instruction names that space.
      const Address address = uint32_t(barrier.at(warp.registers, lane));
      if (!receivers)
        arriveAtMbarrier(warp, lane, address, news);
      else
        for (int rank : LanesOf{uint16_t(warp.registers.row<uint32_t>(*receivers)[lane])})
          arriveAtMbarrier(warp, lane, inBlock(address, rank), news);
    }
  });
}

int takeBlocks(Decoder &d) { return 1 + d.requireOneOf({"cta_group::1", "cta_group::2"}); }

void decodeTcgen05(Decoder &d) {
  enum Kind : uint8_t {
    Load,
    Store,
    WaitLoad,
    WaitStore,
    Multiply,
    Commit,
    Alloc,
    Free,
    Relinquish
  };
  d.builder.function.hasAsyncActors = true;
  // These only keep ptxas from moving instructions. Triton leaves them out, so none is demanded.
  if (d.takeOneOf({"fence::before_thread_sync", "fence::after_thread_sync"}))
    return;
  const auto kind = Kind(d.requireOneOf({"ld", "st", "wait::ld", "wait::st", "mma", "commit",
                                         "alloc", "dealloc", "relinquish_alloc_permit"}));
  const int blocks = kind >= Multiply ? takeBlocks(d) : 1;
  switch (kind) {
  case Load:
  case Store:
    return emitForWholeWarp(d, Move(d, kind == Load ? Use::Load : Use::Store));
  case WaitLoad:
  case WaitStore:
    return decodeWait(d, kind == WaitLoad ? Use::Load : Use::Store);
  case Multiply:
    return decodeTensorProduct(d, blocks);
  case Commit:
    return decodeCommit(d);
  case Alloc:
    return decodeAllocate(d);
  case Free:
    return decodeRelease(d);
  case Relinquish:
    return emitForWholeWarp(d, [](Warp &warp) { TensorMemory::of(warp.block).relinquishPermit(); });
  }
}

} // namespace

Opcodes tensorMemoryOpcodes() { return {{"tcgen05", decodeTcgen05}}; }

} // namespace tw::sim
