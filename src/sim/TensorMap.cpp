#include "sim/TensorMap.h"

#include <bit>
#include <cstring>

namespace tw::sim {

Result<TensorMap> TensorMap::of(std::span<const int64_t> shape, std::span<const int64_t> strides,
                                int64_t elementBytes, std::span<const int64_t> box,
                                uint32_t swizzle) {
  const size_t rank = shape.size();
  if (rank < 1 || rank > kMaxTensorRank || box.size() != rank || strides.back() != 1)
    return fail(ErrorKind::Input,
                "a tensor map needs 1 to {} dimensions, the last of them contiguous, and a side of "
                "its box for each",
                kMaxTensorRank);
  TensorMap map{.rank = uint32_t(rank), .swizzle = swizzle};
  for (size_t dim = 0; dim < rank; ++dim) {
    map.sizes[dim] = shape[rank - 1 - dim];
    map.strides[dim] = strides[rank - 1 - dim] * elementBytes;
    map.box[dim] = box[rank - 1 - dim];
  }
  return map;
}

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
  if (strides[0] > sizeof(double) || !std::has_single_bit(strides[0]))
    return refuse(fmt::format("its elements have {} bytes", strides[0]));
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

Result<TensorMap> TensorMap::decode(const Bytes &bytes) {
  TensorMap map;
  std::memcpy(&map, bytes.data(), sizeof(TensorMap));
  if (map.mark != kMark)
    return fail(ErrorKind::Simulation, "there is no tensor map");
  TW_CHECK(map.encode());
  for (uint32_t dim = map.rank; dim < kMaxTensorRank; ++dim)
    map.sizes[dim] = map.box[dim] = 1;
  return map;
}

} // namespace tw::sim
