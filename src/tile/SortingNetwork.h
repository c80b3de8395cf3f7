// A bitonic sorting network over a row in scratch. It takes a block of entries at a time.
//
// All of its comparisons put the lesser entry first. So the row need not be filled up to a power of
// two: the comparisons with the missing blocks are left out.
#pragma once

#include "tile/Cells.h"

namespace tw::tile {

class SortingNetwork {
public:
  /// For a row of 1 to `limit` keys of up to 32 bits. `limit` is at most kLongestRowInNetwork.
  SortingNetwork(IndexBuilder &builder, const Expr &length, int64_t limit, int64_t keyBits);

  /// An entry holds a key above its position. It is a float, since every chip has a minimum of
  /// those, and few have one of i64.
  Expr entryOf(const Expr &key, const Expr &position) const;
  Expr positionIn(const Expr &entry) const;

  const Cells &entries() const { return cells; }
  void sortEntries() const;

private:
  mlir::Type integerType() const { return builder.getIntegerType(type.getIntOrFloatBitWidth()); }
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
