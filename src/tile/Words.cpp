#include "tile/Words.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// The integer type that a factor was widened from, with its sign.
IntegerType narrowTypeOf(Value factor) {
  return IntegerType::get(
      factor.getContext(), kernel::beforeWidening(factor).getType().getIntOrFloatBitWidth(),
      factor.getDefiningOp<arith::ExtUIOp>() ? IntegerType::Unsigned : IntegerType::Signed);
}

/// The low bits of a product do not depend on the signs of factors of at least as many bits.
bool keepsAtMost(Value sum, unsigned bits) {
  return llvm::all_of(sum.getUsers(), [&](Operation *user) {
    return isa<arith::TruncIOp>(user) &&
           user->getResult(0).getType().getIntOrFloatBitWidth() <= bits;
  });
}

std::optional<WordForm> integerForm(const kernel::Contraction &dot, const WordDots &offered) {
  const IntegerType lhs = narrowTypeOf(dot.lhsFactor);
  const IntegerType rhs = narrowTypeOf(dot.rhsFactor);
  auto type = [&](unsigned bits, IntegerType::SignednessSemantics sign) {
    return IntegerType::get(lhs.getContext(), bits, sign);
  };
  if (lhs.getWidth() == 8 && rhs.getWidth() == 8) {
    if (lhs == rhs ? offered.likeBytes : offered.mixedBytes)
      return WordForm{lhs, rhs};
    if (offered.mixedBytes && keepsAtMost(dot.reduce->getResult(0), 8))
      return WordForm{type(8, IntegerType::Unsigned), type(8, IntegerType::Signed)};
  }
  const IntegerType shorts = type(16, IntegerType::Signed);
  auto fits = [&](IntegerType factor) {
    return factor.getWidth() == 8 || factor == shorts ||
           (factor.getWidth() == 16 && keepsAtMost(dot.reduce->getResult(0), 16));
  };
  return offered.shorts && fits(lhs) && fits(rhs) ? std::optional(WordForm{shorts, shorts})
                                                  : std::nullopt;
}

} // namespace

std::optional<WordForm> wordFormOf(const kernel::Kernel &kernel, const WordDots &offered) {
  const std::optional<kernel::Contraction> &dot = kernel.contraction();
  if (!dot || dot->lhs == dot->rhs)
    return std::nullopt;
  const Type sum = dot->lhsFactor.getType();
  if (sum.isInteger(32))
    return integerForm(*dot, offered);
  const Type lhs = kernel::beforeWidening(dot->lhsFactor).getType();
  const Type rhs = kernel::beforeWidening(dot->rhsFactor).getType();
  if (offered.bfloats && sum.isF32() && lhs.isBF16() && rhs.isBF16())
    return WordForm{lhs, rhs};
  return std::nullopt;
}

Value wordsOf(IndexBuilder &builder, Formulas formulas, Value factor, int depth,
              const WordForm &form) {
  const Value narrow = kernel::beforeWidening(factor);
  if (const Array *packed = formulas.redirectionOf(narrow.getDefiningOp());
      packed != nullptr && packed->group > 1)
    return inWords(builder, formulas, *packed, depth)
        .load(*packed, formulas.dims(), builder.getI32IntegerAttr(0));

  Value tile = formulas.factor(narrow);
  auto type = cast<RankedTensorType>(tile.getType());
  if (const unsigned bits = form.lhs.getIntOrFloatBitWidth();
      type.getElementTypeBitWidth() < bits) {
    tile = formulas.apply(factor.getDefiningOp(), tile);
    tile.setType(type.clone(builder.getIntegerType(bits)));
  }
  const int64_t dim = formulas.dims().front() == depth ? 0 : 1;
  SmallVector<int64_t> shape(type.getShape());
  shape[dim] = ceilDiv(shape[dim], form.group());
  return GroupOp::create(builder, type.clone(shape, builder.getI32Type()), tile, dim);
}

Formulas inWords(IndexBuilder &builder, const Formulas &formulas, const Array &packed, int depth) {
  Ranges ranges = formulas.ranges();
  Range &range = ranges[depth];
  const Value origin = packed.origins[depth];
  const Value group = builder.valueOf(packed.group);
  // Knowing that a division is exact, LLVM folds it into the stride.
  const Value before = builder.createOrFold<arith::DivUIOp>(builder.sub(range.start, origin), group,
                                                            /*isExact=*/true);
  const Value upTo = builder.createOrFold<arith::DivUIOp>(
      builder.add(builder.sub(range.end, origin), builder.valueOf(packed.group - 1)), group);
  range.start = builder.add(origin, before);
  range.end = builder.add(origin, upTo);
  range.tileSize = ceilDiv(range.tileSize, packed.group);
  range.isMasked &= range.tileSize > 1;
  return formulas.at(ranges, formulas.dims());
}

} // namespace tw::tile
