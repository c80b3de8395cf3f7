#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tw {

/// The numbers are stored in modules: add new types at the end.
enum class ElementType : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  F8E4M3, // has no infinities: what overflows is NaN
  F8E5M2
};

enum class TypeClass : uint8_t { Bool, Signed, Unsigned, Float };

struct ElementInfo {
  std::string_view name;
  TypeClass typeClass;
  int bytes;
  int significandBits = 0; // of a float, with the hidden bit
};

inline constexpr std::array<ElementInfo, 15> kElementInfo{{
    {"bool", TypeClass::Bool, 1},
    {"i8", TypeClass::Signed, 1},
    {"i16", TypeClass::Signed, 2},
    {"i32", TypeClass::Signed, 4},
    {"i64", TypeClass::Signed, 8},
    {"u8", TypeClass::Unsigned, 1},
    {"u16", TypeClass::Unsigned, 2},
    {"u32", TypeClass::Unsigned, 4},
    {"u64", TypeClass::Unsigned, 8},
    {"f16", TypeClass::Float, 2, 11},
    {"bf16", TypeClass::Float, 2, 8},
    {"f32", TypeClass::Float, 4, 24},
    {"f64", TypeClass::Float, 8, 53},
    {"f8E4M3FN", TypeClass::Float, 1, 4},
    {"f8E5M2", TypeClass::Float, 1, 3},
}};

constexpr const ElementInfo &infoOf(ElementType type) {
  return kElementInfo[static_cast<size_t>(type)];
}
constexpr std::string_view nameOf(ElementType type) { return infoOf(type).name; }
constexpr int bytesOf(ElementType type) { return infoOf(type).bytes; }
constexpr bool isFloat(ElementType type) { return infoOf(type).typeClass == TypeClass::Float; }
constexpr bool isFloat8(ElementType type) { return isFloat(type) && bytesOf(type) == 1; }
constexpr bool isUnsigned(ElementType type) {
  return infoOf(type).typeClass == TypeClass::Unsigned;
}

constexpr std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t index = 0; index < kElementInfo.size(); ++index)
    if (kElementInfo[index].name == name)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

} // namespace tw
