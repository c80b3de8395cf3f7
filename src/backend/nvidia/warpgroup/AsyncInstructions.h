// The instructions of a warpgroup kernel. Shared addresses are i32, and tensor maps i64 addresses.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::nvidia {

inline constexpr int64_t kLanes = 32;
inline constexpr int64_t kWarpsPerWarpgroup = 4;
inline constexpr int64_t kMostConsumerWarps = 8;
/// Of the sums of any matrix instruction.
inline constexpr int64_t kRowsPerWarp = 16;

/// A factor of a wgmma.
struct SharedFactor {
  mlir::Value descriptor;
  mlir::Type elementType;
  bool isTransposed; // if the depth is not its contiguous dimension
};

class AsyncInstructions {
public:
  using Address = simt::Address;
  using Value = mlir::Value;

  explicit AsyncInstructions(simt::CodeBuilder &builder) : builder(builder) {}

  /// A statement without operands.
  void emit(const std::string &text) const;
  /// Holds in one lane of the warp, which is the same each time.
  Value elect() const;
  /// Lane 0's value, which ptxas then knows to be the same in the whole warp.
  Value uniform(Value word) const;
  void synchronizeWarp() const { emit("bar.warp.sync -1;"); }
  /// Two warpgroups, numbered 0 and 1, take turns at named barriers. Each gives its own number.
  void awaitTurn(Value warpgroup) const;
  void passTurn(Value warpgroup) const;

  void initialize(Address barrier, int64_t arrivals) const;
  /// Returns once the phase of that parity has ended.
  void wait(Address barrier, Value parity) const;
  void arriveAndExpect(Address barrier, int64_t bytes) const;
  /// With a `rank`, at the barrier of that block of the cluster.
  void arrive(Address barrier, Value rank, Value predicate) const;

  void prefetch(Value map) const;
  /// Writes the box to, and signals the barrier in, each of the cluster's first `blocks`, or if
  /// that is one the thread's own.
  void loadBox(Address to, Value map, llvm::ArrayRef<Value> corner, Address barrier, int64_t blocks,
               const NvidiaChip &chip) const;
  /// Each store is a group of its own.
  void storeBox(Value map, llvm::ArrayRef<Value> corner, Address from, Value predicate) const;
  void awaitSourcesOfStores(int64_t storesLeft) const;
  void storeMatrices(Address to, llvm::ArrayRef<Value> words) const;

  /// Comes between what threads write to registers, and the products that take those.
  void beginProducts() const { emit("wgmma.fence.sync.aligned;"); }
  /// Starts to add a product to the sums of 64 rows. If there are none yet, it gives new ones.
  Pieces multiply(SharedFactor lhs, SharedFactor rhs, int64_t columns,
                  llvm::ArrayRef<Value> sums) const;
  /// The same, with the left factor in four words of each thread.
  Pieces multiply(llvm::ArrayRef<Value> lhs, SharedFactor rhs, llvm::ArrayRef<Value> sums) const;
  void commitProducts() const { emit("wgmma.commit_group.sync.aligned;"); }
  /// Waits for all groups of products but the last few. Only the sums that this gives may be read.
  /// The registers of `factors` are kept from other uses until then.
  Pieces awaitProducts(llvm::ArrayRef<Value> sums, int64_t groupsLeft = 0,
                       llvm::ArrayRef<Value> factors = {}) const;

private:
  simt::CodeBuilder &builder;
};

} // namespace tw::nvidia
