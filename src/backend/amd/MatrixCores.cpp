#include "backend/amd/MatrixCores.h"

#include "backend/simt/PlainVendor.h"
#include "backend/simt/Thread.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::amd {
namespace {

using enum AmdChip::Architecture;

constexpr int64_t kSide = 16;

constexpr unsigned setOf(auto... architectures) {
  return (... | (1U << static_cast<unsigned>(architectures)));
}
constexpr unsigned kCdna = setOf(Cdna2, Cdna3, Cdna4);
constexpr unsigned kRdna = setOf(Rdna3, Rdna4);

struct Intrinsic {
  StringLiteral name; // after "llvm.amdgcn.". AMD's names of 8-bit floats may have to follow
  unsigned architectures;
  StringLiteral factors;
  int64_t bytes; // of a factor
  int64_t depth;
  /// The operands are vectors of this type, or one such scalar.
  enum Carrier : uint8_t { F16, BF16, F32, F64, I16, I32, I64 } carrier;
};

// The deepest first. gfx942's 8-bit floats are not the standard ones, so they are of no use here.
constexpr auto kIntrinsics = std::to_array<Intrinsic>({
    {"mfma.f32.16x16x32.f16", setOf(Cdna4), "f16", 2, 32, Intrinsic::F16},
    {"mfma.f32.16x16x16f16", kCdna, "f16", 2, 16, Intrinsic::F16},
    {"mfma.f32.16x16x32.bf16", setOf(Cdna4), "bf16", 2, 32, Intrinsic::BF16},
    {"mfma.f32.16x16x16bf16.1k", kCdna, "bf16", 2, 16, Intrinsic::I16},
    {"mfma.f32.16x16x8.xf32", setOf(Cdna3), "tf32", 4, 8, Intrinsic::F32},
    {"mfma.f32.16x16x4f32", kCdna, "f32", 4, 4, Intrinsic::F32},
    {"mfma.f64.16x16x4f64", kCdna, "f64", 8, 4, Intrinsic::F64},
    {"mfma.i32.16x16x64.i8", setOf(Cdna4), "i8", 1, 64, Intrinsic::I32},
    {"mfma.i32.16x16x32.i8", setOf(Cdna3, Cdna4), "i8", 1, 32, Intrinsic::I64},
    {"mfma.i32.16x16x16i8", setOf(Cdna2), "i8", 1, 16, Intrinsic::I32},
    {"mfma.f32.16x16x32", setOf(Cdna4), "f8", 1, 32, Intrinsic::I64},
    {"wmma.f32.16x16x16.f16", kRdna, "f16", 2, 16, Intrinsic::F16},
    {"wmma.f32.16x16x16.bf16", kRdna, "bf16", 2, 16, Intrinsic::I16},
    {"wmma.i32.16x16x16.iu8", kRdna, "i8", 1, 16, Intrinsic::I32},
    {"wmma.f32.16x16x16", setOf(Rdna4), "f8", 1, 16, Intrinsic::I32},
});

bool isOn(const Intrinsic &intrinsic, const AmdChip &chip) {
  return (intrinsic.architectures & setOf(chip.architecture)) != 0;
}

/// How many groups of 16 lanes share the depth. On RDNA 3 both have all of it.
int64_t depthGroupsOf(const AmdChip &chip) {
  return chip.architecture == Rdna3 ? 1 : chip.limits.lanesPerSubgroup / kSide;
}

/// Which intrinsics multiply these types. Empty if none can.
StringRef factorsFor(const MatrixTypes &types, const AmdChip &chip) {
  auto has = [&](StringRef factors) {
    return llvm::any_of(
        kIntrinsics, [&](const Intrinsic &it) { return isOn(it, chip) && it.factors == factors; });
  };
  const Type type = types.lhs;
  if (type.isFloat(8) && types.rhs.isFloat(8) && types.sums.isF32())
    return has("f8") ? "f8" : "bf16";
  if (type != types.rhs)
    return "";
  if (type.isInteger(8))
    return types.sums.getIntOrFloatBitWidth() <= 32 ? "i8" : "";
  if (type.isF64() || !types.sums.isF32())
    return type.isF64() ? "f64" : "";
  if (type.isF32())
    return types.allowsTf32 && has("tf32") ? "tf32" : "f32";
  return type.isF16() ? "f16" : type.isBF16() ? "bf16" : "";
}

/// What `multiply` has to know of an operand beyond the intrinsic.
StringRef variantOf(Type type, bool isUnsigned) {
  if (type.isFloat(8))
    return isa<Float8E5M2Type>(type) ? "bf8" : "fp8";
  return isUnsigned ? "u8" : "plain";
}

/// Its name is the intrinsic's and the variants of the two operands, with spaces between.
MatrixInstruction describe(const Intrinsic &intrinsic, const AmdChip &chip,
                           const MatrixTypes &types, int64_t depth) {
  const int64_t sumsPerLane = kSide * kSide / chip.limits.lanesPerSubgroup;
  const Digits ownColumns = digitsBetween(kColumn, 1, sumsPerLane);
  const Digits sharedColumns = digitsBetween(kColumn, sumsPerLane, kSide);
  const Digits rows = digitsBetween(kRow, 1, kSide);
  // These give neighbouring rows to the groups of lanes in turn. Renumbering them undoes that.
  const bool dealsRows = chip.architecture == Rdna3 || intrinsic.carrier == Intrinsic::F64;
  const Digits columns = dealsRows ? sharedColumns + ownColumns : ownColumns + sharedColumns;

  const int64_t groups = depthGroupsOf(chip);
  const int64_t run = std::min(depth / groups, types.isLhsInRegisters ? sumsPerLane : depth);
  const Digits ownDepth =
      digitsBetween(kDepth, 1, run) + digitsBetween(kDepth, run * groups, depth);
  const Digits sharedDepth =
      groups == 1 ? Digits{Digit{}} : digitsBetween(kDepth, run, run * groups);
  return {.name = fmt::format("{} {} {}", intrinsic.name.str(),
                              variantOf(types.lhs, types.isUnsigned[0]).str(),
                              variantOf(types.rhs, types.isUnsigned[1]).str()),
          .shape = {kSide, kSide, depth},
          .lhs = {ownDepth, rows + sharedDepth},
          .rhs = {ownDepth, columns + sharedDepth},
          .accumulator = {ownColumns, rows + sharedColumns},
          .takesTf32 = intrinsic.factors == "tf32"};
}

struct Operand {
  Words words;
  StringRef variant;
};

class Multiplier {
public:
  Multiplier(CodeBuilder &builder, const AmdChip &chip, StringRef name)
      : builder(builder), intrinsic(*std::ranges::find(kIntrinsics, name, &Intrinsic::name)),
        laneBytes(intrinsic.depth / depthGroupsOf(chip) * intrinsic.bytes) {}

  /// `sums` is a vector.
  Value multiply(const Operand &lhs, const Operand &rhs, Value sums) const {
    if (intrinsic.factors == "bf16" && lhs.variant != "plain")
      return issueAll({widenToBf16(lhs)}, {widenToBf16(rhs)}, sums);
    if (isWmma())
      return issueAll(lhs, rhs, sums);
    // MFMA takes only signed bytes. As a signed byte, the top bit counts -128 in place of 128.
    auto splitAround = [&](const Operand &bytes, auto multiplyPart) -> Value {
      const Value zero = LLVM::ZeroOp::create(builder, sums.getType());
      const Value low = multiplyPart(masked(bytes, 0x7f7f7f7f), sums);
      return LLVM::SubOp::create(builder, low, multiplyPart(masked(bytes, ~0x7f7f7f7f), zero));
    };
    if (lhs.variant == "u8")
      return splitAround(lhs,
                         [&](const Operand &part, Value to) { return multiply(part, rhs, to); });
    if (rhs.variant == "u8")
      return splitAround(rhs,
                         [&](const Operand &part, Value to) { return multiply(lhs, part, to); });
    return issueAll(lhs, rhs, sums);
  }

private:
  bool isWmma() const { return intrinsic.name.starts_with("wmma"); }
  Value constant(int64_t value, int bits = 32) const {
    return arith::ConstantIntOp::create(builder, value, bits);
  }

  Operand masked(const Operand &operand, int32_t bits) const {
    return {llvm::map_to_vector(operand.words, [&](Value word) -> Value {
      return arith::AndIOp::create(builder, word, constant(bits));
    })};
  }

  /// Of the two e4m3 in the upper bytes of `pair`'s halves, the f16 that are 256 times smaller.
  Value toSmallF16(Value pair) const {
    auto both = [&](int32_t half) { return constant(static_cast<int32_t>(half * 0x10001U)); };
    auto only = [&](Value bits, int32_t mask) -> Value {
      return arith::AndIOp::create(builder, bits, both(mask));
    };
    const Value size = arith::ShRUIOp::create(builder, only(pair, 0x7f00), constant(1));
    // Only NaN's bits, which are all set, carry into the top of the exponent.
    const Value nan = only(arith::AddIOp::create(builder, size, both(0x80)), 0x4000);
    return arith::OrIOp::create(builder, arith::OrIOp::create(builder, size, nan),
                                only(pair, 0x8000));
  }

  /// An e5m2 is the upper half of an f16. Every 8-bit float is a normal bf16, which no chip
  /// flushes.
  Words widenToBf16(const Operand &operand) const {
    const bool isE4m3 = operand.variant == "fp8";
    const auto floats = VectorType::get(2, builder.getF32Type());
    const Value scale =
        LLVM::ConstantOp::create(builder, floats, SplatElementsAttr::get(floats, 256.0F));
    auto as = [&](Value bits, int64_t count, Type type) -> Value {
      return LLVM::BitcastOp::create(builder, VectorType::get(count, type), bits);
    };
    Words pairs;
    for (const Value word : operand.words)
      for (const int shift : {8, 0}) {
        const Value pair = arith::AndIOp::create(
            builder, arith::ShLIOp::create(builder, word, constant(shift)), constant(~0x00ff00ff));
        Value wide = LLVM::FPExtOp::create(
            builder, floats, as(isE4m3 ? toSmallF16(pair) : pair, 2, builder.getF16Type()));
        if (isE4m3)
          wide = LLVM::FMulOp::create(builder, wide, scale);
        const Value halves = as(wide, 4, builder.getI16Type());
        const Value upper =
            LLVM::ShuffleVectorOp::create(builder, halves, halves, ArrayRef<int32_t>{1, 3});
        pairs.push_back(LLVM::BitcastOp::create(builder, word.getType(), upper));
      }
    return pairs;
  }

  Type operandType() const {
    const std::array<Type, 7> carriers{
        builder.getF16Type(), builder.getBF16Type(), builder.getF32Type(), builder.getF64Type(),
        builder.getI16Type(), builder.getI32Type(),  builder.getI64Type()};
    const Type carrier = carriers[intrinsic.carrier];
    const int64_t count = laneBytes / simt::bytesOf(carrier);
    return count == 1 ? carrier : VectorType::get(count, carrier);
  }

  Value issueAll(const Operand &lhs, const Operand &rhs, Value sums) const {
    std::string name = "llvm.amdgcn." + intrinsic.name.str();
    if (intrinsic.factors == "f8")
      name += ("." + rhs.variant + "." + lhs.variant).str();
    const size_t count = laneBytes / simt::bytesOf(lhs.words.front().getType());
    for (size_t first = 0; first < lhs.words.size(); first += count) {
      auto partOf = [&](const Operand &operand) {
        return builder.createOrFold<LLVM::BitcastOp>(
            operandType(), joinPieces(builder, ArrayRef(operand.words).slice(first, count)));
      };
      SmallVector<Value> operands{partOf(rhs), partOf(lhs), sums};
      if (!isWmma()) { // no broadcasts between blocks or lanes
        operands.append(3, constant(0));
      } else if (intrinsic.factors == "i8") { // Each operand follows its sign. The sums wrap.
        operands = {constant(rhs.variant == "u8" ? 0 : -1, 1),
                    operands[0],
                    constant(lhs.variant == "u8" ? 0 : -1, 1),
                    operands[1],
                    sums,
                    constant(0, 1)};
      }
      sums = callIntrinsic(builder, sums.getType(), name, operands);
    }
    return sums;
  }

  CodeBuilder &builder;
  const Intrinsic &intrinsic;
  int64_t laneBytes; // of one operand
};

} // namespace

std::vector<MatrixInstruction> matrixInstructions(const AmdChip &chip, const MatrixTypes &types) {
  const StringRef factors = factorsFor(types, chip);
  std::vector<MatrixInstruction> found;
  for (const Intrinsic &intrinsic : kIntrinsics) {
    if (!isOn(intrinsic, chip) || intrinsic.factors != factors)
      continue;
    const int64_t widest = kWidestAccess / intrinsic.bytes * depthGroupsOf(chip);
    for (int64_t depth = std::max(widest, intrinsic.depth); depth >= intrinsic.depth; depth /= 2)
      found.push_back(describe(intrinsic, chip, types, depth));
  }
  return found;
}

Pieces multiply(CodeBuilder &builder, const AmdChip &chip, const MatrixInstruction &instruction,
                const Words &lhs, const Words &rhs, const Pieces &accumulator) {
  const auto [name, variants] = StringRef(instruction.name).split(' ');
  const auto [lhsVariant, rhsVariant] = variants.split(' ');
  return splitIntoPieces(builder, Multiplier(builder, chip, name)
                                      .multiply({lhs, lhsVariant}, {rhs, rhsVariant},
                                                joinPieces(builder, accumulator)));
}

} // namespace tw::amd
