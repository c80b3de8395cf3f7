#include "sim/isa/Lanewise.h"

namespace tw::sim {

Action copyRow(Slot to, Slot from, Type type) {
  if (bitsOf(type) == 64)
    return lanewise(to, {from}, [](uint64_t x) { return x; });
  return lanewise(to, {from}, [](uint32_t x) { return x; });
}

Slot extractElement(Decoder &d, Slot packed, Type packedType, int bits, int index) {
  const int shift = bits * index;
  if (bitsOf(packedType) == 64)
    return evaluate(d, {packed}, [=](uint64_t x) { return uint32_t(x >> shift); });
  return evaluate(d, {packed}, [=](uint32_t x) { return x >> shift; });
}

void packElements(Decoder &d, Slot result, Slot low, Slot high, int bits) {
  if (bits == 32)
    d.emit(lanewise(result, {low, high},
                    [](uint32_t a, uint32_t b) { return a | uint64_t{b} << 32; }));
  else
    d.emit(lanewise(result, {low, high},
                    [=](uint32_t a, uint32_t b) { return (a & ((1U << bits) - 1)) | b << bits; }));
}

void forEachElement(Decoder &d, Type type, size_t arity,
                    const std::function<void(Slot, std::span<const Slot>)> &emit) {
  std::array<Slot, 3> sources{};
  for (size_t index = 0; index < arity; ++index)
    sources[index] = d.source(index + 1, type);
  if (!isPacked(type))
    return emit(d.result(0, type), std::span(sources).first(arity));

  const int bits = bitsOf(elementOf(type));
  std::array<Slot, 2> halves{};
  for (int half = 0; half < 2; ++half) {
    std::array<Slot, 3> elements{};
    for (size_t index = 0; index < arity; ++index)
      elements[index] = extractElement(d, sources[index], type, bits, half);
    halves[half] = d.temporary(elementOf(type));
    emit(halves[half], std::span(elements).first(arity));
  }
  packElements(d, d.result(0, type), halves[0], halves[1], bits);
}

} // namespace tw::sim
