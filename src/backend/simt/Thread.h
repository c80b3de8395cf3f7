// Emits the code of one thread: its place in a layout, and elements packed into words.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::simt {

/// In memory a bool takes a byte.
int64_t bytesOf(mlir::Type elementType);

struct Thread {
  CodeBuilder &builder;
  const Vendor &vendor;
  ThreadBlock block;
  mlir::Value id; // i32

  mlir::Value constant(int64_t value, mlir::Type type) const;
  mlir::Value i32(int64_t value) const { return constant(value, builder.getI32Type()); }
  mlir::Value i64(int64_t value) const { return constant(value, builder.getI64Type()); }
  /// Truncates or zero-extends.
  mlir::Value resize(mlir::Value integer, mlir::Type type) const;
  /// The conjunction of two predicates, where null means true.
  mlir::Value both(mlir::Value a, mlir::Value b) const;

  /// The XOR of `terms[b]` over the bits b that are set in the thread's number, as an i32.
  mlir::Value xorOfBits(llvm::ArrayRef<int64_t> terms) const;
  /// The thread's part of its elements' coordinates along `dim`, as an i32.
  mlir::Value coordinate(const Layout &layout, int dim) const;
  /// Holds in one thread of those that differ only in `replicatedBits`. Null if there are none.
  mlir::Value isFirstReplica(uint32_t replicatedBits) const;

  /// The words of an access to `count` elements.
  mlir::Type wordType(mlir::Type elementType, int64_t count) const;
  Words pack(llvm::ArrayRef<mlir::Value> elements) const;
  Pieces unpack(llvm::ArrayRef<mlir::Value> words, mlir::Type elementType) const;
  /// An element of any type from the lane whose number differs in `laneBits`.
  mlir::Value shuffleXor(mlir::Value element, int laneBits) const;
};

} // namespace tw::simt
