// A factor of wgmma or tcgen05.mma in shared memory, as its descriptor gives it.
//
// It is made of 16-byte chunks along its contiguous dimension. Eight rows of one swizzle's width
// lie together, and two strides step between those:
//
//                        further along the contiguous dimension     the next eight rows
//   K-major              leading offset (only without a swizzle)    stride offset
//   MN-major, swizzled   leading offset                             stride offset
//   MN-major, plain      stride offset                              leading offset
//
// tcgen05 also has a swizzle of 32-byte units, in which four rows of 128 bytes lie together.
#pragma once

#include "sim/exec/WarpAccess.h"

namespace tw::sim {

/// One instruction takes this much of each row of A, whatever the type.
inline constexpr int kDepthBytes = 32;
inline constexpr int kMaxProductColumns = 256;

/// Element (i, k) of a factor goes to `values[i * iStride + k * kStride]`.
struct FactorValues {
  double *values;
  int iStride;
  int kStride;
};

class SharedMatrix {
public:
  enum class Version : uint8_t { Warpgroup, TensorMemory };

  /// None, with a fault, if the bits are not valid. With a `rank`, it lies in that block.
  static std::optional<SharedMatrix> decode(Warp &warp, int lane, Version version, uint64_t bits,
                                            Type type, bool isDepthMajor,
                                            std::optional<int> rank = std::nullopt);

  /// Reads `count` values of i from `first` on. False if the block has stopped.
  bool read(WarpAccess &access, int lane, int first, int count, FactorValues to) const;

private:
  /// Of the chunk that lies `along` bytes into the `row`th contiguous line.
  Address addressOf(uint32_t row, uint32_t along) const;

  Type type = Type::F16;
  bool isDepthMajor = true;
  Address start = 0;
  uint32_t across = 0;
  uint32_t down = 0;
  uint32_t swizzle = 0;
  bool hasWideUnits = false;
};

} // namespace tw::sim
