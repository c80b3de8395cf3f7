// A bitonic sorting network over a row in scratch. It takes a block of entries at a time.
//
// All of its comparisons put the lesser entry first. So the row need not be filled up to a power of
// two: the comparisons with the missing blocks are left out.
#pragma once

#include "tile/Cells.h"

namespace tw::tile {

class SortingNetwork {
public:
  /// For a row of 1 to `limit` entries: signed integers, or floats that are neither NaN nor zero.
  SortingNetwork(IndexBuilder &builder, const Expr &length, int64_t limit, mlir::Type type);

  const Cells &entries() const { return cells; }
  /// Where the cells have room for another row.
  const Expr &spare() const { return end; }
  void sortEntries() const;

private:
  void changeEachBlock(llvm::function_ref<Expr(Expr)> change) const;
  void compareBlocks(const Expr &gap, bool isMirrored) const;
  Expr compareLanes(const Expr &block, int64_t bits) const;
  Expr mergeLanes(Expr block, int64_t span) const;

  IndexBuilder &builder;
  mlir::Type type;
  int64_t width;
  Expr end; // of the last block
  Cells cells;
};

} // namespace tw::tile
