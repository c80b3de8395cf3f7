// The registers that a load, a store or an atomic moves, and their bytes in memory.
#pragma once

#include "sim/exec/WarpAccess.h"
#include "sim/ptx/Decoder.h"

namespace tw::sim {

using LaneBytes = Row<std::array<std::byte, kMaxAccessBytes>>;

/// A type, with `.v2`, `.v4` or `.v8`.
struct VectorType {
  explicit VectorType(Decoder &d);
  uint32_t bytes() const { return count * bytesOf(element); }

  uint32_t count;
  Type element;
};

class Payload {
public:
  static Payload source(Decoder &d, size_t index, VectorType type);
  static Payload result(Decoder &d, size_t index, VectorType type);

  void toBytes(Registers registers, LaneBytes &bytes, LaneMask lanes) const;
  void fromBytes(Registers registers, const LaneBytes &bytes, LaneMask lanes) const;

private:
  Payload(const std::vector<Slot> &operands, Type type);
  template <typename Use>
  void withElementType(Use use) const;

  std::vector<Slot> slots;
  Type element;
};

/// Takes the modifiers that only advise the caches. True if a cache policy is the last operand.
bool takeCacheHints(Decoder &d);

} // namespace tw::sim
