#pragma once

#include "support/ElementType.h"

#include <dlpack/dlpack.h>

namespace tw::runtime {

constexpr uint8_t dlpackCodeOf(ElementType type) {
  // Older headers lack these: kDLBool, kDLFloat8_e4m3fn and kDLFloat8_e5m2.
  constexpr uint8_t kBoolCode = 6;
  constexpr uint8_t kE4M3Code = 10;
  constexpr uint8_t kE5M2Code = 12;
  constexpr std::array<uint8_t, 4> kCodeByClass{kBoolCode, kDLInt, kDLUInt, kDLFloat};
  switch (type) {
  case ElementType::BF16:
    return kDLBfloat;
  case ElementType::F8E4M3:
    return kE4M3Code;
  case ElementType::F8E5M2:
    return kE5M2Code;
  default:
    return kCodeByClass[static_cast<size_t>(infoOf(type).typeClass)];
  }
}

constexpr DLDataType toDlpack(ElementType type) {
  return {dlpackCodeOf(type), static_cast<uint8_t>(bytesOf(type) * 8), 1};
}

constexpr std::optional<ElementType> fromDlpack(DLDataType dtype) {
  for (size_t index = kElementInfo.size(); index-- > 0;) {
    const DLDataType known = toDlpack(static_cast<ElementType>(index));
    if (known.code == dtype.code && known.bits == dtype.bits && known.lanes == dtype.lanes)
      return static_cast<ElementType>(index);
  }
  return std::nullopt;
}

} // namespace tw::runtime
