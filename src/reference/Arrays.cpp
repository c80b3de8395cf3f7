// What the arrays of a checked call hold before it.
#include "reference/Arrays.h"

#include "reference/Cell.h"
#include "reference/Reference.h"
#include "runtime/Layout.h"
#include "support/ArrayWalk.h"

#include <cstring>
#include <random>

namespace tw::reference {
namespace {

/// In its low bytes.
uint64_t poisonFor(ElementType type) {
  switch (type) {
  case ElementType::F8E4M3:
  case ElementType::F8E5M2:
    return 0xFF;
  case ElementType::F16:
    return 0x7EA5;
  case ElementType::BF16:
    return 0x7FE5;
  case ElementType::F32:
    return 0x7FE5A5A5;
  case ElementType::F64:
    return 0x7FFDA5A5A5A5A5A5;
  default:
    return 0xA5A5A5A5A5A5A5A5;
  }
}

} // namespace

bool isPoison(const std::byte *element, ElementType type) {
  const uint64_t pattern = poisonFor(type);
  return *element == static_cast<std::byte>(pattern) &&
         std::memcmp(element, &pattern, bytesOf(type)) == 0;
}

std::optional<int64_t> middleOfLongestPoison(const ArrayView &array) {
  const auto firstByte = static_cast<std::byte>(poisonFor(array.type));
  int64_t flat = 0;
  int64_t run = 0;
  int64_t longest = 0;
  std::optional<int64_t> middle;
  forEachElement(array, [&](const std::byte *element) {
    run = *element == firstByte && isPoison(element, array.type) ? run + 1 : 0;
    if (run > longest) {
      longest = run;
      middle = flat - run / 2;
    }
    ++flat;
  });
  return middle;
}

void poison(const ArrayView &array) {
  uint64_t pattern = poisonFor(array.type);
  const std::vector<int64_t> repeating(array.shape.size(), 0);
  runtime::copyOnHost(array, {&pattern, array.type, array.shape, repeating});
}

void fillRandom(const ArrayView &array, uint64_t seed) {
  std::mt19937_64 engine(seed);
  const double belowOne = 1 - formatOf(array.type).roundoff;
  forEachElement(array, [&](std::byte *element) {
    const auto bits = static_cast<int64_t>(engine());
    if (isFloat(array.type))
      store(Real::exactly(std::min(static_cast<double>(bits) * 0x1p-63, belowOne)), element,
            array.type);
    else
      store(Integer::exactly(array.type == ElementType::Bool ? -(bits & 1) : bits & 1), element,
            array.type);
  });
}

} // namespace tw::reference
