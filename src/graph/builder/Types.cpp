#include "graph/builder/Types.h"

#include "graph/builder/Emitter.h"

#include <limits>

namespace tw::graph {
namespace {

/// Bools rank below integers, and integers below floats.
int rankOf(ElementType type) {
  return isFloat(type) ? 2 : static_cast<int>(type != ElementType::Bool);
}

} // namespace

Result<ElementType> promoteTypes(ElementType a, ElementType b) {
  if (a == b)
    return a;
  if (rankOf(a) != rankOf(b))
    return rankOf(a) > rankOf(b) ? a : b;
  if (isFloat(a) && bytesOf(a) == bytesOf(b))
    return isFloat8(a) ? ElementType::F16 : ElementType::F32;
  if (isUnsigned(a) == isUnsigned(b))
    return bytesOf(a) > bytesOf(b) ? a : b;

  const auto [withSign, without] = isUnsigned(a) ? std::pair(b, a) : std::pair(a, b);
  for (const ElementType type : {ElementType::I16, ElementType::I32, ElementType::I64})
    if (bytesOf(type) >= bytesOf(withSign) && bytesOf(type) > bytesOf(without))
      return type;
  return fail(ErrorKind::Type, "no integer type holds both {} and {}", nameOf(a), nameOf(b))
      .note("convert one of them with astype");
}

ElementType promoteWithWeak(ElementType array, ElementType weak) {
  return rankOf(weak) > rankOf(array) ? weak : array;
}

Result<ElementType> commonType(std::span<const Value> operands) {
  ElementType ofArrays = ElementType::Bool;
  ElementType ofWeak = ElementType::Bool;
  for (const Value operand : operands) {
    ElementType &common = operand.isWeak() ? ofWeak : ofArrays;
    TW_TRY(common, promoteTypes(common, operand.type()));
  }
  return promoteWithWeak(ofArrays, ofWeak);
}

ElementType floatTypeFor(ElementType type) {
  if (isFloat(type))
    return type;
  if (bytesOf(type) <= 2)
    return bytesOf(type) == 1 ? ElementType::F16 : ElementType::F32;
  return ElementType::F64;
}

ElementType sumType(ElementType type) {
  if (isFloat(type))
    return type;
  return isUnsigned(type) ? ElementType::U64 : ElementType::I64;
}

ElementType meanType(ElementType type) { return isFloat(type) ? type : ElementType::F64; }

ElementType wideType(ElementType type) {
  return isFloat(type) && bytesOf(type) < 4 ? ElementType::F32 : type;
}

ElementType positionType(const SizeExpr &size) {
  return size.constant() && llvm::isInt<32>(*size.constant()) ? ElementType::I32 : ElementType::I64;
}

Value limitOf(Builder &builder, ElementType type, bool isHighest) {
  constexpr double kLargestE4M3 = 448;
  if (type == ElementType::F8E4M3)
    return builder.literalFloat(isHighest ? kLargestE4M3 : -kLargestE4M3);
  if (isFloat(type))
    return builder.literalFloat(std::numeric_limits<double>::infinity() * (isHighest ? 1 : -1));
  if (type == ElementType::Bool)
    return builder.literalBool(isHighest);
  const int bits = 8 * bytesOf(type);
  if (isUnsigned(type))
    return builder.literalUnsigned(isHighest ? llvm::maxUIntN(bits) : 0);
  return builder.literalInteger(isHighest ? llvm::maxIntN(bits) : llvm::minIntN(bits));
}

bool fitsIn(Value value, ElementType type) {
  const std::optional<llvm::APSInt> literal = integerLiteralOf(value);
  if (!literal || rankOf(type) != 1)
    return true;
  const unsigned bits = 8 * bytesOf(type);
  using llvm::APSInt;
  return APSInt::compareValues(*literal, APSInt::getMinValue(bits, isUnsigned(type))) >= 0 &&
         APSInt::compareValues(*literal, APSInt::getMaxValue(bits, isUnsigned(type))) <= 0;
}

} // namespace tw::graph
