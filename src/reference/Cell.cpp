#include "reference/Cell.h"

#include "llvm/ADT/APFloat.h"

#include <cstring>

namespace tw::reference {
namespace {

template <typename T>
T read(const std::byte *element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename T>
void write(T value, std::byte *element) {
  std::memcpy(element, &value, sizeof(T));
}

const llvm::fltSemantics &semanticsOfFloat8(ElementType type) {
  return type == ElementType::F8E4M3 ? llvm::APFloat::Float8E4M3FN() : llvm::APFloat::Float8E5M2();
}

double fromFloat8(uint8_t bits, ElementType type) {
  return llvm::APFloat(semanticsOfFloat8(type), llvm::APInt(8, bits)).convertToDouble();
}

uint8_t toFloat8(double value, ElementType type) {
  llvm::APFloat number(value);
  bool isInexact = false;
  number.convert(semanticsOfFloat8(type), llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return number.bitcastToAPInt().getZExtValue();
}

} // namespace

Cell load(const std::byte *element, ElementType type) {
  using enum ElementType;
  switch (type) {
  case Bool:
    return Integer::exactly(read<uint8_t>(element) != 0 ? -1 : 0);
  case I8:
  case U8:
    return Integer::exactly(read<int8_t>(element));
  case I16:
  case U16:
    return Integer::exactly(read<int16_t>(element));
  case I32:
  case U32:
    return Integer::exactly(read<int32_t>(element));
  case I64:
  case U64:
    return Integer::exactly(read<int64_t>(element));
  case F8E4M3:
  case F8E5M2:
    return Real::exactly(fromFloat8(read<uint8_t>(element), type));
  case F16:
    return Real::exactly(static_cast<float>(read<_Float16>(element)));
  case BF16:
    return Real::exactly(std::bit_cast<float>(uint32_t{read<uint16_t>(element)} << 16));
  case F32:
    return Real::exactly(read<float>(element));
  default:
    return Real::exactly(read<double>(element));
  }
}

void store(const Cell &cell, std::byte *element, ElementType type) {
  if (!isFloat(type)) {
    static_assert(std::endian::native == std::endian::little);
    const int64_t value = type == ElementType::Bool ? -cell.integer.value : cell.integer.value;
    std::memcpy(element, &value, bytesOf(type));
    return;
  }
  // The processor rounds to the wide types by itself.
  const double value = bytesOf(type) < 4 ? formatOf(type).round(cell.real.value) : cell.real.value;
  const auto single = static_cast<float>(value);
  if (type == ElementType::F64)
    write(value, element);
  else if (type == ElementType::F32)
    write(single, element);
  else if (isFloat8(type))
    write(toFloat8(value, type), element);
  else if (type == ElementType::F16)
    write(static_cast<_Float16>(single), element);
  else
    write(static_cast<uint16_t>(std::bit_cast<uint32_t>(single) >> 16), element);
}

} // namespace tw::reference
