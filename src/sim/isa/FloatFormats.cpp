#include "sim/isa/FloatFormats.h"

#include "sim/isa/Lanewise.h"

#include <algorithm>

namespace tw::sim {

std::optional<Rounding> takeRounding(Decoder &d) {
  if (const std::optional<int> choice = d.takeOneOf({"rn", "rz", "rm", "rp"}))
    return Rounding(*choice);
  return std::nullopt;
}

FloatFormat FloatFormat::of(Type type) {
  switch (elementOf(type)) {
  case Type::E4M3:
    return {4, 3, 0x7E};
  case Type::E5M2:
    return {5, 2, 0x7B};
  case Type::F16:
    return {5, 10, 0x7BFF};
  case Type::BF16:
    return {8, 7, 0x7F7F};
  case Type::TF32:
    return {8, 10, 0x3FBFF, 13};
  case Type::F64:
    return {11, 52, 0x7FEFFFFFFFFFFFFF};
  default:
    return {8, 23, 0x7F7FFFFF};
  }
}

uint64_t FloatFormat::encode(double value, Rounding rounding, bool staysFinite) const {
  if (value != value)
    return nan();
  const bool isNegative = std::signbit(value);
  if (std::isinf(value))
    return ((isNegative ? signBit() : 0) | (staysFinite ? largest : largest + 1)) << padding;
  const auto bits = std::bit_cast<uint64_t>(value);
  const int biased = int(bits >> 52 & 0x7FF);
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t(biased != 0) << 52;
  return encode(isNegative, significand, std::max(biased, 1) - 1075, rounding, staysFinite);
}

uint64_t FloatFormat::encode(bool isNegative, uint64_t significand, int exponent, Rounding rounding,
                             bool staysFinite) const {
  const uint64_t sign = isNegative ? signBit() : 0;
  if (significand == 0)
    return sign << padding;
  const int leading = std::max(int(std::bit_width(significand)) - 1 + exponent, leastExponent());
  const int dropped = std::min(leading - fractionBits - exponent, 65);
  // The upper word is what the format can hold, and the lower one the rest.
  const unsigned __int128 fixedPoint =
      dropped > 64 ? 1 : static_cast<unsigned __int128>(significand) << (64 - dropped);
  const auto kept = uint64_t(fixedPoint >> 64);
  const auto rest = uint64_t(fixedPoint);

  constexpr uint64_t kHalf = uint64_t{1} << 63;
  const bool isOutward = rounding == (isNegative ? Rounding::Down : Rounding::Up);
  const bool isNearest = rounding == Rounding::Nearest || rounding == Rounding::NearestAway;
  const bool breaksTieUp = rounding == Rounding::NearestAway || kept % 2 == 1;
  const bool roundsUp = isNearest ? rest > kHalf - breaksTieUp : isOutward && rest != 0;
  // The leading one, and any carry out of the fraction, add to the exponent field.
  uint64_t magnitude = (uint64_t(leading - leastExponent()) << fractionBits) + kept + roundsUp;
  if (magnitude > largest)
    magnitude = !staysFinite && (isNearest || isOutward) ? largest + 1 : largest;
  return (sign | magnitude) << padding;
}

Slot emitFlush(Decoder &d, Slot source) {
  return evaluate(d, {source}, [](float x) { return flushed(x); });
}

Slot emitWidening(Decoder &d, Slot source, Type type, bool flushes) {
  if (type == Type::F64)
    return source;
  if (type == Type::F32)
    return evaluate(d, {flushes ? emitFlush(d, source) : source},
                    [](float x) { return double(x); });
  const FloatFormat format = FloatFormat::of(type);
  const double least = flushes ? format.leastNormal() : 0;
  return evaluate(d, {source}, [=](uint32_t x) { return flushed(format.decode(x), least); });
}

void emitNarrowing(Decoder &d, Slot result, Slot doubles, Type type, const Narrowing &how) {
  if (how.saturates)
    doubles = evaluate(d, {doubles}, [](double x) { return saturated(x); });
  if (how.isRelu)
    doubles = evaluate(d, {doubles}, [](double x) { return x <= 0 ? 0 : x; });
  if (type == Type::F64)
    return d.emit(copyRow(result, doubles, type));
  if (type == Type::F32 && how.rounding == Rounding::Nearest && !how.flushes)
    return d.emit(lanewise(result, {doubles}, [](double x) { return float(x); }));
  d.emit(lanewise(result, {doubles}, [how, format = FloatFormat::of(type)](double x) {
    const uint64_t bits = format.encode(x, how.rounding, how.staysFinite);
    const bool isSubnormal = (bits & ~format.signBit()) >> format.fractionBits == 0;
    return uint32_t(how.flushes && isSubnormal ? bits & format.signBit() : bits);
  }));
}

} // namespace tw::sim
