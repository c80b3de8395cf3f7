// A constant that is packed when compiling. A tile function takes it as one more argument, with an
// attribute that says how the compiler is to make it from another argument's data:
//
//   %packed: memref<?xf32> {tile.packed_from = 1, tile.packing = array<i64: ...>}
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace tw::tile {

/// Where each element of a constant goes. What no element goes to is zero. All counts are in
/// elements. On the way, 16-bit floats may be widened to f32, and bytes to 16 bits.
struct ConstantLayout {
  /// Index i is `i * from` into the constant, and `i / width * across + i % width * within` into
  /// its packed form.
  struct Dimension {
    int64_t size;
    int64_t from;
    int64_t within;
    int64_t width = INT64_MAX;
    int64_t across = 0;
    auto operator<=>(const Dimension &) const = default;
  };

  int64_t first = 0; // of the constant's elements
  int64_t packedElements = 0;
  bool widens = false;
  bool isUnsigned = false;
  std::vector<Dimension> dimensions;
  auto operator<=>(const ConstantLayout &) const = default;
};

struct PackedConstant {
  unsigned source; // an argument of the same function
  ConstantLayout layout;
};

/// Finds or adds the argument, a buffer of `type`, of the function that `source` is one of.
mlir::Value packedArgument(mlir::BlockArgument source, const ConstantLayout &layout,
                           mlir::Type type);
std::optional<PackedConstant> packedConstantOf(mlir::func::FuncOp function, unsigned argument);

/// `type` is that of the constant's elements.
int64_t packedBytes(mlir::Type type, const ConstantLayout &layout);
/// Fills all packedBytes() of `packed`. `data` may have any alignment.
void packConstant(const uint8_t *data, mlir::Type type, const ConstantLayout &layout,
                  std::byte *packed);

} // namespace tw::tile
