// The instructions of a warpgroup kernel. Shared addresses are i32, and tensor maps i64 addresses.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::nvidia {

/// A factor of a wgmma: its descriptor, and whether the depth is not its contiguous dimension.
struct SharedFactor {
  mlir::Value descriptor;
  bool isTransposed;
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
  /// Of a named barrier.
  void synchronize(Value barrier, int64_t threads) const;
  void arriveWithoutWaiting(Value barrier, int64_t threads) const;

  void initialize(Address barrier, int64_t arrivals) const;
  /// Returns once the phase of that parity has ended.
  void wait(Address barrier, Value parity) const;
  void arriveAndExpect(Address barrier, int64_t bytes) const;
  /// With a `rank`, at the barrier of that block of the cluster.
  void arrive(Address barrier, Value rank, Value predicate) const;

  void prefetch(Value map) const;
  /// Writes the box to, and signals the barrier in, each of the cluster's first `blocks`, or if
  /// that is one the thread's own.
  void loadBox(Address to, Value map, llvm::ArrayRef<Value> corner, Address barrier,
               int64_t blocks) const;
  /// Each store is a group of its own.
  void storeBox(Value map, llvm::ArrayRef<Value> corner, Address from, Value predicate) const;
  void awaitSourcesOfStores(int64_t storesLeft) const;
  void storeMatrices(Address to, llvm::ArrayRef<Value> words) const;

  /// Starts to add a product to the sums of 64 rows.
  Pieces multiply(mlir::Type type, SharedFactor lhs, SharedFactor rhs,
                  llvm::ArrayRef<Value> sums) const;
  /// Waits for all products. Only the sums that this gives may be read.
  Pieces awaitProducts(llvm::ArrayRef<Value> sums) const;

private:
  simt::CodeBuilder &builder;
};

} // namespace tw::nvidia
