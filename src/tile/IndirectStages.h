// Emits the kernels of graph/Indirect.h for one tile of their outer axes. `rest` has the loops over
// the reduced axis.
#pragma once

#include "graph/Indirect.h"
#include "tile/Stages.h"

namespace tw::tile {

/// Takes the updates in order. Along the axes that its place does not vary on, an update is a tile.
void emitScatter(Stages &stages, Rest rest, const Formulas &outer, indirect::SendOp send);

/// In a short row, each key counts those before it, in vectors. A longer one gets a sorting
/// network, or a radix sort if it is too long for that.
void emitSort(Stages &stages, Rest rest, const Formulas &outer, indirect::SortOp sort);

/// A sort's code is made for rows of at most one of these lengths, which ascend, or of any.
std::array<int64_t, 2> rowLimitsOf(indirect::SortOp sort);

/// Of the buffer that a sort's function takes after the kernel's own, if its rows may be too long
/// for scratch.
std::optional<SizeExpr> workspaceBytesOf(mlir::func::FuncOp function);

} // namespace tw::tile
