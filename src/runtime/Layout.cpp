#include "runtime/Layout.h"

#include <algorithm>
#include <cstring>

namespace tw::runtime {
namespace {

template <int Bytes>
void copyRow(std::byte *to, const std::byte *from, CopyLoop row) {
  if (row.toStride == Bytes && row.fromStride == Bytes) {
    std::memcpy(to, from, row.count * Bytes);
    return;
  }
  for (int64_t index = 0; index < row.count; ++index)
    std::memcpy(to + index * row.toStride, from + index * row.fromStride, Bytes);
}

/// Goes in narrow strips where it transposes, so that each cache line is fetched once.
template <int Bytes>
void copyPlane(std::byte *to, const std::byte *from, CopyLoop rows, CopyLoop row) {
  constexpr int64_t kStrip = 32;
  const int64_t strip = std::abs(rows.fromStride) < std::abs(row.fromStride) ? kStrip : row.count;
  for (int64_t first = 0; first < row.count; first += strip) {
    const CopyLoop part{std::min(strip, row.count - first), row.toStride, row.fromStride};
    for (int64_t index = 0; index < rows.count; ++index)
      copyRow<Bytes>(to + index * rows.toStride + first * row.toStride,
                     from + index * rows.fromStride + first * row.fromStride, part);
  }
}

template <int Bytes>
void copyNest(std::byte *to, const std::byte *from, std::span<const CopyLoop> loops) {
  if (loops.size() == 1)
    return copyRow<Bytes>(to, from, loops[0]);
  if (loops.size() == 2)
    return copyPlane<Bytes>(to, from, loops[0], loops[1]);
  for (int64_t index = 0; index < loops[0].count; ++index)
    copyNest<Bytes>(to + index * loops[0].toStride, from + index * loops[0].fromStride,
                    loops.subspan(1));
}

} // namespace

bool hasDistinctElements(const ArrayView &array) {
  for (size_t dim = 0; dim < array.shape.size(); ++dim) {
    const int64_t stride = std::abs(array.strides[dim]);
    int64_t innerReach = 0;
    for (size_t other = 0; other < array.shape.size(); ++other)
      if (other != dim && std::abs(array.strides[other]) <= stride)
        innerReach += (array.shape[other] - 1) * std::abs(array.strides[other]);
    if (array.shape[dim] > 1 && stride <= innerReach)
      return false;
  }
  return true;
}

bool isDense(const ArrayView &array) {
  int64_t bytes = bytesOf(array.type);
  for (const int64_t size : array.shape)
    bytes *= size;
  return extentOf(array).bytes() == bytes && hasDistinctElements(array);
}

std::vector<CopyLoop> copyLoops(const ArrayView &to, const ArrayView &from) {
  const int64_t bytes = bytesOf(to.type);
  std::vector<CopyLoop> loops;
  for (size_t dim = 0; dim < to.shape.size(); ++dim)
    if (to.shape[dim] != 1)
      loops.push_back({to.shape[dim], to.strides[dim] * bytes, from.strides[dim] * bytes});
  std::ranges::sort(loops, std::greater(),
                    [](const CopyLoop &loop) { return std::abs(loop.toStride); });

  std::vector<CopyLoop> merged;
  for (CopyLoop loop : loops) {
    if (!merged.empty() && merged.back().toStride == loop.count * loop.toStride &&
        merged.back().fromStride == loop.count * loop.fromStride) {
      loop.count *= merged.back().count;
      merged.pop_back();
    }
    merged.push_back(loop);
  }
  if (merged.empty())
    merged.push_back({1, bytes, bytes});
  return merged;
}

void copyOnHost(const ArrayView &to, const ArrayView &from) {
  if (extentOf(to).bytes() == 0)
    return;
  const int bytes = bytesOf(to.type);
  const auto copy = bytes == 1   ? copyNest<1>
                    : bytes == 2 ? copyNest<2>
                    : bytes == 4 ? copyNest<4>
                                 : copyNest<8>;
  copy(static_cast<std::byte *>(to.data), static_cast<const std::byte *>(from.data),
       copyLoops(to, from));
}

} // namespace tw::runtime
