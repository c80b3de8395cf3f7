#include "backend/cpu/WordInstructions.h"

#include "backend/cpu/Shuffles.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tw::cpu {
namespace {

constexpr int64_t kFewestLanes = 4;

bool has(const CpuChip &chip, StringRef feature) {
  return llvm::is_contained(llvm::split(chip.features, ','), feature);
}

bool hasVnni(const CpuChip &chip) { return has(chip, "+avx512vnni") || has(chip, "+avxvnni"); }

Value elementsOf(ImplicitLocOpBuilder &builder, const WordVector &vector) {
  const unsigned bits = vector.element.getIntOrFloatBitWidth();
  const Type element = vector.element.isBF16() ? vector.element : builder.getIntegerType(bits);
  return LLVM::BitcastOp::create(
      builder, VectorType::get(widthOf(vector.words) * 32 / bits, element), vector.words);
}

/// For vectors of a register's width. Of mixed bytes, `a` has the unsigned ones.
Value emitInstruction(ImplicitLocOpBuilder &builder, const CpuChip &chip, const WordVector &a,
                      const WordVector &b, Value sums) {
  const SmallVector<Value, 3> operands{sums, elementsOf(builder, a), elementsOf(builder, b)};
  auto call = [&](const std::string &name, ValueRange arguments) -> Value {
    return LLVM::CallIntrinsicOp::create(builder, builder.getLoc(), sums.getType(),
                                         builder.getStringAttr(name), arguments)
        .getResults();
  };
  const int64_t bits = 32 * widthOf(sums);
  if (has(chip, "+dotprod")) {
    const char *signs = a.element != b.element ? "us" : a.element.isSignedInteger() ? "s" : "u";
    return call(fmt::format("llvm.aarch64.neon.{}dot", signs), operands);
  }
  if (a.element.isBF16())
    return call(fmt::format("llvm.x86.avx512bf16.dpbf16ps.{}", bits), operands);
  if (hasVnni(chip))
    return call(
        fmt::format("llvm.x86.avx512.vpdp{}.{}", a.element.isInteger(8) ? "busd" : "wssd", bits),
        operands);
  const char *name = bits == 128   ? "llvm.x86.sse2.pmadd.wd"
                     : bits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                   : "llvm.x86.avx512.pmaddw.d.512";
  return arith::AddIOp::create(builder, sums, call(name, ArrayRef(operands).drop_front()));
}

} // namespace

tile::WordDots wordDotsOf(const CpuChip &chip, bool mayFlush) {
  return {.mixedBytes = hasVnni(chip) || has(chip, "+i8mm"),
          .likeBytes = has(chip, "+dotprod"),
          .shorts = has(chip, "+avx2"),
          .bfloats = mayFlush && has(chip, "+avx512bf16")};
}

Value multiplyWords(ImplicitLocOpBuilder &builder, const CpuChip &chip, WordVector a, WordVector b,
                    Value sums) {
  if (b.element.isUnsignedInteger())
    std::swap(a, b);
  const int64_t width = widthOf(sums);
  if (width >= kFewestLanes)
    return emitInstruction(builder, chip, a, b, sums);
  for (Value *vector : {&a.words, &b.words, &sums})
    *vector = shuffle(builder, *vector, *vector, kFewestLanes,
                      [&](int64_t lane) { return lane % width; });
  sums = emitInstruction(builder, chip, a, b, sums);
  return lanesFrom(builder, sums, sums, 0, width);
}

} // namespace tw::cpu
