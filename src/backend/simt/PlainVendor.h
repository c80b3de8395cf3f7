// A vendor whose memory accesses are LLVM's own loads and stores, with no asynchronous copies.
//
// An address becomes a pointer into global memory, or an offset into kSharedMemory. Several words
// are one vector, and a predicate is a branch around the access.
#pragma once

#include "backend/simt/Vendor.h"

namespace tw::simt {

/// LLVM's address spaces, on all GPUs.
inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;

/// One scalar stays as it is, and several become a vector. The second is the way back.
mlir::Value joinPieces(CodeBuilder &builder, llvm::ArrayRef<mlir::Value> pieces);
Pieces splitIntoPieces(CodeBuilder &builder, mlir::Value joined);

/// Null where the predicate is known to hold.
mlir::Value unlessTrue(mlir::Value predicate);

/// Calls one of LLVM's intrinsics. `result` is null if it has none.
mlir::Value callIntrinsic(CodeBuilder &builder, mlir::Type result, llvm::StringRef name,
                          mlir::ValueRange operands = {});

/// The one array that all kernels of a module take their shared memory from. It is declared without
/// a size, which is left to the launch.
inline constexpr llvm::StringLiteral kSharedMemory = "tw$shared";
void declareSharedMemory(CodeBuilder &builder);
mlir::Value addressOfSharedMemory(CodeBuilder &builder);

class PlainVendor : public Vendor {
public:
  std::optional<SharedAccess> matrixAccess(const Layout &, const SharedLayout &) const override {
    return std::nullopt;
  }
  bool canCopyAsync(int64_t) const override { return false; }

  mlir::Value sharedBase(CodeBuilder &builder) const override;
  Words load(CodeBuilder &builder, const Load &load) const override;
  void store(CodeBuilder &builder, Address to, const Words &words,
             mlir::Value predicate) const override;
  /// With integer arithmetic.
  mlir::Value roundToTf32(CodeBuilder &builder, mlir::Value word) const override;

protected:
  static mlir::Value pointerTo(CodeBuilder &builder, Address address);
};

} // namespace tw::simt
