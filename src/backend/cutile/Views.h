// Which accesses can go through a tensor view. Only those get the copy engine (TMA), whose
// descriptors the driver makes from the kernel's parameters. So a view must be the same in all
// programs, and a batch that moves its start becomes a further dimension:
//
//   x[4096 * b] sizes [64, 64] strides [64, 1]      tile 32 x 64 at [32 * i, 0]
// becomes
//   x[0] sizes [8, 64, 64] strides [4096, 64, 1]    tile 1 x 32 x 64, number [b, i, 0]
//
// All other accesses take a tile of pointers.
#pragma once

#include "backend/simt/Access.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::cutile {

/// The copy engine counts in 32 bits.
inline constexpr int64_t kLargestViewExtent = INT32_MAX;
/// Of those in a block that compute.
inline constexpr int64_t kMostThreads = 256;

/// Under these a size or a stride is known to be positive, and to suit the copy engine.
std::array<Guard, 2> guardsOfExtent(const SizeExpr &extent);
bool isKnownExtent(const SizeExpr &extent, std::span<const Guard> guards);

/// Clamps each loop counter that moves a view to its last value. That changes nothing, but it keeps
/// the loop's length in sight once programs have replaced the loop.
void markBatches(mlir::func::FuncOp function);

struct Batch {
  mlir::Value index;
  mlir::Value last; // of the index's values
  mlir::Value stride;
};

/// The terms of a view's offset.
struct ViewStart {
  llvm::SmallVector<Batch, 2> batches; // the slowest first
  llvm::SmallVector<mlir::Value, 2> fixed;
};

/// Empty unless the access is one whole tile of a tensor view, but for the edges.
std::optional<ViewStart> asTensorView(const simt::Access &access, std::span<const Guard> guards);

} // namespace tw::cutile
