// Joins the parallel loops over a result's rows and columns into one, in the order in which blocks
// should take the tiles. With groups of 4 row tiles:
//
//    0  4  8       Tiles that run at one time share operands in the cache. Every other group runs
//    1  5  9       backwards, and so starts with the columns that were read last. Neighbours, such
//    as 2  6 10       12 and 13, have the same columns, and can be the blocks of a cluster. If that
//    needs 3  7 11       one more row tile than there is, it repeats the last one, and stores
//    nothing.
//   16 14 12
//   17 15 13
#pragma once

#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

/// False, with nothing changed, unless those loops are the innermost parallel ones, each over a
/// whole axis, and every program has a tile.
bool orderTiles(mlir::func::FuncOp function, const WarpgroupPlan &plan);

} // namespace tw::nvidia
