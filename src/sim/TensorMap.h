// A tensor map tells the copy engine how an array lies in global memory, and which box of it one
// copy moves. Its 128 bytes are opaque to kernels, so the simulator has an encoding of its own.
#pragma once

#include "sim/DeviceMemory.h"

#include <array>

namespace tw::sim {

inline constexpr int kMaxTensorRank = 5;

/// Dimension 0 is the contiguous one. Those from `rank` on have one element.
struct TensorMap {
  static constexpr uint32_t kMark = 0x70616D74;
  using Bytes = std::array<std::byte, 128>;

  /// For an array whose dimensions run as in NumPy, with strides in elements. It has no address
  /// yet.
  static Result<TensorMap> of(std::span<const int64_t> shape, std::span<const int64_t> strides,
                              int64_t elementBytes, std::span<const int64_t> box, uint32_t swizzle);

  /// Refuses what the driver refuses.
  Result<Bytes> encode() const;
  /// Fails unless encode() or a kernel has made a valid map of the bytes.
  static Result<TensorMap> decode(const Bytes &bytes);

  uint32_t mark = kMark;
  uint32_t rank = 0;
  Address address = 0;
  std::array<uint64_t, kMaxTensorRank> sizes{1, 1, 1, 1, 1};
  /// In bytes. The first is the size of an element.
  std::array<uint64_t, kMaxTensorRank> strides{};
  std::array<uint32_t, kMaxTensorRank> box{1, 1, 1, 1, 1};
  /// The bytes within which 16-byte chunks change places: 32, 64 or 128, or 0 for none.
  uint32_t swizzle = 0;
};

/// Where a byte of shared memory lies under a swizzle: bits 7 and up flip bits 4 and up.
constexpr Address swizzled(Address address, uint32_t swizzle) {
  return swizzle == 0 ? address : address ^ (address >> 3 & (swizzle - 16));
}

} // namespace tw::sim
