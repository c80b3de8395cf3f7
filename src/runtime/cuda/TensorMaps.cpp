#include "runtime/cuda/TensorMaps.h"

#include <bit>

namespace tw::cuda {

using runtime::TensorMap;

Result<EncodedTensorMap> encode(const Gpu &gpu, const TensorMap &map,
                                std::span<const uint64_t> operands,
                                std::span<const int64_t> symbols) {
  std::array<uint64_t, TensorMap::kMostDimensions> sizes{};
  std::array<uint64_t, TensorMap::kMostDimensions> strides{};
  std::array<uint32_t, TensorMap::kMostDimensions> box{};
  for (size_t dim = 0; const TensorMap::Dimension &dimension : map.dimensions) {
    const int64_t size = dimension.size.evaluate(symbols);
    if (size <= 0) // The driver would refuse it, and no kernel copies from an empty array.
      return EncodedTensorMap();
    if (size > TensorMap::kLargestSize)
      return fail(ErrorKind::Shape, "a size of {} is too large for this kernel's copies", size)
          .note("leave out its schedule, or set the knob wgmma to 0");
    sizes[dim] = size;
    strides[dim] = dimension.stride.evaluate(symbols);
    box[dim++] = dimension.box;
  }
  // Copies only move bits, so an unsigned integer stands for each type of its size.
  const TensorType type = strides[0] == 1   ? TensorType::U8
                          : strides[0] == 2 ? TensorType::U16
                          : strides[0] == 4 ? TensorType::U32
                                            : TensorType::U64;
  return gpu.encodeTensorMap(
      {.type = type,
       .address = operands[map.operand] + map.offset.evaluate(symbols),
       .sizes = std::span(sizes).first(map.dimensions.size()),
       .strides = &strides[1],
       .box = box.data(),
       .swizzle = TensorSwizzle(std::bit_width(static_cast<unsigned>(map.swizzle) / 32))});
}

} // namespace tw::cuda
