// cvt. Each conversion goes through a 64-bit integer or a double, which holds its source exactly.
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

#include <algorithm>

namespace tw::sim {
namespace {

using enum Type;

template <typename Use>
void withNarrowInteger(Type type, Use use) {
  const auto withSign = [&]<typename T>(T) {
    if (isSigned(type))
      use(std::make_signed_t<T>{});
    else
      use(T{});
  };
  if (bitsOf(type) == 8)
    withSign(uint8_t{});
  else if (bitsOf(type) == 16)
    withSign(uint16_t{});
  else
    withSign(uint32_t{});
}

void emitExtension(Decoder &d, Slot result, Slot source, Type type) {
  if (bitsOf(type) == 64)
    return d.emit(copyRow(result, source, type));
  withNarrowInteger(type, [&]<typename T>(T) {
    d.emit(lanewise(result, {source}, [](T x) { return int64_t{x}; }));
  });
}

Slot extended(Decoder &d, Slot source, Type type) {
  if (bitsOf(type) == 64)
    return source;
  const Slot wide = d.temporary(B64);
  emitExtension(d, wide, source, type);
  return wide;
}

void emitTruncation(Decoder &d, Slot result, Slot wide, Type type) {
  if (bitsOf(type) == 64)
    return d.emit(copyRow(result, wide, type));
  withNarrowInteger(type, [&]<typename T>(T) {
    d.emit(lanewise(result, {wide}, [](uint64_t x) { return T(x); }));
  });
}

struct IntegerRange {
  explicit IntegerRange(Type type)
      : most((__int128{1} << (bitsOf(type) - isSigned(type))) - 1),
        least(isSigned(type) ? -most - 1 : 0) {}

  uint64_t clamp(__int128 value) const { return uint64_t(std::clamp(value, least, most)); }

  __int128 most;
  __int128 least;
};

void convertIntegerToInteger(Decoder &d, Slot result, Type to, Slot source, Type from) {
  const bool saturates = d.take("sat");
  if (!saturates && bitsOf(to) == 64)
    return emitExtension(d, result, source, from);
  Slot wide = extended(d, source, from);
  if (saturates)
    wide = evaluate(d, {wide}, [range = IntegerRange(to), hasSign = isSigned(from)](uint64_t x) {
      return range.clamp(hasSign ? __int128{int64_t(x)} : __int128{x});
    });
  emitTruncation(d, result, wide, to);
}

void convertIntegerToFloat(Decoder &d, Slot result, Type to, Slot source, Type from) {
  const auto rounding = Rounding(d.requireOneOf({"rn", "rz", "rm", "rp"}));
  d.take("ftz"); // No integer is subnormal.
  const bool saturates = d.take("sat");
  const Slot bits = bitsOf(to) == 64 ? result : d.temporary(B64);
  d.emit(lanewise(bits, {extended(d, source, from)},
                  [=, format = FloatFormat::of(to), hasSign = isSigned(from)](uint64_t x) {
                    const bool isNegative = hasSign && int64_t(x) < 0;
                    if (saturates)
                      return format.encode(isNegative || x == 0 ? 0.0 : 1.0);
                    return format.encode(isNegative, isNegative ? -x : x, 0, rounding, false);
                  }));
  if (bits != result)
    emitTruncation(d, result, bits, U32);
}

/// `direction` counts .rni, .rzi, .rmi and .rpi.
Slot emitIntegral(Decoder &d, Slot doubles, int direction) {
  constexpr std::array<double (*)(double), 4> kFunctions{::rint, ::trunc, ::floor, ::ceil};
  return evaluate(d, {doubles}, [round = kFunctions[direction]](double x) { return round(x); });
}

void convertFloatToInteger(Decoder &d, Slot result, Type to, Slot source, Type from) {
  d.take("sat"); // It always saturates.
  const Slot doubles = emitWidening(d, source, from, d.take("ftz") && from == F32);
  const Slot integral = emitIntegral(d, doubles, d.requireOneOf({"rni", "rzi", "rmi", "rpi"}));
  const uint64_t forNan = from == F64 || bitsOf(to) == 64 ? uint64_t{1} << (bitsOf(to) - 1) : 0;
  const Slot wide = evaluate(d, {integral}, [=, range = IntegerRange(to)](double x) {
    if (std::abs(x) < 0x1p63)
      return range.clamp(int64_t(x));
    return x != x ? forNan : range.clamp(__int128(std::clamp(x, -0x1p64, 0x1p64)));
  });
  emitTruncation(d, result, wide, to);
}

void convertFloatToFloat(Decoder &d, Type to, Type from) {
  const std::optional<int> integral = d.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  const bool flushes = d.take("ftz");
  const Narrowing how{.rounding =
                          Rounding(d.takeOneOf({"rn", "rz", "rm", "rp", "rna"}).value_or(0)),
                      .flushes = flushes && to == F32,
                      .saturates = d.take("sat"),
                      .isRelu = d.take("relu"),
                      .staysFinite = d.take("satfinite")};
  const auto convert = [&](Slot result, Slot source) {
    const Slot doubles = emitWidening(d, source, elementOf(from), flushes && from == F32);
    emitNarrowing(d, result, integral ? emitIntegral(d, doubles, *integral) : doubles,
                  elementOf(to), how);
    return result;
  };
  const Slot first = d.source(d.operand(1), from, Fit::OrWider);
  const Slot result = d.result(d.operand(0), to, Fit::OrWider);
  if (!isPacked(to)) {
    convert(result, first);
    return;
  }
  const auto half = [&](int index) {
    const Slot source = isPacked(from) ? extractElement(d, first, from, bitsOf(from) / 2, index)
                        : index == 1   ? first
                                       : d.source(2, from);
    return convert(d.temporary(B32), source);
  };
  const Slot low = half(0);
  packElements(d, result, low, half(1), bitsOf(to) / 2);
}

Type convertedType(Decoder &d) {
  return d.type({S32, U32, S64, U64, S16, U16, S8, U8, F32, F64, F16, BF16, TF32, F16x2, BF16x2,
                 E4M3x2, E5M2x2});
}

void decodeCvt(Decoder &d) {
  const Type to = convertedType(d);
  const Type from = convertedType(d);
  if (isPacked(to) ? !isFloat(from) : isPacked(from))
    return d.reject("converts between types that do not go together");
  if (isFloat(to) && isFloat(from))
    return convertFloatToFloat(d, to, from);
  const auto convert = isFloat(to)     ? convertIntegerToFloat
                       : isFloat(from) ? convertFloatToInteger
                                       : convertIntegerToInteger;
  const Slot source = d.source(d.operand(1), from, Fit::OrWider);
  convert(d, d.result(d.operand(0), to, Fit::OrWider), to, source, from);
}

} // namespace

Opcodes conversionOpcodes() { return {{"cvt", decodeCvt}}; }

} // namespace tw::sim
