#include "sim/TensorMap.h"

#include <cstring>

namespace tw::sim {

Result<TensorMap::Bytes> TensorMap::encode() const {
  constexpr uint64_t kAlignment = 16;
  constexpr uint32_t kLongestBox = 256;
  const auto refuse = [](const std::string &why) {
    return fail(ErrorKind::Simulation, "invalid tensor map: {}", why);
  };
  if (rank < 1 || rank > kMaxTensorRank)
    return refuse(fmt::format("its rank is {}, not from 1 to {}", rank, kMaxTensorRank));
  if (address % kAlignment != 0)
    return refuse(fmt::format("its address {:#x} is not a multiple of {}", address, kAlignment));
  for (uint32_t dim = 0; dim < rank; ++dim) {
    if (sizes[dim] < 1 || sizes[dim] > uint64_t{1} << 32)
      return refuse(fmt::format("the size {} is not from 1 to 2^32", sizes[dim]));
    if (dim > 0 && (strides[dim] % kAlignment != 0 || strides[dim] >= uint64_t{1} << 40))
      return refuse(fmt::format("the stride of {} bytes is not a multiple of {} below 2^40",
                                int64_t(strides[dim]), kAlignment));
    if (box[dim] < 1 || box[dim] > kLongestBox)
      return refuse(
          fmt::format("a side of its box is {}, not from 1 to {}", box[dim], kLongestBox));
  }
  const uint64_t rowBytes = box[0] * strides[0];
  if (rowBytes % kAlignment != 0)
    return refuse(fmt::format("a row of its box has {} bytes, not a multiple of 16", rowBytes));
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128)
    return refuse(fmt::format("its swizzle is {}, not 0, 32, 64 or 128", swizzle));
  if (swizzle != 0 && rowBytes != swizzle)
    return refuse(
        fmt::format("a row of its box has {} bytes, but its swizzle spans {}", rowBytes, swizzle));

  Bytes bytes{};
  static_assert(sizeof(TensorMap) <= sizeof(Bytes));
  std::memcpy(bytes.data(), this, sizeof(TensorMap));
  return bytes;
}

std::optional<TensorMap> TensorMap::decode(const Bytes &bytes) {
  TensorMap map;
  std::memcpy(&map, bytes.data(), sizeof(TensorMap));
  return map.mark == kMark && map.encode() ? std::optional(map) : std::nullopt;
}

} // namespace tw::sim
