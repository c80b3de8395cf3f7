// What the tiles of a dot fetch ahead, below a loop that has `prefetch`.
#pragma once

#include "tile/Formulas.h"

namespace tw::tile {

/// Each tile of a dot asks for the same tile of the next block, which spreads the fetching evenly.
void prefetchRhs(const kernel::Contraction &dot, const Formulas &formulas);
/// Asks for a later tile's results, and for what its epilogue reads.
void prefetchAroundDot(const kernel::Kernel &kernel, Formulas &formulas);

/// Weights that were packed when compiling come from memory, since a model uses each once in a
/// call. So while the tiles of a block's rows pass over one panel, they fetch a panel of the next
/// block. Each tile takes an equal part of it, a little with each term, which keeps memory evenly
/// busy.
class Lookahead {
public:
  /// `block` has the ranges of the loop that packs `panels`, and `tiles` each outer axis's tile.
  Lookahead(IndexBuilder &builder, const Array &panels, const Ranges &block,
            llvm::ArrayRef<int64_t> tiles);

  /// Emits the fetch that goes with one term of the tile at `ranges`.
  void fetch(IndexBuilder &builder, const Array &panels, const Ranges &ranges) const;

private:
  /// An outer axis along which tiles use the same panel.
  struct Repeat {
    int axis;
    mlir::Value tile;
    mlir::Value count;
  };

  Ranges block;
  int outerCount;
  int64_t width; // of a panel
  llvm::SmallVector<Repeat, 3> repeats;
  mlir::Value terms;
  mlir::Value pace; // in elements for each term
};

} // namespace tw::tile
