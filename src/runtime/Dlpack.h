#pragma once

#include "support/ElementType.h"

#include <dlpack/dlpack.h>

namespace tw::runtime {

constexpr DLDataType toDlpack(ElementType type) {
  constexpr uint8_t kBoolCode = 6; // kDLBool, from DLPack 0.8 on
  constexpr std::array<uint8_t, 4> kCodeByClass{kBoolCode, kDLInt, kDLUInt, kDLFloat};
  const uint8_t code = type == ElementType::BF16
                           ? uint8_t{kDLBfloat}
                           : kCodeByClass[static_cast<size_t>(infoOf(type).typeClass)];
  return {code, static_cast<uint8_t>(bytesOf(type) * 8), 1};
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
