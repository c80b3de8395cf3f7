#include "sim/isa/Payload.h"

namespace tw::sim {

VectorType::VectorType(Decoder &d)
    : count(1U << (d.takeOneOf({"v2", "v4", "v8"}).value_or(-1) + 1)), element(d.type()) {
  if (bitsOf(element) < 8 || bytes() > kMaxAccessBytes)
    d.reject("cannot move {} of .{} at once", count, nameOf(element));
}

Payload::Payload(const std::vector<Slot> &operands, Type type)
    : element(type == Type::B128 ? Type::B64 : type) {
  for (const Slot slot : operands) {
    slots.push_back(slot);
    if (type == Type::B128)
      slots.push_back(slot + kWideRowBytes);
  }
}

Payload Payload::source(Decoder &d, size_t index, VectorType type) {
  return {d.sources(index, type.element, type.count, Fit::OrWider), type.element};
}

Payload Payload::result(Decoder &d, size_t index, VectorType type) {
  return {d.results(index, type.element, type.count, Fit::OrWider), type.element};
}

template <typename Use>
void Payload::withElementType(Use use) const {
  switch (bitsOf(element)) {
  case 8:
    return isSigned(element) ? use(int8_t{}) : use(uint8_t{});
  case 16:
    return isSigned(element) ? use(int16_t{}) : use(uint16_t{});
  case 32:
    return use(uint32_t{});
  default:
    return use(uint64_t{});
  }
}

void Payload::toBytes(Registers registers, LaneBytes &bytes, LaneMask lanes) const {
  withElementType([&]<typename T>(T value) {
    for (size_t index = 0; index < slots.size(); ++index) {
      const auto &row = registers.row<T>(slots[index]);
      for (int lane : LanesOf{lanes}) {
        value = T(row[lane]);
        std::memcpy(&bytes[lane][index * sizeof(T)], &value, sizeof(T));
      }
    }
  });
}

void Payload::fromBytes(Registers registers, const LaneBytes &bytes, LaneMask lanes) const {
  withElementType([&]<typename T>(T value) {
    for (size_t index = 0; index < slots.size(); ++index) {
      auto &row = registers.row<T>(slots[index]);
      for (int lane : LanesOf{lanes}) {
        std::memcpy(&value, &bytes[lane][index * sizeof(T)], sizeof(T));
        row[lane] = Entry<T>(value); // NOLINT(bugprone-signed-char-misuse): it extends the sign
      }
    }
  });
}

bool takeCacheHints(Decoder &d) {
  d.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.takeOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
               "L1::no_allocate"});
  d.takeOneOf({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  d.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  if (!d.take("L2::cache_hint"))
    return false;
  d.source(d.operandCount() - 1, Type::B64);
  return true;
}

} // namespace tw::sim
