#include "cli/HostArray.h"

#include "reference/Cell.h"
#include "support/SizeExpr.h"

#include <cstring>

namespace tw::cli {
namespace {

constexpr int64_t kMaxCount = int64_t{1} << 56;

template <typename T>
T load(const std::byte *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

} // namespace

Result<HostArray> HostArray::allocate(ElementType type, std::vector<int64_t> shape) {
  const Shape sizes(shape.begin(), shape.end());
  HostArray array;
  array.type = type;
  array.shape = std::move(shape);
  array.count = *elementCount(sizes).constant();
  for (const SizeExpr &stride : rowMajorStrides(sizes))
    array.strides.push_back(*stride.constant());
  if (array.count < 0 || array.count > kMaxCount ||
      !array.storage.reserve(array.count * bytesOf(type) + 1))
    return fail(ErrorKind::Input, "there is not enough memory for an array of {} with shape {}",
                nameOf(type), formatShape(sizes));
  return array;
}

double HostArray::valueAt(int64_t position) const {
  const std::byte *address = storage.data() + position * bytesOf(type);
  switch (type) {
  case ElementType::Bool:
  case ElementType::U8:
    return load<uint8_t>(address);
  case ElementType::U16:
    return load<uint16_t>(address);
  case ElementType::U32:
    return load<uint32_t>(address);
  case ElementType::U64:
    return static_cast<double>(load<uint64_t>(address));
  case ElementType::I8:
    return load<int8_t>(address);
  case ElementType::I16:
    return load<int16_t>(address);
  case ElementType::I32:
    return load<int32_t>(address);
  case ElementType::I64:
    return static_cast<double>(load<int64_t>(address));
  default:
    return reference::load(address, type).real.value;
  }
}

} // namespace tw::cli
