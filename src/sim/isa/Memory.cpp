// Loads, stores, atomics and fences.
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"
#include "sim/isa/Payload.h"

namespace tw::sim {
namespace {

using enum Type;

//===--- Ordering ---===//

struct Ordering {
  bool isStrong = false;
  bool acquires = false;
  bool releases = false;

  /// Scopes are read, but each counts as the whole GPU.
  static Ordering take(Decoder &d) {
    d.takeOneOf({"cta", "cluster", "gpu", "sys"});
    d.takeOneOf({"weak", "mmio"});
    const bool both = d.take("acq_rel");
    Ordering ordering{.acquires = both || d.take("acquire"), .releases = both || d.take("release")};
    ordering.isStrong =
        d.takeOneOf({"relaxed", "volatile"}) || ordering.acquires || ordering.releases;
    return ordering;
  }

  /// The lane learns what the writer of the value passed on.
  void afterRead(Warp &warp, int lane, const Place &place) const {
    if (!place.isWatched())
      return;
    const Knowledge news = warp.block.races.releasedAt(place);
    if (acquires)
      warp.clock.learn(laneBit(lane), news);
    else
      warp.clock.observe(lane, news);
  }

  /// An atomic update also carries on what earlier writes passed on; a store does not.
  void afterWrite(Warp &warp, int lane, const Place &place, bool isUpdate) const {
    if (!place.isWatched())
      return;
    Knowledge passedOn = isUpdate ? warp.block.races.releasedAt(place) : Knowledge();
    passedOn.add(releases ? warp.clock.publish(laneBit(lane)) : warp.clock.fenced(lane));
    warp.block.races.setReleased(place, std::move(passedOn));
  }
};

void emitFence(Decoder &d) {
  d.emit([](Warp &warp, LaneMask lanes) { warp.clock.fence(lanes); });
}

void decodeFence(Decoder &d) {
  d.takeAllStartingWith("sync_restrict::");
  if (d.take("tensormap::generic")) { // Tensor maps are never cached here.
    d.require("proxy");
    if (d.has("acquire")) {
      d.address(0, Space::Generic);
      d.literal(1);
    }
  } else if (d.take("proxy")) {
    d.require("async");
    const bool coversShared = d.space() != Space::Global;
    return d.emit([=](Warp &warp, LaneMask lanes) {
      if (coversShared)
        warp.clock.fenceProxy(lanes);
    });
  }
  d.take("mbarrier_init");
  d.takeOneOf({"sc", "acq_rel", "acquire", "release"});
  d.requireOneOf({"cta", "cluster", "gpu", "sys"});
  emitFence(d);
}

void decodeMembar(Decoder &d) {
  d.requireOneOf({"cta", "gl", "sys"});
  emitFence(d);
}

//===--- Loads and stores ---===//

void decodeLoad(Decoder &d) {
  const Ordering ordering = Ordering::take(d);
  const AccessKind kind = ordering.isStrong ? AccessKind::StrongRead : AccessKind::Read;
  d.take("nc");
  takeCacheHints(d);
  const VectorType type(d);
  const AddressOperand address = d.address(1, d.space());
  const std::optional<uint32_t> used = d.statement.usedBytes;
  d.emit([=, loaded = Payload::result(d, 0, type)](Warp &warp, LaneMask lanes) {
    WarpAccess access(warp, address.space, kind, type.bytes());
    LaneBytes bytes;
    for (int lane : LanesOf{lanes}) {
      const Address at = address.at(warp.registers, lane);
      if (!(used ? access.loadSome(lane, at, *used, bytes[lane].data())
                 : access.load(lane, at, &bytes[lane])))
        return;
      if (ordering.isStrong)
        ordering.afterRead(warp, lane, access.place);
    }
    loaded.fromBytes(warp.registers, bytes, lanes);
    if (ordering.isStrong)
      warp.poll();
  });
}

void decodeStore(Decoder &d) {
  if (d.take("async"))
    return decodeAsyncStore(d);
  const Ordering ordering = Ordering::take(d);
  const AccessKind kind = ordering.isStrong ? AccessKind::StrongWrite : AccessKind::Write;
  takeCacheHints(d);
  const VectorType type(d);
  const AddressOperand address = d.address(0, d.space());
  d.emit([=, stored = Payload::source(d, 1, type)](Warp &warp, LaneMask lanes) {
    WarpAccess access(warp, address.space, kind, type.bytes());
    LaneBytes bytes;
    stored.toBytes(warp.registers, bytes, lanes);
    for (int lane : LanesOf{lanes}) {
      if (!access.store(lane, address.at(warp.registers, lane), &bytes[lane]))
        return;
      if (ordering.isStrong)
        ordering.afterWrite(warp, lane, access.place, false);
    }
  });
}

void decodePrefetch(Decoder &d) {
  d.takeOneOf({"L1", "L2", "tensormap"});
  takeCacheHints(d);
  d.address(0, d.space());
}

void decodeCreatePolicy(Decoder &d) {
  d.require("fractional");
  d.takeAllStartingWith("L2::evict_");
  if (d.operandCount() > 1)
    d.source(1, F32);
  d.emit(copyRow(d.result(0, d.type({B64})), d.constant(0, B64), B64));
}

//===--- Atomics ---===//

enum class Update : uint8_t { Add, Min, Max, And, Or, Xor, Inc, Dec, Exchange, CompareAndSwap };

uint64_t updateFloat(Update update, Type type, Space space, uint64_t old, uint64_t operand) {
  if (type == F64)
    return toEntry(fromEntry<double>(old) + fromEntry<double>(operand));
  if (type == F32) {
    const float least = space == Space::Global ? std::numeric_limits<float>::min() : 0;
    const auto read = [=](uint64_t bits) { return flushed(fromEntry<float>(bits), least); };
    return toEntry(flushed(read(old) + read(operand), least));
  }
  const FloatFormat format = FloatFormat::of(type);
  const double a = format.decode(old);
  const double b = format.decode(operand);
  return format.encode(update == Update::Add ? a + b
                                             : extremum(a, b, update == Update::Max, false));
}

uint64_t updateInteger(Update update, Type type, uint64_t old, uint64_t operand) {
  const uint64_t signBit = isSigned(type) ? uint64_t{1} << (bitsOf(type) - 1) : 0;
  const bool isLess = (old ^ signBit) < (operand ^ signBit);
  switch (update) {
  case Update::Add:
    return old + operand;
  case Update::Min:
    return isLess ? old : operand;
  case Update::Max:
    return isLess ? operand : old;
  case Update::And:
    return old & operand;
  case Update::Or:
    return old | operand;
  case Update::Xor:
    return old ^ operand;
  case Update::Inc:
    return isLess ? old + 1 : 0;
  default:
    return old == 0 || old > operand ? operand : old - 1;
  }
}

struct Atomic {
  Atomic(Decoder &d, bool hasResult)
      : ordering(Ordering::take(d)),
        update(Update(d.requireOneOf(
            {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}))),
        type(d), address(d.address(hasResult, d.space())),
        operand(Payload::source(d, hasResult + 1, type)) {
    d.take("noftz");
    takeCacheHints(d);
    if (update == Update::CompareAndSwap)
      replacement = Payload::source(d, hasResult + 2, type);
    if (hasResult)
      result = Payload::result(d, 0, type);
    const bool suitsType = type.element == B128                    ? update >= Update::Exchange
                           : !isFloat(type.element)                ? true
                           : bitsOf(elementOf(type.element)) == 16 ? update <= Update::Max
                                                                   : update == Update::Add;
    if (!suitsType)
      d.reject("cannot have the type .{}", nameOf(type.element));
  }

  void apply(std::byte *memory, Space space, const std::byte *first,
             const std::byte *second) const {
    if (update == Update::Exchange)
      return copyBytes(memory, first, type.bytes());
    if (update == Update::CompareAndSwap) {
      if (std::memcmp(memory, first, type.bytes()) == 0)
        copyBytes(memory, second, type.bytes());
      return;
    }
    const Type element = elementOf(type.element);
    const uint32_t size = bytesOf(element);
    for (uint32_t offset = 0; offset < type.bytes(); offset += size) {
      uint64_t old = 0;
      uint64_t value = 0;
      std::memcpy(&old, memory + offset, size);
      std::memcpy(&value, first + offset, size);
      value = isFloat(element) ? updateFloat(update, element, space, old, value)
                               : updateInteger(update, element, old, value);
      std::memcpy(memory + offset, &value, size);
    }
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    WarpAccess access(warp, address.space, AccessKind::StrongWrite, type.bytes());
    LaneBytes first;
    LaneBytes second;
    LaneBytes old;
    operand.toBytes(warp.registers, first, lanes);
    if (replacement)
      replacement->toBytes(warp.registers, second, lanes);
    for (int lane : LanesOf{lanes}) {
      std::byte *memory = access.reach(lane, address.at(warp.registers, lane), type.bytes());
      if (!memory)
        return;
      copyBytes(&old[lane], memory, type.bytes());
      apply(memory, access.place.space, first[lane].data(), second[lane].data());
      if (result)
        ordering.afterRead(warp, lane, access.place);
      ordering.afterWrite(warp, lane, access.place, true);
    }
    if (result) {
      result->fromBytes(warp.registers, old, lanes);
      warp.poll();
    }
  }

  Ordering ordering;
  Update update;
  VectorType type;
  AddressOperand address;
  Payload operand;
  std::optional<Payload> replacement;
  std::optional<Payload> result;
};

} // namespace

Opcodes memoryOpcodes() {
  return {{"ld", decodeLoad},
          {"ldu", decodeLoad},
          {"st", decodeStore},
          {"atom", [](Decoder &d) { d.emit(Atomic(d, true)); }},
          {"red", [](Decoder &d) { d.emit(Atomic(d, false)); }},
          {"fence", decodeFence},
          {"membar", decodeMembar},
          {"prefetch", decodePrefetch},
          {"prefetchu", decodePrefetch},
          {"createpolicy", decodeCreatePolicy}};
}

} // namespace tw::sim
