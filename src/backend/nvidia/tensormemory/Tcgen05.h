// The instructions for tensor memory. It has 128 lanes of 512 words, and an address is an i32 with
// the lane in its upper half and the column in its lower one.
#pragma once

#include "backend/nvidia/warpgroup/AsyncInstructions.h"

namespace tw::nvidia {

inline constexpr int64_t kTensorLanes = 128;
inline constexpr int64_t kTensorColumns = 512;
inline constexpr int64_t kFewestTensorColumns = 32; // of an allocation
inline constexpr int64_t kLaneStride = 1 << 16;

class Tcgen05 {
public:
  using Address = simt::Address;
  using Value = mlir::Value;

  explicit Tcgen05(simt::CodeBuilder &builder) : builder(builder) {}

  /// For a whole warp. It is the block's only allocation, and its address goes to shared memory.
  void allocate(Address slot, int64_t columns) const;
  Value addressIn(Address slot) const;
  /// For the warp that has allocated them.
  void deallocate(Value address, int64_t columns) const;

  /// For one thread: starts a product of 64 or 128 rows, and adds it to the sums if `adds` holds.
  void multiply(Address sums, SharedFactor lhs, SharedFactor rhs, std::array<int64_t, 2> shape,
                Value adds) const;
  /// Once the thread's products so far have ended, there is one arrival at the barrier in each of
  /// the cluster's first `blocks`, or if that is one in the thread's own.
  void arriveWhenDone(Address barrier, int64_t blocks = 1) const;

  /// For a whole warp: starts to load 16 lanes, in the layout of a matrix instruction's sums.
  Pieces load(Address from, int64_t columns) const;
  /// Only the sums that this gives may be read.
  Pieces awaitLoads(llvm::ArrayRef<Value> sums) const;

  /// These keep the instructions above on their side of an arrival, and of a wait.
  void fenceBeforeSignal() const;
  void fenceAfterWait() const;

private:
  simt::CodeBuilder &builder;
};

} // namespace tw::nvidia
