// D = A B + C, for the 16 x 16 shapes of MFMA and WMMA.
//
// The places of the elements are those that AMD's Matrix Instruction Calculator prints with
// --detail-instruction. It lacks gfx950, whose deeper shapes follow CDNA's rule by the tables of
// AMD's Composable Kernel.
#include "Intrinsics.h"

#include <bit>
#include <cmath>
#include <regex>

namespace tw::amdgpu {
namespace {

constexpr int kSide = 16;
constexpr int kMostDepth = 64;

struct Element {
  int lane;
  int index; // in the lane's vector
};

/// The value of a small float. Only e4m3 lacks infinities.
double decodeFloat(unsigned bits, int exponentBits, int fractionBits) {
  const int fraction = bits % (1 << fractionBits);
  const int highest = (1 << exponentBits) - 1;
  const int exponent = bits >> fractionBits & highest;
  double size = std::ldexp(fraction + (exponent > 0 ? 1 << fractionBits : 0),
                           std::max(exponent, 1) - highest / 2 - fractionBits);
  if (exponent == highest && (exponentBits != 4 || fraction == 7))
    size = fraction == 0 ? INFINITY : NAN;
  return bits >> (exponentBits + fractionBits) != 0 ? -size : size;
}

enum class Factor : uint8_t { F64, F32, Xf32, F16, Bf16, Fp8, Bf8, I8, Iu8 };
constexpr std::array kFactorNames{"f64", "f32", "xf32", "f16", "bf16", "fp8", "bf8", "i8", "iu8"};

Factor factorNamed(const std::string &name) {
  return static_cast<Factor>(std::ranges::find(kFactorNames, name) - kFactorNames.begin());
}

struct Product {
  enum class Family : uint8_t { Cdna, Rdna3, Rdna4 } family;
  int depth;
  std::array<Factor, 2> factors;
  bool flushesHalves; // as gfx90a does with denormal f16 and bf16

  /// Of A[i][k], and of B[k][i].
  Element placeOfFactor(int i, int k) const {
    if (family == Family::Cdna)
      return {16 * (k / (depth / 4)) + i, k % (depth / 4)};
    if (family == Family::Rdna3) // and again in lane i + 16
      return {i, k};
    if (factors[0] == Factor::F16 || factors[0] == Factor::Bf16)
      return {16 * (k / 4 % 2) + i, 4 * (k / 8) + k % 4};
    return {16 * (k / 8) + i, k % 8};
  }

  Element placeOfSum(int i, int j) const {
    if (family == Family::Rdna3)
      return {16 * i % 32 + j, i / 2};
    if (family == Family::Rdna4)
      return {16 * (i / 8) + j, i % 8};
    return factors[0] == Factor::F64 ? Element{16 * (i % 4) + j, i / 4}
                                     : Element{16 * (i / 4) + j, i % 4};
  }

  /// With iu8, A and B each follow a flag that says whether it is signed.
  int slotOf(int operand) const {
    return factors[0] == Factor::Iu8 ? std::array{2, 4, 5}[operand] : operand + 1;
  }

  double half(uint16_t bits, int exponentBits) const {
    const bool isDenormal = (bits & 0x7fff) >> (15 - exponentBits) == 0;
    return flushesHalves && isDenormal ? 0 : decodeFloat(bits, exponentBits, 15 - exponentBits);
  }

  double factorIn(const Slots &lane, int operand, int index) const {
    const int slot = slotOf(operand);
    switch (factors[operand]) {
    case Factor::F64:
      return lane.get<double>(slot, index);
    case Factor::F32:
      return lane.get<float>(slot, index);
    case Factor::Xf32:
      return std::bit_cast<float>(lane.get<uint32_t>(slot, index) >> 13 << 13);
    case Factor::F16:
      return half(lane.get<uint16_t>(slot, index), 5);
    case Factor::Bf16:
      return half(lane.get<uint16_t>(slot, index), 8);
    case Factor::Fp8:
      return decodeFloat(lane.get<uint8_t>(slot, index), 4, 3);
    case Factor::Bf8:
      return decodeFloat(lane.get<uint8_t>(slot, index), 5, 2);
    case Factor::I8:
    case Factor::Iu8:
      break;
    }
    const bool isSigned = factors[operand] == Factor::I8 || (lane.get<uint8_t>(slot - 1) & 1) != 0;
    return isSigned ? lane.get<int8_t>(slot, index) : lane.get<uint8_t>(slot, index);
  }

  using Row = std::array<double, kMostDepth>;

  /// Floats are rounded after each term, which is the worst that the hardware might do.
  template <typename Sum>
  void accumulate(Slots &lane, int index, const Row &a, const Row &b) const {
    auto sum = lane.get<Sum>(slotOf(2), index);
    for (int k = 0; k < depth; ++k)
      if constexpr (std::is_integral_v<Sum>)
        sum += static_cast<int32_t>(a[k] * b[k]);
      else
        sum = static_cast<Sum>(a[k] * b[k] + sum);
    lane.setResult(sum, index);
  }

  Status operator()(std::span<Slots *const> wave) const {
    std::array<std::array<Row, kSide>, 2> matrices;
    for (const int operand : {0, 1})
      for (int i = 0; i < kSide; ++i)
        for (int k = 0; k < depth; ++k) {
          const auto [lane, index] = placeOfFactor(i, k);
          const double value = matrices[operand][i][k] = factorIn(*wave[lane], operand, index);
          if (family == Family::Rdna3 && !std::isnan(value) &&
              value != factorIn(*wave[lane + 16], operand, index))
            return fail(ErrorKind::Simulation, "the halves of a wave give WMMA different operands");
        }
    for (int i = 0; i < kSide; ++i)
      for (int j = 0; j < kSide; ++j) {
        const auto [lane, index] = placeOfSum(i, j);
        if (factors[0] == Factor::F64)
          accumulate<double>(*wave[lane], index, matrices[0][i], matrices[1][j]);
        else if (factors[0] >= Factor::I8)
          accumulate<uint32_t>(*wave[lane], index, matrices[0][i], matrices[1][j]);
        else
          accumulate<float>(*wave[lane], index, matrices[0][i], matrices[1][j]);
      }
    return {};
  }
};

} // namespace

std::optional<Operation> matrixOperationFor(std::string_view name, std::string_view chip) {
  static const std::regex kName(
      R"((?:mfma|wmma)\.[fi](?:32|64)\.16x16x(\d+)\.?(f64|x?f32|b?f16|fp8|bf8|iu?8)(?:\.(fp8|bf8))?(?:\..*)?)");
  std::cmatch parts;
  if (!std::regex_match(name.begin(), name.end(), parts, kName) ||
      (parts[3].matched && chip == "gfx942")) // whose 8-bit floats are of another kind
    return std::nullopt;
  using enum Product::Family;
  return Operation{.inWave = Product{.family = chip.starts_with("gfx9")    ? Cdna
                                               : chip.starts_with("gfx11") ? Rdna3
                                                                           : Rdna4,
                                     .depth = std::stoi(parts[1]),
                                     .factors = {factorNamed(parts[2]),
                                                 factorNamed(parts[parts[3].matched ? 3 : 2])},
                                     .flushesHalves = chip == "gfx90a"}};
}

} // namespace tw::amdgpu
