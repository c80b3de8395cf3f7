// Integer arithmetic. It wraps, and division by zero gives all ones.
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

#include <algorithm>
#include <limits>

namespace tw::sim {
namespace {

using enum Type;
using Sources = std::span<const Slot>;

template <typename T>
using Twice =
    std::conditional_t<sizeof(T) == 8,
                       std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

Type integerType(Decoder &d) { return d.type({S32, U32, S64, U64, S16, U16}); }
Type integerOrPackedType(Decoder &d) {
  return d.type({S32, U32, S64, U64, S16, U16, S16x2, U16x2});
}

int32_t saturate(int64_t value) {
  return int32_t(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

void emitSum(Decoder &d, Type type, bool subtracts, Slot result, Slot a, Slot b) {
  withUnsigned(type, [&]<typename T>(T) {
    d.emit(subtracts ? lanewise(result, {a, b}, [](T x, T y) { return T(x - y); })
                     : lanewise(result, {a, b}, [](T x, T y) { return T(x + y); }));
  });
}

/// `a + b + carry` or `a - b - borrow`, with `.cc` if the flag is to be set.
void emitSumWithCarry(Decoder &d, Type type, bool subtracts, bool readsCarry, Slot a, Slot b) {
  const Slot flag = d.builder.carryFlag();
  const Slot carry =
      readsCarry ? evaluate(d, {flag}, [](bool c) { return c; }) : d.constant(0, Pred);
  withUnsigned(type, [&]<typename T>(T) {
    const auto exact = [=](T x, T y, bool c) {
      return subtracts ? Twice<T>(x) - y - c : Twice<T>(x) + y + c;
    };
    if (d.take("cc"))
      d.emit(lanewise(flag, {a, b, carry},
                      [=](T x, T y, bool c) { return exact(x, y, c) >> 8 * sizeof(T) != 0; }));
    d.emit(lanewise(d.result(0, type), {a, b, carry},
                    [=](T x, T y, bool c) { return T(exact(x, y, c)); }));
  });
}

template <bool Subtracts, bool ReadsCarry>
void decodeSum(Decoder &d) {
  if (ReadsCarry || d.has("cc")) {
    const Type type = integerType(d);
    return emitSumWithCarry(d, type, Subtracts, ReadsCarry, d.source(1, type), d.source(2, type));
  }
  if (d.take("sat")) {
    d.type({S32});
    return compute(d, [](int32_t x, int32_t y) {
      return saturate(Subtracts ? int64_t{x} - y : int64_t{x} + y);
    });
  }
  const Type type = integerOrPackedType(d);
  forEachElement(d, type, 2, [&](Slot result, Sources x) {
    emitSum(d, elementOf(type), Subtracts, result, x[0], x[1]);
  });
}

enum class Part : uint8_t { Low, High, Wide };

struct Product {
  explicit Product(Decoder &d)
      : part(Part(d.requireOneOf({"lo", "hi", "wide"}))),
        type(part == Part::Wide ? d.type({S32, U32, S16, U16}) : integerType(d)),
        resultType(bitsType(bitsOf(type) * (part == Part::Wide ? 2 : 1))),
        factors{d.source(1, type), d.source(2, type)} {}

  void emit(Decoder &d, Slot result) const {
    if (part == Part::Low)
      return withUnsigned(type, [&]<typename T>(T) {
        d.emit(lanewise(result, factors, [](T x, T y) { return T(Entry<T>(x) * y); }));
      });
    withInteger(type, [&]<typename T>(T) {
      using Wide = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
      if (part == Part::High)
        d.emit(lanewise(result, factors,
                        [](T x, T y) { return T(Twice<T>(x) * y >> 8 * sizeof(T)); }));
      else if constexpr (sizeof(T) < 8)
        d.emit(lanewise(result, factors, [](T x, T y) { return Wide(Twice<T>(x) * y); }));
    });
  }

  Part part;
  Type type;
  Type resultType;
  std::array<Slot, 2> factors;
};

void decodeMul(Decoder &d) {
  const Product product(d);
  product.emit(d, d.result(0, product.resultType));
}

template <bool ReadsCarry>
void decodeMad(Decoder &d) {
  const Product product(d);
  const Type type = product.resultType;
  const Slot term = d.temporary(type);
  const Slot addend = d.source(3, type);
  product.emit(d, term);
  if (ReadsCarry || d.has("cc"))
    emitSumWithCarry(d, type, false, ReadsCarry, term, addend);
  else if (product.type == S32 && product.part == Part::High && d.take("sat"))
    d.emit(lanewise(d.result(0, type), {term, addend},
                    [](int32_t x, int32_t y) { return saturate(int64_t{x} + y); }));
  else
    emitSum(d, type, false, d.result(0, type), term, addend);
}

template <bool Adds>
void decodeProduct24(Decoder &d) {
  const int shift = 16 * d.requireOneOf({"lo", "hi"});
  const bool hasSign = isSigned(d.type({S32, U32}));
  const std::array sources{d.source(1, B32), d.source(2, B32),
                           Adds ? d.source(3, B32) : d.constant(0, B32)};
  d.emit(lanewise(d.result(0, B32), sources, [=](uint32_t x, uint32_t y, uint32_t z) {
    const auto low = [=](uint32_t v) -> int64_t {
      return hasSign ? int32_t(v << 8) >> 8 : int32_t(v & 0xFFFFFF);
    };
    return uint32_t(low(x) * low(y) >> shift) + z;
  }));
}

template <bool Remainder>
void decodeDivision(Decoder &d) {
  withInteger(integerType(d), [&]<typename T>(T) {
    compute(d, [](T x, T y) {
      if (y == 0)
        return T(-1);
      if (std::is_signed_v<T> && y == T(-1)) // The quotient may overflow.
        return Remainder ? T(0) : T(-Entry<T>(x));
      return T(Remainder ? x % y : x / y);
    });
  });
}

template <bool IsMax>
void decodeExtremum(Decoder &d) {
  const bool relu = d.take("relu");
  const Type type = integerOrPackedType(d);
  forEachElement(d, type, 2, [&](Slot result, Sources x) {
    withInteger(elementOf(type), [&]<typename T>(T) {
      const T least = relu ? 0 : std::numeric_limits<T>::min();
      d.emit(lanewise(result, {x[0], x[1]}, [=](T a, T b) {
        const T chosen = (a > b) == IsMax ? a : b;
        return chosen < least ? least : chosen;
      }));
    });
  });
}

template <bool IsAbs>
void decodeNegation(Decoder &d) {
  withUnsigned(d.type({S32, S64, S16}), [&]<typename T>(T) {
    compute(d, [](T x) { return IsAbs && std::make_signed_t<T>(x) >= 0 ? x : T(-x); });
  });
}

void decodeSad(Decoder &d) {
  withInteger(integerType(d), [&]<typename T>(T) {
    compute(d, [](T x, T y, T z) { return T(z + (x < y ? Entry<T>(y) - x : Entry<T>(x) - y)); });
  });
}

/// dp4a and dp2a: `Count` elements of the first operand, times as many bytes of the second.
template <int Count>
void decodeDotProduct(Decoder &d) {
  const int firstByte = Count == 2 ? 2 * d.requireOneOf({"lo", "hi"}) : 0;
  const bool isSignedA = isSigned(d.type({S32, U32}));
  const bool isSignedB = isSigned(d.type({S32, U32}));
  compute(d, [=](uint32_t a, uint32_t b, uint32_t sum) {
    const auto element = [](uint32_t word, int bits, int index, bool hasSign) {
      const uint32_t top = word << (32 - bits * (index + 1));
      return hasSign ? uint32_t(int32_t(top) >> (32 - bits)) : top >> (32 - bits);
    };
    for (int i = 0; i < Count; ++i)
      sum += element(a, 32 / Count, i, isSignedA) * element(b, 8, firstByte + i, isSignedB);
    return sum;
  });
}

} // namespace

Opcodes integerOpcodes() {
  return {{"add", decodeSum<false, false>},
          {"addc", decodeSum<false, true>},
          {"sub", decodeSum<true, false>},
          {"subc", decodeSum<true, true>},
          {"mul", decodeMul},
          {"mad", decodeMad<false>},
          {"madc", decodeMad<true>},
          {"mul24", decodeProduct24<false>},
          {"mad24", decodeProduct24<true>},
          {"div", decodeDivision<false>},
          {"rem", decodeDivision<true>},
          {"min", decodeExtremum<false>},
          {"max", decodeExtremum<true>},
          {"neg", decodeNegation<false>},
          {"abs", decodeNegation<true>},
          {"sad", decodeSad},
          {"dp4a", decodeDotProduct<4>},
          {"dp2a", decodeDotProduct<2>}};
}

} // namespace tw::sim
