// Logic, shifts and bit fields.
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

#include <algorithm>

namespace tw::sim {
namespace {

using enum Type;

constexpr uint32_t kNoBit = ~uint32_t{0};

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

uint64_t lowBits(uint32_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

template <typename Operation>
void decodeLogic(Decoder &d) {
  const Type type = d.type({B32, B64, B16, Pred});
  const std::array sources{d.source(1, type), d.source(2, type)};
  const Slot result = d.result(0, type);
  d.emit(type == B64
             ? lanewise(result, sources, [](uint64_t x, uint64_t y) { return Operation()(x, y); })
             : lanewise(result, sources, [](uint32_t x, uint32_t y) { return Operation()(x, y); }));
}

void decodeNot(Decoder &d) {
  if (d.take("pred"))
    return compute(d, [](bool x) { return !x; });
  withUnsigned(d.type({B32, B64, B16}),
               [&]<typename T>(T) { compute(d, [](T x) { return T(~x); }); });
}

void decodeCnot(Decoder &d) {
  withUnsigned(d.type({B32, B64, B16}),
               [&]<typename T>(T) { compute(d, [](T x) { return T(x == 0); }); });
}

void decodeLop3(Decoder &d) {
  d.type({B32});
  compute(d, [table = uint8_t(d.literal(4))](uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (int row = 0; row < 8; ++row)
      result |= -(table >> row & 1U) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

template <bool IsLeft, typename T>
T shift(T x, uint32_t count) {
  if (count >= kBits<T>)
    return !IsLeft && x < 0 ? T(-1) : T(0);
  return IsLeft ? T(Entry<T>(x) << count) : T(x >> count);
}

template <bool IsLeft>
void decodeShift(Decoder &d) {
  const auto emit = [&]<typename T>(T) {
    // One count for all lanes is both the usual case and the one that vectorizes.
    if (d.operand(2).kind == Operand::Kind::Literal)
      compute(d, [count = uint32_t(d.literal(2))](T x) { return shift<IsLeft>(x, count); });
    else
      compute(d, [](T x, uint32_t count) { return shift<IsLeft>(x, count); });
  };
  if constexpr (IsLeft)
    withUnsigned(d.type({B32, B64, B16}), emit);
  else
    withInteger(d.type({B32, B64, B16, U32, U64, U16, S32, S64, S16}), emit);
}

/// How `.clamp` or `.wrap` brings a count into range.
auto countLimiter(Decoder &d) {
  return [wraps = d.requireOneOf({"clamp", "wrap"}) == 1](uint32_t count) {
    return wraps ? count % 32 : std::min(count, 32U);
  };
}

void decodeFunnelShift(Decoder &d) {
  const bool isLeft = d.requireOneOf({"l", "r"}) == 0;
  d.type({B32});
  compute(d, [=, limit = countLimiter(d)](uint32_t low, uint32_t high, uint32_t count) {
    return uint32_t((uint64_t{high} << 32 | low) >> (isLeft ? 32 - limit(count) : limit(count)));
  });
}

void decodeBmsk(Decoder &d) {
  d.type({B32});
  compute(d, [limit = countLimiter(d)](uint32_t position, uint32_t width) {
    return uint32_t(lowBits(limit(width)) << limit(position));
  });
}

void decodeSzext(Decoder &d) {
  const bool hasSign = isSigned(d.type({S32, U32}));
  compute(d, [=, limit = countLimiter(d)](uint32_t x, uint32_t width) {
    const auto kept = uint32_t(lowBits(limit(width)));
    const bool isNegative = hasSign && (x & kept & ~(kept >> 1));
    return isNegative ? x | ~kept : x & kept;
  });
}

void decodePermute(Decoder &d) {
  // Each mode is a choice among four of the general form's selectors.
  static constexpr uint16_t kSelectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  const std::optional<int> mode = d.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  d.type({B32});
  compute(d, [=](uint32_t low, uint32_t high, uint32_t control) {
    const uint32_t selectors = mode ? kSelectors[*mode][control % 4] : control;
    uint32_t result = 0;
    for (int index = 0; index < 4; ++index) {
      const uint32_t selector = selectors >> 4 * index;
      const auto byte = uint8_t((uint64_t{high} << 32 | low) >> 8 * (selector % 8));
      result |= uint32_t(selector & 8 ? uint8_t(int8_t(byte) >> 7) : byte) << 8 * index;
    }
    return result;
  });
}

void decodeBfe(Decoder &d) {
  withInteger(d.type({U32, S32, U64, S64}), [&]<typename T>(T) {
    compute(d, [](T x, uint32_t position, uint32_t length) {
      const uint64_t kept = lowBits(length % 256);
      const auto field = uint64_t(shift<false>(x, position % 256));
      const bool isNegative = std::is_signed_v<T> && (field & kept & ~(kept >> 1));
      return T(isNegative ? field | ~kept : field & kept);
    });
  });
}

void decodeBfi(Decoder &d) {
  withUnsigned(d.type({B32, B64}), [&]<typename T>(T) {
    compute(d, [](T field, T base, uint32_t position, uint32_t length) {
      const T mask = shift<true>(T(lowBits(length % 256)), position % 256);
      return T((base & ~mask) | (shift<true>(field, position % 256) & mask));
    });
  });
}

void decodeBfind(Decoder &d) {
  const bool givesShift = d.take("shiftamt");
  withInteger(d.type({U32, S32, U64, S64}), [&]<typename T>(T) {
    compute(d, [=](T x) {
      const uint32_t width = std::bit_width(std::make_unsigned_t<T>(x < 0 ? ~x : x));
      return width == 0 ? kNoBit : givesShift ? kBits<T> - width : width - 1;
    });
  });
}

void decodeFns(Decoder &d) {
  d.type({B32});
  compute(d, [](uint32_t mask, uint32_t base, int32_t offset) {
    if (offset == 0)
      return base < 32 && (mask >> base & 1) ? base : kNoBit;
    const int step = offset > 0 ? 1 : -1;
    for (uint32_t position = base; position < 32; position += step) {
      offset -= mask >> position & 1 ? step : 0;
      if (offset == 0)
        return position;
    }
    return kNoBit;
  });
}

void decodePopc(Decoder &d) {
  withUnsigned(d.type({B32, B64}),
               [&]<typename T>(T) { compute(d, [](T x) { return std::popcount(x); }); });
}

void decodeClz(Decoder &d) {
  withUnsigned(d.type({B32, B64}),
               [&]<typename T>(T) { compute(d, [](T x) { return std::countl_zero(x); }); });
}

void decodeBrev(Decoder &d) {
  withUnsigned(d.type({B32, B64}), [&]<typename T>(T) {
    compute(d, [](T x) { return T(__builtin_bitreverse64(x) >> (64 - kBits<T>)); });
  });
}

} // namespace

Opcodes bitOpcodes() {
  return {{"and", decodeLogic<std::bit_and<>>},
          {"or", decodeLogic<std::bit_or<>>},
          {"xor", decodeLogic<std::bit_xor<>>},
          {"not", decodeNot},
          {"cnot", decodeCnot},
          {"lop3", decodeLop3},
          {"shl", decodeShift<true>},
          {"shr", decodeShift<false>},
          {"shf", decodeFunnelShift},
          {"bmsk", decodeBmsk},
          {"szext", decodeSzext},
          {"prmt", decodePermute},
          {"bfe", decodeBfe},
          {"bfi", decodeBfi},
          {"bfind", decodeBfind},
          {"fns", decodeFns},
          {"popc", decodePopc},
          {"clz", decodeClz},
          {"brev", decodeBrev}};
}

} // namespace tw::sim
