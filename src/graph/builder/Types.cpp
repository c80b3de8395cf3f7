#include "graph/builder/Types.h"

#include "graph/builder/Emitter.h"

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
    return ElementType::F32;
  if (isUnsigned(a) == isUnsigned(b))
    return bytesOf(a) > bytesOf(b) ? a : b;

  const auto [withSign, without] = isUnsigned(a) ? std::pair(b, a) : std::pair(a, b);
  for (const ElementType type : {ElementType::I16, ElementType::I32, ElementType::I64})
    if (bytesOf(type) >= bytesOf(withSign) && bytesOf(type) > bytesOf(without))
      return type;
  return fail(ErrorKind::Type, "no integer type holds both {} and {}", nameOf(a), nameOf(b))
      .note("convert one of them with astype");
}

Result<ElementType> commonType(std::span<const Value> operands) {
  ElementType ofArrays = ElementType::Bool;
  ElementType ofWeak = ElementType::Bool;
  for (const Value operand : operands) {
    ElementType &common = operand.isWeak() ? ofWeak : ofArrays;
    TW_TRY(common, promoteTypes(common, operand.type()));
  }
  return rankOf(ofWeak) > rankOf(ofArrays) ? ofWeak : ofArrays;
}

ElementType floatTypeFor(ElementType type) {
  if (isFloat(type))
    return type;
  if (bytesOf(type) <= 2)
    return bytesOf(type) == 1 ? ElementType::F16 : ElementType::F32;
  return ElementType::F64;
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
