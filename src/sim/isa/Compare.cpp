// Comparisons and selections.
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

using enum Type;

/// A comparison is the set of outcomes for which it is true.
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

uint32_t takeComparison(Decoder &d) {
  // The first fourteen are in the order of their sets, from 1.
  const int choice = d.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                     "leu", "gtu", "neu", "geu", "lo", "ls", "hi", "hs"});
  constexpr std::array<uint32_t, 4> kUnsigned{Less, Less | Equal, Greater, Greater | Equal};
  return choice < 14 ? choice + 1 : kUnsigned[choice - 14];
}

template <typename T>
Action compareAs(uint32_t outcomes, Slot result, Slot a, Slot b) {
  return lanewise(result, {a, b}, [=](T x, T y) {
    return (outcomes & (x < y ? Less : x == y ? Equal : x > y ? Greater : Unordered)) != 0;
  });
}

/// What `setp` and `set` share: `a CMP b`, perhaps joined with a predicate.
class Comparison {
public:
  Comparison(Decoder &d, Type type)
      : d(d), type(type), outcomes(takeComparison(d)), flushes(d.take("ftz")),
        joiner(d.takeOneOf({"and", "or", "xor"})), a(d.source(1, type)), b(d.source(2, type)) {
    if (joiner) // A copy, since a result may overwrite it.
      other = evaluate(d, {d.source(3, Pred)}, [](bool x) { return x; });
  }

  /// Of packed operands, it compares one half.
  void emit(Slot result, int half = 0, bool isInverted = false) const {
    const Type element = elementOf(type);
    const uint32_t wanted = isInverted ? ~outcomes : outcomes;
    const Slot x = prepare(a, half);
    const Slot y = prepare(b, half);
    if (element == F32)
      d.emit(compareAs<float>(wanted, result, x, y));
    else if (isFloat(element))
      d.emit(compareAs<double>(wanted, result, x, y));
    else
      withInteger(element, [&]<typename T>(T) { d.emit(compareAs<T>(wanted, result, x, y)); });
    if (joiner)
      d.emit(lanewise(result, {result, other}, [joiner = *joiner](bool p, bool q) {
        return joiner == 0 ? p && q : joiner == 1 ? p || q : p != q;
      }));
  }

private:
  Slot prepare(Slot operand, int half) const {
    const Type element = elementOf(type);
    if (isPacked(type))
      operand = extractElement(d, operand, type, bitsOf(element), half);
    if (element == F32)
      return flushes ? emitFlush(d, operand) : operand;
    return isFloat(element) ? emitWidening(d, operand, element, flushes) : operand;
  }

  Decoder &d;
  Type type;
  uint32_t outcomes;
  bool flushes;
  std::optional<int> joiner;
  Slot a;
  Slot b;
  Slot other = 0;
};

Type comparedType(Decoder &d) {
  return d.type({S32, U32, B32, S64, U64, B64, S16, U16, B16, F32, F64, F16, BF16, F16x2, BF16x2});
}

Type selectedType(Decoder &d) {
  return d.type({B32, S32, U32, B64, S64, U64, B16, S16, U16, F32, F64});
}

void emitSelect(Decoder &d, Type type, Slot result, Slot ifTrue, Slot ifFalse, Slot condition) {
  const std::array sources{ifTrue, ifFalse, condition};
  d.emit(bitsOf(type) == 64
             ? lanewise(result, sources, [](uint64_t x, uint64_t y, bool c) { return c ? x : y; })
             : lanewise(result, sources, [](uint32_t x, uint32_t y, bool c) { return c ? x : y; }));
}

void decodeSetp(Decoder &d) {
  const Type type = comparedType(d);
  const Comparison comparison(d, type);
  const auto [first, second] = d.resultAndPredicate(0, Pred);
  comparison.emit(first);
  if (d.operand(0).kind == Operand::Kind::Pair)
    comparison.emit(second, 1, !isPacked(type));
}

void decodeSet(Decoder &d) {
  const Type resultType = d.type({U32, S32, F32, U16, S16, F16, BF16, F16x2, BF16x2});
  const Type type = comparedType(d);
  const Comparison comparison(d, type);
  const uint64_t truth = isFloat(resultType) ? FloatFormat::of(resultType).encode(1.0) : ~0U;
  const auto emitHalf = [&](Slot result, int half) {
    const Slot holds = d.temporary(Pred);
    comparison.emit(holds, half);
    emitSelect(d, B32, result, d.constant(truth, B32), d.constant(0, B32), holds);
    return result;
  };
  if (!isPacked(type)) {
    emitHalf(d.result(0, resultType), 0);
    return;
  }
  const Slot low = emitHalf(d.temporary(B16), 0);
  const Slot high = emitHalf(d.temporary(B16), 1);
  packElements(d, d.result(0, resultType), low, high, 16);
}

void decodeSelp(Decoder &d) {
  const Type type = selectedType(d);
  emitSelect(d, type, d.result(0, type), d.source(1, type), d.source(2, type), d.source(3, Pred));
}

void decodeSlct(Decoder &d) {
  const Type type = selectedType(d);
  const Type testedType = d.type({S32, F32});
  Slot tested = d.source(3, testedType);
  if (testedType == F32 && d.take("ftz"))
    tested = emitFlush(d, tested);
  const Slot holds = d.temporary(Pred);
  const auto compare = testedType == F32 ? compareAs<float> : compareAs<int32_t>;
  d.emit(compare(Greater | Equal, holds, tested, d.constant(0, B32)));
  emitSelect(d, type, d.result(0, type), d.source(1, type), d.source(2, type), holds);
}

} // namespace

Opcodes comparisonOpcodes() {
  return {{"setp", decodeSetp}, {"set", decodeSet}, {"selp", decodeSelp}, {"slct", decodeSlct}};
}

} // namespace tw::sim
