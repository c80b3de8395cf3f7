// Floating-point arithmetic. f32 and f64 run on the host's own; narrower types run in f64.
// An `.approx` instruction gives the nearly exact value, which is within the hardware's error.
#include "sim/isa/FloatFormats.h"
#include "sim/isa/Lanewise.h"
#include "sim/isa/Opcodes.h"

#include <cfenv>

namespace tw::sim {
namespace {

using enum Type;
using Sources = std::span<const Slot>;

/// Makes the action of an operation, on rows of f32 or of f64.
using Operation = std::function<Action(Type, Slot result, Sources)>;

template <int Arity, typename F>
Operation operation(F f) {
  return [=](Type type, Slot result, Sources x) {
    const auto on = [&]<typename T>(T) {
      if constexpr (Arity == 1)
        return lanewise(result, {x[0]}, [=](T a) { return T(f(a)); });
      else
        return lanewise(result, {x[0], x[1]}, [=](T a, T b) { return T(f(a, b)); });
    };
    return type == F32 ? on(float{}) : on(double{});
  };
}

Action withRounding(Rounding rounding, Action action) {
  if (rounding == Rounding::Nearest)
    return action;
  const int mode = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[int(rounding)];
  return [mode, action = std::move(action)](Warp &warp, LaneMask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

void emitElement(Decoder &d, Type type, const Narrowing &how, const Operation &operation,
                 Slot result, Sources sources) {
  std::array<Slot, 3> inputs{};
  if (type == F64 || type == F32) {
    const bool flushes = how.flushes && type == F32;
    for (size_t index = 0; index < sources.size(); ++index)
      inputs[index] = flushes ? emitFlush(d, sources[index]) : sources[index];
    d.emit(withRounding(how.rounding, operation(type, result, inputs)));
    if (flushes)
      d.emit(lanewise(result, {result}, [](float x) { return flushed(x); }));
    if (how.saturates)
      d.emit(lanewise(result, {result}, [](float x) { return saturated(x); }));
    return;
  }
  for (size_t index = 0; index < sources.size(); ++index)
    inputs[index] = emitWidening(d, sources[index], type, how.flushes);
  const Slot wide = d.temporary(F64);
  d.emit(operation(F64, wide, inputs));
  emitNarrowing(d, result, wide, type, how);
}

/// As in `fma.f32.f16`: all sources but the last are halves.
void emitMixedPrecision(Decoder &d, size_t arity, const Operation &operation,
                        const Narrowing &how) {
  const Type half = d.type({F16, BF16});
  std::vector<Slot> sources;
  for (size_t index = 1; index < arity; ++index) {
    sources.push_back(d.temporary(F32));
    emitNarrowing(d, sources.back(), emitWidening(d, d.source(index, half), half, false), F32, {});
  }
  sources.push_back(d.source(arity, F32));
  emitElement(d, F32, how, operation, d.result(0, F32), sources);
}

/// Takes the type and .ftz, and emits the operation on each element.
void emitOperation(Decoder &d, size_t arity, const Operation &operation, Narrowing how = {}) {
  const Type type = d.type({F32, F64, F16, BF16, F16x2, BF16x2, F32x2});
  if (type == F32 && d.peekType())
    return emitMixedPrecision(d, arity, operation, how);
  how.flushes = d.take("ftz");
  forEachElement(d, type, arity, [&](Slot result, Sources sources) {
    emitElement(d, elementOf(type), how, operation, result, sources);
  });
}

bool isHalf(Decoder &d) { return bitsOf(elementOf(d.peekType().value_or(F32))) == 16; }

Narrowing takeRoundingAndSat(Decoder &d) {
  return {.rounding = takeRounding(d).value_or(Rounding::Nearest),
          .saturates = !d.has("f64") && d.take("sat")};
}

template <typename Arithmetic>
void decodeArithmetic(Decoder &d) {
  emitOperation(d, 2, operation<2>(Arithmetic()), takeRoundingAndSat(d));
}

//===--- Fused multiply-add ---===//

#ifdef __x86_64__
#define TW_WITH_HARDWARE_FMA [[gnu::target_clones("fma", "default")]]
#else
#define TW_WITH_HARDWARE_FMA
#endif

template <typename T>
[[gnu::always_inline]] inline void fuseRows(Registers registers, const Slot *slots,
                                            LaneMask lanes) {
  const auto at = [&](int index, int lane) {
    return fromEntry<T>(registers.row<T>(slots[index])[lane]);
  };
  Row<Entry<T>> values;
  for (int lane = 0; lane < kLanes; ++lane)
    values[lane] = toEntry(std::fma(at(1, lane), at(2, lane), at(3, lane)));
  registers.write(slots[0], values, lanes);
}

TW_WITH_HARDWARE_FMA void fuseF32(Registers registers, const Slot *slots, LaneMask lanes) {
  fuseRows<float>(registers, slots, lanes);
}

TW_WITH_HARDWARE_FMA void fuseF64(Registers registers, const Slot *slots, LaneMask lanes) {
  fuseRows<double>(registers, slots, lanes);
}

Action fusedMultiplyAdd(Type type, Slot result, Sources x) {
  const std::array slots{result, x[0], x[1], x[2]};
  if (type == F32)
    return [=](Warp &warp, LaneMask lanes) { fuseF32(warp.registers, slots.data(), lanes); };
  return [=](Warp &warp, LaneMask lanes) { fuseF64(warp.registers, slots.data(), lanes); };
}

/// The product of two halves is exact. An inexact sum is rounded to odd, so that rounding it again
/// gives what a single rounding would.
Action fusedMultiplyAddOfHalves(Type, Slot result, Sources x) {
  return lanewise(result, {x[0], x[1], x[2]}, [](double a, double b, double c) {
    const double product = a * b;
    const double sum = product + c;
    const double addend = sum - product;
    const double error = (product - (sum - addend)) + (c - addend);
    if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) % 2 == 1)
      return sum;
    return std::nextafter(sum, error > 0 ? HUGE_VAL : -HUGE_VAL);
  });
}

void decodeFma(Decoder &d) {
  Narrowing how = takeRoundingAndSat(d);
  how.isRelu = isHalf(d) && d.take("relu");
  emitOperation(d, 3, isHalf(d) ? fusedMultiplyAddOfHalves : fusedMultiplyAdd, how);
}

//===--- The rest ---===//

void decodeDiv(Decoder &d) {
  // The approximation is a product with the reciprocal, which is 0 for a divisor above 2^126.
  if (d.take("approx"))
    return emitOperation(d, 2, operation<2>([](auto a, auto b) {
                           return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
                         }));
  d.take("full");
  decodeArithmetic<std::divides<>>(d);
}

/// The f64 forms of rcp.approx.ftz and rsqrt.approx.ftz read and write only the upper word.
void emitCoarse(Decoder &d, double (*function)(double)) {
  d.require("ftz");
  d.type({F64});
  compute(d, [=](uint64_t bits) {
    constexpr uint64_t kUpperWord = ~uint64_t{0} << 32;
    const double value = flushed(function(flushed(std::bit_cast<double>(bits & kUpperWord))));
    return (value != value ? uint64_t{kCanonicalNan} << 32 : toEntry(value)) & kUpperWord;
  });
}

template <double (*Function)(double)>
void decodeApproximation(Decoder &d) {
  d.require("approx");
  if (d.has("f64") && d.has("ftz"))
    return emitCoarse(d, Function);
  emitOperation(d, 1, operation<1>(Function));
}

double reciprocal(double x) { return 1 / x; }
double reciprocalRoot(double x) { return 1 / std::sqrt(x); }

void decodeRcp(Decoder &d) {
  if (d.has("approx"))
    return decodeApproximation<reciprocal>(d);
  emitOperation(d, 1, operation<1>([](auto x) { return 1 / x; }), takeRoundingAndSat(d));
}

void decodeSqrt(Decoder &d) {
  d.take("approx");
  emitOperation(d, 1, operation<1>([](auto x) { return std::sqrt(x); }), takeRoundingAndSat(d));
}

void decodeNeg(Decoder &d) { emitOperation(d, 1, operation<1>(std::negate<>())); }

void decodeAbs(Decoder &d) {
  emitOperation(d, 1, operation<1>([](auto x) { return std::abs(x); }));
}

void decodeExtremum(Decoder &d, bool isMax) {
  const bool keepsNan = d.take("NaN");
  const bool xorsSigns = d.take("xorsign");
  const bool isAbsolute = d.take("abs");
  const Operation pick = operation<2>([=](auto a, auto b) {
    const auto chosen = isAbsolute ? extremum(std::abs(a), std::abs(b), isMax, keepsNan)
                                   : extremum(a, b, isMax, keepsNan);
    return xorsSigns && std::signbit(a) != std::signbit(b) ? -chosen : chosen;
  });
  if (d.operandCount() <= 3)
    return emitOperation(d, 2, pick);

  d.type({F32});
  const Narrowing how{.flushes = d.take("ftz")};
  const Slot partial = d.temporary(F32);
  emitElement(d, F32, how, pick, partial, std::array{d.source(1, F32), d.source(2, F32)});
  emitElement(d, F32, how, pick, d.result(0, F32), std::array{partial, d.source(3, F32)});
}

void decodeCopysign(Decoder &d) {
  const Type type = d.type({F32, F64});
  const std::array sources{d.source(1, type), d.source(2, type)};
  withUnsigned(type, [&]<typename T>(T) {
    d.emit(lanewise(d.result(0, type), sources, [](T sign, T magnitude) {
      constexpr T kMagnitude = T(-1) >> 1;
      return T((sign & ~kMagnitude) | (magnitude & kMagnitude));
    }));
  });
}

void decodeTestp(Decoder &d) {
  const int test =
      d.requireOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const auto holds = [=](int category) {
    const bool isFinite = category != FP_NAN && category != FP_INFINITE;
    return std::array{isFinite,
                      category == FP_INFINITE,
                      category != FP_NAN,
                      category == FP_NAN,
                      category == FP_NORMAL || category == FP_ZERO,
                      category == FP_SUBNORMAL}[test];
  };
  if (d.type({F32, F64}) == F32)
    compute(d, [=](float x) { return holds(std::fpclassify(x)); });
  else
    compute(d, [=](double x) { return holds(std::fpclassify(x)); });
}

} // namespace

Opcodes floatOpcodes() {
  return {{"add", decodeArithmetic<std::plus<>>},
          {"sub", decodeArithmetic<std::minus<>>},
          {"mul", decodeArithmetic<std::multiplies<>>},
          {"fma", decodeFma},
          {"mad", decodeFma},
          {"div", decodeDiv},
          {"rcp", decodeRcp},
          {"sqrt", decodeSqrt},
          {"rsqrt", decodeApproximation<reciprocalRoot>},
          {"sin", decodeApproximation<::sin>},
          {"cos", decodeApproximation<::cos>},
          {"tanh", decodeApproximation<::tanh>},
          {"ex2", decodeApproximation<::exp2>},
          {"lg2", decodeApproximation<::log2>},
          {"neg", decodeNeg},
          {"abs", decodeAbs},
          {"min", [](Decoder &d) { decodeExtremum(d, false); }},
          {"max", [](Decoder &d) { decodeExtremum(d, true); }},
          {"copysign", decodeCopysign},
          {"testp", decodeTestp}};
}

} // namespace tw::sim
