// Emits the kernels of graph/Indirect.h for one tile of their outer axes. `rest` has the loops over
// the reduced axis.
#pragma once

#include "graph/Indirect.h"
#include "tile/Stages.h"

namespace tw::tile {

/// Takes the updates in order. Along the axes that its place does not vary on, an update is a tile.
void emitScatter(Stages &stages, Rest rest, const Formulas &outer, indirect::SendOp send);

/// In a short row, each key counts those before it, in vectors. A longer one gets a radix sort,
/// or a sorting network if it is not too long and its keys have up to 32 bits.
void emitSort(Stages &stages, Rest rest, const Formulas &outer, indirect::SortOp sort);

/// A sort's code is made for rows of at most one of these lengths, or of any.
int64_t longestCountedRow(indirect::SortOp sort);
inline constexpr int64_t kLongestRowInNetwork = 1024;

/// Of the buffer that a sort's function takes after the kernel's own, if its rows may be too long
/// for scratch.
std::optional<SizeExpr> workspaceBytesOf(mlir::func::FuncOp function);

} // namespace tw::tile
