// Loops and memory for the parts of a tile function that go one element at a time:
//
//   const Cells counts(builder, builder.scratch(256, i32));
//   Span{builder, 0, size}.forEach([&](Expr i) { counts.store(bins[i], counts[bins[i]] + 1); });
//
// Places and loop indices are i64.
#pragma once

#include "graph/Expr.h"
#include "tile/IndexBuilder.h"

namespace tw::tile {

using graph::Expr;

/// The one element of a tile without dimensions.
Expr scalarOf(IndexBuilder &builder, mlir::Value tile);
/// A tile of `count` copies.
Expr repeated(Expr scalar, int64_t count);
Expr fromIndex(IndexBuilder &builder, mlir::Value index);
mlir::Value toIndex(IndexBuilder &builder, const Expr &integer);

class Cells {
public:
  Cells(IndexBuilder &builder, mlir::Value buffer) : builder(&builder), memory(buffer) {}

  mlir::Value buffer() const { return memory; }
  Expr operator[](const Expr &place) const { return scalarOf(*builder, load(place, {})); }
  /// The tile of `count` elements from `place` on.
  Expr tile(const Expr &place, int64_t count) const { return {*builder, load(place, count)}; }
  /// `value` is a scalar or a tile.
  void store(const Expr &place, const Expr &value) const;

private:
  mlir::Value load(const Expr &place, llvm::ArrayRef<int64_t> shape) const;
  mlir::Value view(const Expr &place, llvm::ArrayRef<int64_t> shape) const;

  IndexBuilder *builder;
  mlir::Value memory;
};

/// A sequential loop from `begin` to `end`.
struct Span {
  IndexBuilder &builder;
  Expr begin;
  Expr end;
  int64_t step = 1;
  int64_t unroll = 1;

  void forEach(llvm::function_ref<void(Expr index)> body) const;
  /// Passes a value through the iterations.
  Expr fold(const Expr &initial, llvm::function_ref<Expr(Expr index, Expr sofar)> body) const;
};

} // namespace tw::tile
