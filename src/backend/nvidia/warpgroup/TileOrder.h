// The order in which blocks that stay on their cores take their tiles.
#pragma once

#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

/// Joins the parallel loops over a result's rows and columns into one. With groups of 4 row tiles:
///
///    0  4  8
///    1  5  9
///    2  6 10
///    3  7 11
///   16 14 12
///   17 15 13
///
/// Tiles that run at one time share operands in the cache. Every other group runs backwards, and so
/// starts with the columns that were read last. Neighbours, such as 12 and 13, have the same
/// columns, and can be the blocks of a cluster. If that needs one more row tile than there is, it
/// repeats the last one, and stores nothing.
///
/// False, with nothing changed, unless those loops are the innermost parallel ones, each over a
/// whole axis, and every program has a tile.
bool orderTiles(mlir::func::FuncOp function, const WarpgroupPlan &plan);

/// Where `loop` ends later for later tiles of the innermost parallel loop, as under a causal mask,
/// joins all parallel loops into one. The order is that above from its end, with heads for rows.
/// Lengths then change slowly from program to program, and the shortest come last. A `group` of 0
/// stands for enough heads to give `cores` a few programs each.
void orderByLength(mlir::func::FuncOp function, mlir::scf::ForOp loop, int64_t group,
                   int64_t cores);

} // namespace tw::nvidia
