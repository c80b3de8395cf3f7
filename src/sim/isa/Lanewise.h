// Makes an action of a function on scalars. Its parameter types say how to read the registers:
//
//   d.emit(lanewise(sum, {a, b}, [](uint32_t x, uint32_t y) { return x + y; }));
//   compute(d, [](uint32_t x, uint32_t y) { return x + y; });   // the same, on operands 0, 1 and 2
//
// The function runs on all 32 lanes, so that the loop vectorizes: it must accept any bits.
#pragma once

#include "sim/exec/Warp.h"
#include "sim/ptx/Decoder.h"

#include <cmath>
#include <span>

namespace tw::sim {

inline constexpr uint32_t kCanonicalNan = 0x7FFFFFFF;

template <typename T>
T fromEntry(Entry<T> entry) {
  if constexpr (std::is_floating_point_v<T>)
    return std::bit_cast<T>(entry);
  else
    return T(entry);
}

template <typename T>
Entry<T> toEntry(T value) {
  if constexpr (std::is_same_v<T, float>)
    return std::isnan(value) ? kCanonicalNan : std::bit_cast<uint32_t>(value);
  else if constexpr (std::is_same_v<T, double>)
    return std::bit_cast<uint64_t>(value);
  else
    return Entry<T>(value);
}

template <typename T>
inline constexpr Type kTypeOf = std::is_same_v<T, bool>     ? Type::Pred
                                : std::is_same_v<T, float>  ? Type::F32
                                : std::is_same_v<T, double> ? Type::F64
                                                            : bitsType(8 * sizeof(T));

template <typename Method>
struct LaneFunction;

template <typename F, typename R, typename... Args>
struct LaneFunction<R (F::*)(Args...) const> {
  using Sources = std::array<Slot, sizeof...(Args)>;
  static constexpr Type kResultType = kTypeOf<R>;
  static constexpr std::array<Type, sizeof...(Args)> kSourceTypes{kTypeOf<Args>...};

  template <size_t... I>
  static Action bind(Slot result, Sources sources, F function, std::index_sequence<I...>) {
    return [=](Warp &warp, LaneMask lanes) {
      const Registers registers = warp.registers;
      Row<Entry<R>> values;
      for (int lane = 0; lane < kLanes; ++lane)
        values[lane] = toEntry(function(fromEntry<Args>(registers.row<Args>(sources[I])[lane])...));
      registers.write(result, values, lanes);
    };
  }
};

template <typename F>
using LaneFunctionOf = LaneFunction<decltype(&F::operator())>;

template <typename F>
Action lanewise(Slot result, typename LaneFunctionOf<F>::Sources sources, F function) {
  return LaneFunctionOf<F>::bind(result, sources, function,
                                 std::make_index_sequence<sources.size()>());
}

/// Emits the function into a temporary, and gives that.
template <typename F>
Slot evaluate(Decoder &d, typename LaneFunctionOf<F>::Sources sources, F function) {
  const Slot result = d.temporary(LaneFunctionOf<F>::kResultType);
  d.emit(lanewise(result, sources, function));
  return result;
}

template <typename F>
void compute(Decoder &d, F function) {
  using Signature = LaneFunctionOf<F>;
  typename Signature::Sources sources;
  for (size_t index = 0; index < sources.size(); ++index)
    sources[index] = d.source(index + 1, Signature::kSourceTypes[index]);
  d.emit(lanewise(d.result(0, Signature::kResultType), sources, function));
}

/// Calls `use(T{})` with the unsigned C++ type of that size.
template <typename Use>
void withUnsigned(Type type, Use use) {
  if (bitsOf(type) == 16)
    use(uint16_t{});
  else if (bitsOf(type) == 32)
    use(uint32_t{});
  else
    use(uint64_t{});
}

/// The same, but signed if the type is.
template <typename Use>
void withInteger(Type type, Use use) {
  withUnsigned(type, [&]<typename T>(T) {
    if (isSigned(type))
      use(std::make_signed_t<T>{});
    else
      use(T{});
  });
}

Action copyRow(Slot to, Slot from, Type type);
/// The `index`th element of that many bits. Bits above them may be set.
Slot extractElement(Decoder &d, Slot packed, Type packedType, int bits, int index);
/// Joins two elements of that many bits.
void packElements(Decoder &d, Slot result, Slot low, Slot high, int bits);

/// Calls `emit(result, sources)` for operands 0 to `arity`; if they are packed, for each half.
void forEachElement(Decoder &d, Type type, size_t arity,
                    const std::function<void(Slot, std::span<const Slot>)> &emit);

} // namespace tw::sim
