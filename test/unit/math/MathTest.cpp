// Compiles each math function for this CPU, and compares it with the C library in a wider type.
//
// TILEWRIGHT_SWEEP_STRIDE=1 tries every f32, and 50 times more f64 and pairs. Each test prints the
// worst error that it saw, for docs/numerics.md.
#include "../TestGraphs.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace tw::test {
namespace {

using enum ElementType;
constexpr double kAllowedUlps = 4;
constexpr int64_t kBatch = (1 << 15) + 3; // so that the last elements take the edge's code

template <typename T>
constexpr ElementType kTypeOf = sizeof(T) == 4 ? F32 : F64;

uint64_t sweepStride() {
  const char *setting = std::getenv("TILEWRIGHT_SWEEP_STRIDE");
  return setting != nullptr ? std::stoull(setting) : 4099;
}
int randomBatches() { return static_cast<int>(4 + 200 / sweepStride()); }

struct Kernel {
  std::vector<Array> inputs;
  graph::Program program;
  Array output;
  std::unique_ptr<runtime::Executable> executable;

  Kernel(std::vector<Array> arrays, const Formula &formula, std::string_view device = "cpu")
      : inputs(std::move(arrays)), program(programFor(inputs, formula)), output(resultFor(program)),
        executable(loadOn(device, program)) {}
  void run() { must(executable->call(viewsOf(inputs), std::array{output.view()})); }
};

/// Infinite where the two differ in being NaN, or in their sign.
template <typename T, typename Wide>
double ulpsBetween(T actual, Wide exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(exact) != std::signbit(actual) || (exact == 0 && actual != 0))
    return INFINITY;
  if (std::isinf(actual) || std::isinf(exact))
    return actual == static_cast<T>(exact) ? 0 : INFINITY;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const T size = std::clamp<Wide>(std::abs(exact), Limits::min(), Limits::max());
  const T below = size > std::abs(exact) && size > Limits::min()
                      ? std::bit_cast<T>(std::bit_cast<Bits>(size) - 1)
                      : size;
  const T binade =
      std::bit_cast<T>(std::bit_cast<Bits>(below) & std::bit_cast<Bits>(Limits::infinity()));
  return static_cast<double>(std::abs(actual - exact) / binade / Limits::epsilon());
}

struct Worst {
  double ulps = 0;
  double x = 0;
  double y = 0;

  void see(double error, double first, double second = 0) {
    if (error > ulps)
      *this = {error, first, second};
  }
  void expectAtMost(double allowed) const {
    fmt::print("worst: {:.2f} ulp at {}, {}\n", ulps, x, y);
    EXPECT_LE(ulps, allowed);
  }
};

template <typename T>
std::vector<T> specialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T size : std::initializer_list<T>{
           0, Limits::denorm_min(), Limits::min(), 0.1, 0.5, 1 - Limits::epsilon() / 2, 1,
           1 + Limits::epsilon(), 2, 2.5, 3, std::numbers::pi, 1 / Limits::epsilon() + 1, 1e30,
           Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
    values.insert(values.end(), {size, -size});
  return values;
}

/// A mix of any bits at all, numbers near 1, and numbers of everyday sizes.
template <typename T>
T randomNumber(std::mt19937_64 &engine) {
  const uint64_t bits = engine();
  const double unit = static_cast<double>(static_cast<int64_t>(engine())) * 0x1p-63;
  switch (engine() % 8) {
  case 0:
  case 1:
    return std::bit_cast<std::array<T, 8 / sizeof(T)>>(bits)[0];
  case 2:
    return 1 + std::ldexp(unit, -static_cast<int>(bits % 50));
  case 3: // near a multiple of pi/2
    return std::round(std::ldexp(unit, static_cast<int>(bits % 50))) *
           (std::numbers::pi_v<long double> / 2);
  default:
    return std::ldexp(unit, static_cast<int>(bits % 14) - 2);
  }
}

struct Unary {
  const char *name;
  double (*inDouble)(double);
  long double (*inLongDouble)(long double);
  /// f(-x) is symmetry * f(x), unless it is 0.
  int symmetry = 0;
};

template <typename T>
T reciprocalRoot(T x) {
  return 1 / std::sqrt(x);
}

constexpr Unary kUnaries[]{
    {"exp", exp, expl},
    {"exp2", exp2, exp2l},
    {"expm1", expm1, expm1l},
    {"log", log, logl},
    {"log2", log2, log2l},
    {"log10", log10, log10l},
    {"log1p", log1p, log1pl},
    {"sinh", sinh, sinhl, -1},
    {"cosh", cosh, coshl, 1},
    {"tanh", tanh, tanhl, -1},
    {"asinh", asinh, asinhl, -1},
    {"acosh", acosh, acoshl},
    {"atanh", atanh, atanhl, -1},
    {"erf", erf, erfl, -1},
    {"erfc", erfc, erfcl},
    {"sin", sin, sinl, -1},
    {"cos", cos, cosl, 1},
    {"tan", tan, tanl, -1},
    {"asin", asin, asinl, -1},
    {"acos", acos, acosl},
    {"atan", atan, atanl, -1},
    {"cbrt", cbrt, cbrtl, -1},
    {"rsqrt", reciprocalRoot<double>, reciprocalRoot<long double>},
};

/// Whether the results at `i` and at its neighbours of the same sign are all equal, all NaN, or all
/// their inputs. Such a run is worst at its ends, and most floats are in one.
bool isInsideRun(std::span<const float> x, std::span<const float> y, size_t i) {
  if (i < 2 || i + 4 >= x.size())
    return false;
  const auto all = [&](auto holds) { return holds(i - 2) && holds(i) && holds(i + 2); };
  return all([&](size_t j) { return y[j] == y[i]; }) ||
         all([&](size_t j) { return y[j] == x[j]; }) ||
         all([&](size_t j) { return std::isnan(y[j]); });
}

class UnaryMath : public testing::TestWithParam<Unary> {};

TEST_P(UnaryMath, F32) {
  const Unary &unary = GetParam();
  Kernel kernel({Array(F32, {kBatch})}, function(unary.name));
  const std::span<float> x = kernel.inputs[0].as<float>();
  const std::span<float> y = kernel.output.as<float>();
  Worst worst;
  const auto runBatch = [&](bool skipsRuns) {
    for (size_t i = 0; i + 1 < x.size(); i += 2)
      x[i + 1] = -x[i];
    kernel.run();
    for (size_t i = 0; i + 1 < x.size(); i += 2) {
      if (skipsRuns && isInsideRun(x, y, i) && isInsideRun(x, y, i + 1))
        continue;
      const double exact = unary.inDouble(x[i]);
      const double mirrored =
          unary.symmetry != 0 ? unary.symmetry * exact : unary.inDouble(x[i + 1]);
      worst.see(ulpsBetween(y[i], exact), x[i]);
      worst.see(ulpsBetween(y[i + 1], mirrored), x[i + 1]);
    }
  };
  std::ranges::copy(specialValues<float>(), x.begin());
  runBatch(false);
  const uint64_t stride = sweepStride();
  for (uint64_t bits = 0; bits < uint64_t{1} << 31; runBatch(stride == 1))
    for (size_t i = 0; i + 1 < x.size(); i += 2, bits += stride)
      x[i] = std::bit_cast<float>(static_cast<uint32_t>(bits));
  worst.expectAtMost(kAllowedUlps);
}

TEST_P(UnaryMath, F64) {
  Kernel kernel({Array(F64, {kBatch})}, function(GetParam().name));
  const std::span<double> x = kernel.inputs[0].as<double>();
  std::mt19937_64 engine(1); // NOLINT(bugprone-random-generator-seed): tests must repeat
  Worst worst;
  for (int batch = randomBatches(); batch > 0; --batch) {
    std::ranges::generate(x, [&] { return randomNumber<double>(engine); });
    std::ranges::copy(specialValues<double>(), x.begin() + 1);
    x[0] = std::ldexp(6381956970095103.0, 797); // the double that is nearest a multiple of pi/2
    kernel.run();
    for (size_t i = 0; i < x.size(); ++i)
      worst.see(ulpsBetween(kernel.output.as<double>()[i], GetParam().inLongDouble(x[i])), x[i]);
  }
  worst.expectAtMost(kAllowedUlps);
}

INSTANTIATE_TEST_SUITE_P(All, UnaryMath, testing::ValuesIn(kUnaries),
                         [](const auto &info) { return info.param.name; });

template <typename T>
class SoftmaxExp : public testing::Test {};
using FloatTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(SoftmaxExp, FloatTypes);

// exp(x - max x) has a formula of its own where the two share a kernel, as those of short rows do.
// The greatest x of each row is 0 here, so the subtraction is exact.
TYPED_TEST(SoftmaxExp, KeepsItsAccuracyDownToZero) {
  using T = TypeParam;
  constexpr int64_t kRow = 4099;
  const auto shiftedExp = [](graph::Builder &builder, Values x) {
    const graph::Value greatest =
        must(builder.reduce("max", x[0], {.axes = std::vector<int64_t>{1}, .keepDims = true}));
    return builder.elementwise("exp", {must(builder.elementwise("subtract", {x[0], greatest}))});
  };
  Kernel kernel({Array(kTypeOf<T>, {8, kRow})}, shiftedExp);
  const std::span<T> x = kernel.inputs[0].as<T>();
  const std::span<T> y = kernel.output.as<T>();
  const uint64_t stride = sweepStride();
  Worst worst;
  for (uint64_t bits = 0; bits < std::bit_cast<uint32_t>(800.0F);) {
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = i % kRow == 0 ? 0 : -std::bit_cast<float>(static_cast<uint32_t>(bits += stride));
    kernel.run();
    for (size_t i = 0; i < x.size(); ++i)
      worst.see(sizeof(T) == 4 ? ulpsBetween(y[i], exp(double{x[i]}))
                               : ulpsBetween(y[i], expl(x[i])),
                x[i]);
  }
  worst.expectAtMost(kAllowedUlps);
  x[1] = -INFINITY;
  x[2] = std::numeric_limits<T>::lowest();
  kernel.run();
  EXPECT_EQ((std::array{y[0], y[1], y[2]}), (std::array<T, 3>{1, 0, 0}));
}

// GELU multiplies 1 + erf by x, so even an ulp left over would grow without limit.
TEST(Math, LimitsAreReachedExactly) {
  for (const char *device : {"cpu", "sim"})
    for (const char *name : {"erf", "tanh"}) {
      Kernel single({Array::of<float>(F32, {-INFINITY, -20, 20, 1e30})}, function(name), device);
      Kernel wide({Array::of<double>(F64, {-INFINITY, -20, 20, 1e300})}, function(name), device);
      single.run();
      wide.run();
      EXPECT_EQ(single.output.values<float>(), (std::vector<float>{-1, -1, 1, 1})) << name;
      EXPECT_EQ(wide.output.values<double>(), (std::vector<double>{-1, -1, 1, 1})) << name;
    }
}

/// Tries all pairs of special values, and random pairs that `adjust` may make more telling.
template <typename T, typename Exact, typename Adjust>
Worst sweepPairs(std::string_view name, Exact exact, Adjust adjust,
                 std::string_view device = "cpu") {
  Kernel kernel({Array(kTypeOf<T>, {kBatch}), Array(kTypeOf<T>, {kBatch})}, function(name), device);
  const std::span<T> x = kernel.inputs[0].as<T>();
  const std::span<T> y = kernel.inputs[1].as<T>();
  const std::vector<T> special = specialValues<T>();
  std::mt19937_64 engine(2); // NOLINT(bugprone-random-generator-seed): tests must repeat
  Worst worst;
  for (int batch = randomBatches(); batch > 0; --batch) {
    for (size_t i = 0; i < x.size(); ++i) {
      const bool isSpecial = i < special.size() * special.size();
      x[i] = isSpecial ? special[i / special.size()] : randomNumber<T>(engine);
      y[i] =
          isSpecial ? special[i % special.size()] : adjust(x[i], randomNumber<T>(engine), engine);
    }
    kernel.run();
    for (size_t i = 0; i < x.size(); ++i)
      if (!issignaling(x[i]) && !issignaling(y[i]))
        worst.see(ulpsBetween(kernel.output.as<T>()[i], exact(x[i], y[i])), x[i], y[i]);
  }
  return worst;
}

template <typename T>
class BinaryMath : public testing::Test {};
TYPED_TEST_SUITE(BinaryMath, FloatTypes);

TYPED_TEST(BinaryMath, Pow) {
  using T = TypeParam;
  const auto spreadOverAllResults = [](T x, T y, std::mt19937_64 &engine) -> T {
    const double reach = 1.1 * std::numeric_limits<T>::max_exponent;
    if (engine() % 2 == 0)
      y = std::uniform_real_distribution(-reach, reach)(engine) / std::log2(std::abs(x));
    return engine() % 4 == 0 ? std::round(y) : y;
  };
  // libdevice's pow, too, breaks if the compiler fuses a multiply that it needs rounded.
  for (const char *device : {"cpu", "sim"})
    sweepPairs<T>("pow", powl, spreadOverAllResults, device).expectAtMost(kAllowedUlps);
}

/// Often gives a second operand of about the size of the first.
template <typename T>
T nearFirst(T x, T y, std::mt19937_64 &engine) {
  return engine() % 2 == 0 ? x * std::uniform_real_distribution<T>(-3, 3)(engine) : y;
}

TYPED_TEST(BinaryMath, Atan2) {
  sweepPairs<TypeParam>("atan2", atan2l, nearFirst<TypeParam>).expectAtMost(kAllowedUlps);
}

TYPED_TEST(BinaryMath, Hypot) {
  sweepPairs<TypeParam>("hypot", hypotl, nearFirst<TypeParam>).expectAtMost(kAllowedUlps);
}

TYPED_TEST(BinaryMath, NextAfterIsExact) {
  using T = TypeParam;
  const auto exact = [](T x, T y) { return std::nextafter(x, y); };
  sweepPairs<T>("nextafter", exact, nearFirst<T>).expectAtMost(0);
}

TYPED_TEST(BinaryMath, RemainderIsExact) {
  using T = TypeParam;
  const auto pythonRemainder = [](T x, T y) {
    const T rest = std::fmod(x, y);
    return std::copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y);
  };
  sweepPairs<T>("remainder", pythonRemainder, [](T, T y, auto &) { return y; }).expectAtMost(0);
}

TEST(Math, WholePowersAndLogarithmsAreExact) {
  std::vector<double> bases;
  std::vector<double> exponents;
  std::vector<double> powers;
  for (int base = 2; base < 200; ++base)
    for (int64_t power = 1, exponent = 0; power < int64_t{1} << 53; power *= base) {
      bases.push_back(base);
      exponents.push_back(static_cast<double>(exponent++));
      powers.push_back(static_cast<double>(power));
    }
  Kernel pow({Array::of(F64, bases), Array::of(F64, exponents)}, function("pow"));
  pow.run();
  EXPECT_EQ(pow.output.values<double>(), powers);

  Kernel log10({Array::of<double>(F64, {1, 10, 1e3, 1e15, 1e22})}, function("log10"));
  log10.run();
  EXPECT_EQ(log10.output.values<double>(), (std::vector<double>{0, 1, 3, 15, 22}));
}

TEST(Math, IntegerPowersWrap) {
  Kernel kernel({Array::of<int32_t>(I32, {3, -2, 0, 7, 2, -1, -1, 1, 0, 3}),
                 Array::of<int32_t>(I32, {4, 5, 0, 1, -1, -3, -4, -9, -1, 21})},
                function("pow"));
  kernel.run();
  EXPECT_EQ(kernel.output.values<int32_t>(),
            (std::vector<int32_t>{81, -32, 1, 7, 0, -1, 1, 1, 0, 1870418611}));
}

Formula castTo(ElementType type) {
  return [type](graph::Builder &builder, Values x) { return builder.astype(x[0], type); };
}

// Each pair of neighbours has a tie between them, and a double just off it would round to the tie
// if it went through f32.
TEST(Math, NarrowCastsRoundOnce) {
  for (const auto [narrow, infinity] : {std::pair(F16, 0x7C00), std::pair(BF16, 0x7F80)}) {
    Kernel widen({Array(narrow, {infinity + 1})}, castTo(F64));
    std::ranges::generate(widen.inputs[0].as<uint16_t>(), [next = 0]() mutable { return next++; });
    widen.run();
    std::vector<double> numbers = widen.output.values<double>();
    ASSERT_EQ(numbers[narrow == F16 ? 0x3E00 : 0x3FC0], 1.5);
    ASSERT_EQ(numbers.back(), INFINITY);
    numbers.back() = 2 * numbers[infinity - 1] - numbers[infinity - 2];

    std::vector<double> inputs{INFINITY, -1e300, -1e-300};
    std::vector<uint16_t> expected{static_cast<uint16_t>(infinity),
                                   static_cast<uint16_t>(0x8000 | infinity), 0x8000};
    for (int below = 0; below < infinity; ++below) {
      const double tie = (numbers[below] + numbers[below + 1]) / 2;
      inputs.insert(inputs.end(), {std::nextafter(tie, 0), tie, -std::nextafter(tie, INFINITY)});
      for (const int bits : {below, below + below % 2, 0x8000 | (below + 1)})
        expected.push_back(bits);
    }
    inputs.push_back(std::bit_cast<double>(~uint64_t{0})); // a NaN that rounding would carry out of
    Kernel round({Array::of(F64, inputs)}, castTo(narrow));
    round.run();
    std::vector<uint16_t> actual = round.output.values<uint16_t>();
    EXPECT_GT(actual.back() & 0x7FFF, infinity);
    actual.pop_back();
    EXPECT_TRUE(actual == expected) << nameOf(narrow);
  }
}

// Linking a module fails on any undefined symbol.
TEST(Math, NoChipNeedsALibrary) {
  const auto everyFunction = [](graph::Builder &builder, Values x) -> Result<graph::Value> {
    graph::Value y = x[0];
    for (const auto &[name, arity] : graph::elementwiseFunctions()) {
      if (name.starts_with("bitwise"))
        continue;
      const std::array operands{y, x[0], x[0]};
      y = must(builder.elementwise(name, std::span(operands).first(arity)));
      // Adding x keeps LLVM from learning so much about y that it drops the next function.
      y = must(builder.elementwise("add", {y, x[0]}));
    }
    for (const ElementType type : {F64, BF16, F16, I64, BF16, F64, F16, U64, F32})
      y = must(builder.astype(y, type));
    return y;
  };
  for (const ElementType type : {F32, F64}) {
    const graph::Program program = programFor({Array(type, {4})}, everyFunction);
    for (const char *target : {"cpu:x86-64-v3", "cpu:x86-64-v4", "cpu:neoverse-v2"})
      EXPECT_FALSE(compileFor(must(runtime::resolveTarget(target)), program).functions().empty());
  }
}

} // namespace
} // namespace tw::test
