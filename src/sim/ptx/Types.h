// PTX's types and state spaces.
#pragma once

#include "sim/DeviceMemory.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tw::sim {

// clang-format off
enum class Type : uint8_t {
  Pred,
  B8, B16, B32, B64, B128,
  U4, U8, U16, U32, U64, U16x2,
  S4, S8, S16, S32, S64, S16x2,
  E4M3, E5M2, F16, BF16, TF32, F32, F64,
  E4M3x2, E5M2x2, F16x2, BF16x2, F32x2,
};

struct TypeInfo {
  std::string_view name;
  int bits;
  /// Of a packed type, the type of each half; otherwise the type itself.
  Type element;
};

inline constexpr std::array<TypeInfo, 30> kTypeInfo{{
    {"pred", 1, Type::Pred},
    {"b8", 8, Type::B8}, {"b16", 16, Type::B16}, {"b32", 32, Type::B32}, {"b64", 64, Type::B64},
    {"b128", 128, Type::B128},
    {"u4", 4, Type::U4}, {"u8", 8, Type::U8}, {"u16", 16, Type::U16}, {"u32", 32, Type::U32},
    {"u64", 64, Type::U64}, {"u16x2", 32, Type::U16},
    {"s4", 4, Type::S4}, {"s8", 8, Type::S8}, {"s16", 16, Type::S16}, {"s32", 32, Type::S32},
    {"s64", 64, Type::S64}, {"s16x2", 32, Type::S16},
    {"e4m3", 8, Type::E4M3}, {"e5m2", 8, Type::E5M2}, {"f16", 16, Type::F16},
    {"bf16", 16, Type::BF16}, {"tf32", 32, Type::TF32}, {"f32", 32, Type::F32},
    {"f64", 64, Type::F64},
    {"e4m3x2", 16, Type::E4M3}, {"e5m2x2", 16, Type::E5M2}, {"f16x2", 32, Type::F16},
    {"bf16x2", 32, Type::BF16}, {"f32x2", 64, Type::F32},
}};
// clang-format on

constexpr std::string_view nameOf(Type type) { return kTypeInfo[size_t(type)].name; }
constexpr int bitsOf(Type type) { return kTypeInfo[size_t(type)].bits; }
constexpr int bytesOf(Type type) { return (bitsOf(type) + 7) / 8; }
constexpr Type elementOf(Type type) { return kTypeInfo[size_t(type)].element; }
constexpr bool isPacked(Type type) { return elementOf(type) != type; }
constexpr bool isSigned(Type type) { return type >= Type::S4 && type <= Type::S16x2; }
constexpr bool isFloat(Type type) { return type >= Type::E4M3; }

/// The untyped type of that size.
constexpr Type bitsType(int bits) {
  return bits <= 8 ? Type::B8 : bits == 16 ? Type::B16 : bits == 32 ? Type::B32 : Type::B64;
}

constexpr std::optional<Type> parseType(std::string_view name) {
  for (size_t index = 0; index < kTypeInfo.size(); ++index)
    if (kTypeInfo[index].name == name)
      return Type(index);
  return std::nullopt;
}

enum class Space : uint8_t { Global, Shared, Local, Const, Param, Generic };

inline constexpr std::array<std::string_view, 6> kSpaceNames{"global", "shared", "local",
                                                             "const",  "param",  "generic"};
constexpr std::string_view nameOf(Space space) { return kSpaceNames[size_t(space)]; }

/// What turns an address in that space into a generic one. Global addresses are generic as they
/// are.
constexpr Address genericBase(Space space) { return Address(space) << kWindowBits; }

constexpr Space spaceOfGeneric(Address address) {
  return windowOf(address) < uint64_t(Space::Generic) ? Space(windowOf(address)) : Space::Global;
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace tw::sim
