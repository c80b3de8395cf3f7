// Tensor maps that a kernel writes: tensormap.replace sets one field, and tensormap.cp_fenceproxy
// copies the whole from shared to global memory. The copy that uses a map checks it.
#include "sim/TensorMap.h"
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;

enum class Field : uint8_t {
  Box,
  Size,
  Stride,
  ElementStride,
  Start,
  Rank,
  ElementType,
  Swizzle,
  Other,
};

/// Stores one member of the map at `address`.
struct Editor {
  template <typename T>
  void set(T &member, uint64_t value) {
    member = T(value);
    const auto offset =
        reinterpret_cast<std::byte *>(&member) - reinterpret_cast<std::byte *>(&map);
    WarpAccess access(warp, space, AccessKind::Write, sizeof(T));
    access.store(lane, address + offset, &member);
  }

  /// False for a value that the simulator does not know.
  bool replace(Field field, uint64_t dim, uint64_t value) {
    constexpr std::array kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};
    set(map.mark, TensorMap::kMark);
    if (field == Field::Box)
      set(map.box[dim], value);
    else if (field == Field::Size)
      set(map.sizes[dim], value);
    else if (field == Field::Stride && dim + 1 < kMaxTensorRank)
      set(map.strides[dim + 1], value);
    else if (field == Field::Start)
      set(map.address, value);
    else if (field == Field::Rank)
      set(map.rank, value + 1);
    else if (field == Field::ElementType && value < kElementBytes.size())
      set(map.strides[0], kElementBytes[value]);
    else if (field == Field::Swizzle && value < 4)
      set(map.swizzle, value == 0 ? 0 : 16 << value);
    else
      return field == Field::ElementStride ? value == 1 : field == Field::Other && value == 0;
    return true;
  }

  Warp &warp;
  int lane;
  Space space;
  Address address;
  TensorMap map;
};

void decodeReplace(Decoder &d) {
  d.require("tile");
  d.require("b1024");
  const Field field =
      std::min(Field::Other,
               Field(d.requireOneOf({"box_dim", "global_dim", "global_stride", "element_stride",
                                     "global_address", "rank", "elemtype", "swizzle_mode",
                                     "interleave_layout", "fill_mode", "swizzle_atomicity"})));
  const Type type = d.type({B32, B64});
  const AddressOperand address = d.address(0, d.space());
  const bool hasDim = field <= Field::ElementStride;
  const uint64_t dim = hasDim ? d.literal(1) : 0;
  if (dim >= kMaxTensorRank)
    return d.reject("names dimension {} of at most {}", dim, kMaxTensorRank);
  d.emit([=, slot = d.source(hasDim ? 2 : 1, type)](Warp &warp, LaneMask lanes) {
    for (int lane : LanesOf{lanes}) {
      const uint64_t value = warp.registers.get(slot, lane, type == B64);
      Editor editor{warp, lane, address.space, address.at(warp.registers, lane)};
      if (!editor.replace(field, dim, value))
        warp.block.fault(warp, lane, "invalid tensor map",
                         {fmt::format("the simulator does not know {} for this field", value)});
    }
  });
}

void decodeCopy(Decoder &d) {
  for (const char *modifier : {"global", "shared::cta", "tensormap::generic", "release"})
    d.require(modifier);
  d.requireOneOf({"cta", "cluster", "gpu", "sys"});
  if (d.literal(2) != sizeof(TensorMap::Bytes))
    d.reject("copies {} bytes, not {}", sizeof(TensorMap::Bytes), d.literal(2));
  emitForWholeWarp(
      d, [to = d.address(0, Space::Global), from = d.address(1, Space::Shared)](Warp &warp) {
        uint32_t word = 0;
        warp.clock.synchronizeWarp();
        WarpAccess read(warp, Space::Shared, AccessKind::Read, sizeof(word));
        WarpAccess write(warp, Space::Global, AccessKind::Write, sizeof(word));
        for (int lane = 0; lane < kLanes; ++lane)
          if (!read.load(lane, from.at(warp.registers, lane) + lane * sizeof(word), &word) ||
              !write.store(lane, to.at(warp.registers, lane) + lane * sizeof(word), &word))
            return;
        warp.clock.synchronizeWarp();
      });
}

void decodeTensorMap(Decoder &d) {
  if (d.requireOneOf({"replace", "cp_fenceproxy"}) == 0)
    decodeReplace(d);
  else
    decodeCopy(d);
}

} // namespace

Opcodes tensorMapOpcodes() { return {{"tensormap", decodeTensorMap}}; }

} // namespace tw::sim
