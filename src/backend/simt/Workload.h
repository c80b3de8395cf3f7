// A kernel as the heuristics see it: a number for each size, and how its arrays lie in memory.
#pragma once

#include "backend/Backend.h"
#include "backend/simt/Vendor.h"

#include <bit>

namespace tw::simt {

inline int64_t ceilPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(value));
}
inline int64_t floorPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(value, 1)));
}

MatrixTypes matrixTypesOf(const kernel::Contraction &dot, bool allowTf32);

/// A read or the write.
struct Stream {
  static Stream of(kernel::ReadOp read, const kernel::Kernel &kernel);
  Stream(mlir::Value buffer, llvm::ArrayRef<SizeExpr> at, const kernel::Kernel &kernel);

  llvm::ArrayRef<SizeExpr> at; // a stride for each axis, then the offset
  int64_t bytes;               // of an element
  /// The axes that it varies along, from the smallest stride up. Those of a gather come last.
  std::vector<int> axes;
  /// How many elements one access takes if all of `alignedSizes` are multiples of that.
  int64_t bestWidth = 1;
  std::vector<SizeExpr> alignedSizes;
};

/// For Workload::reducedLoops, where the order of a reduction's terms does not matter.
inline constexpr int64_t kNoLongestRun = int64_t{1} << 62;

struct Workload {
  /// A symbolic size counts as `guess`.
  Workload(const kernel::Kernel &kernel, const Vendor &vendor, int64_t guess);

  /// Adds the guards under which each stream has its best width.
  void assumeAligned();
  int64_t widthOf(const Stream &stream) const;
  bool isWide(const Stream &stream) const {
    return widthOf(stream) * stream.bytes == kWidestAccess;
  }
  bool isSymbolic(int axis) const { return !kernel.axes()[axis].size.constant(); }
  /// The product of the sizes of these axes. It saturates.
  int64_t countOf(kernel::AxisSet axes) const;

  /// The loops of the reduced axes. No sum adds more than `maxTrips` tiles in a row.
  std::vector<Loop> reducedLoops(llvm::ArrayRef<int64_t> tile, int64_t maxTrips) const;

  const kernel::Kernel &kernel;
  const Vendor &vendor;
  std::vector<int64_t> sizes;
  std::vector<Stream> streams; // the reads, then the write
  std::vector<Guard> guards;

private:
  int64_t divisorOf(const SizeExpr::Term &term) const;
  int64_t divisorOf(const SizeExpr &size) const;
  void assumeMultiple(const SizeExpr::Term &term, int64_t width);
};

} // namespace tw::simt
