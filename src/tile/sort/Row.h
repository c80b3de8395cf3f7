// One row of a sort's kernel: what each method of sorting reads and writes.
#pragma once

#include "graph/Indirect.h"
#include "tile/Cells.h"
#include "tile/Stages.h"

namespace tw::tile {

inline int64_t keyBitsOf(indirect::SortOp sort) {
  return sort.getKey().getType().getIntOrFloatBitWidth();
}

/// Those fit into one word with their positions.
inline bool hasNarrowKeys(indirect::SortOp sort) { return keyBitsOf(sort) <= 32; }

struct Row {
  Stages &stages;
  Rest rest;
  Formulas formulas;
  mutable indirect::SortOp sort;
  int along = stages.kernel.outerCount();

  Expr length() const { return fromIndex(stages.builder, formulas.ranges()[along].end); }
  int64_t limit() const { return formulas.ranges()[along].limit.constant().value_or(INT64_MAX); }

  void forEachTile(llvm::function_ref<void(Formulas &)> body) const;
  Expr keys(Formulas &here) const { return {stages.builder, here.evaluate(sort.getKey())}; }
  Expr positions(Formulas &here) const {
    return {stages.builder, here.evaluate(sort.getPosition())};
  }
  /// With one key for all that count as equal.
  Expr tiedKeys(Formulas &here) const;

  /// The array along the row that starts at `first` of `cells`.
  Array arrayIn(const Cells &cells, const Expr &first, int64_t stride = 1) const;
  void storeKeys(const Cells &cells, const Expr &first) const;
  /// `result` gives a tile of the sort's.
  void write(llvm::function_ref<Expr(Formulas &)> result) const;
  /// Writes the keys that ascend from `first` on, with those that count as equal back in their own
  /// order. That needs room for another row, from `spare` on.
  void writeKeys(const Cells &cells, const Expr &first, const Expr &spare) const;
};

} // namespace tw::tile
