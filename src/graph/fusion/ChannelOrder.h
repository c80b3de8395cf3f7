// Which temporaries keep their channels last in memory, whatever their place in the shape.
//
// Both vectors and matrix instructions run along a convolution's filters. So its result lies that
// way, and so does all that follows it through elementwise ops, pools, pads and concatenations. A
// network that is written for (batch, channels, height, width) then transposes nothing.
#pragma once

#include "graph/GraphDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tw::graph {

class ChannelOrder {
public:
  explicit ChannelOrder(mlir::func::FuncOp graph);

  /// Dense, and row-major but for the channels. A reshape and its origin that both have channels
  /// are the same bytes.
  Shape stridesOf(mlir::Value tensor) const;

private:
  /// One bit for each dimension.
  using Dims = uint64_t;
  Dims channelsOf(mlir::Operation *op) const;

  llvm::DenseMap<mlir::Value, Dims> channels;
};

} // namespace tw::graph
