// Tile IR: a func.func of loops that load, compute and store tiles. It has no layouts.
//
// A tile is a statically shaped tensor, of any rank from 0 up. Beside the ops of Tile.td there are:
//
//   arith, math      elementwise on tiles of equal shape, and on scalars (index arithmetic, and
//                    values that are the same for the whole kernel). Tile constants are splats.
//   scf.for          with a constant step; it may carry tiles, and an unroll factor (kUnrollAttr)
//   scf.if           on a scalar; it may give tiles
//
// The function takes the kernel's arguments (flat memrefs and f64 scalars), then an index for each
// symbol that it uses. Views are never carried by a loop or an if.
//
// Under a schedule whose reduction is not innermost, a program loads what it stored before.
// Programs never touch what another program of the same launch writes.
#pragma once

#include "graph/KernelDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include "tile/TileDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tile/TileTypes.h.inc"
#define GET_OP_CLASSES
#include "tile/TileOps.h.inc"

namespace tw::tile {

/// On an index argument: which symbol it is, and a number that its value is a multiple of.
inline constexpr llvm::StringLiteral kSymbolAttr = "tile.symbol";
inline constexpr llvm::StringLiteral kDivisorAttr = "tile.divisor";
inline constexpr llvm::StringLiteral kUnrollAttr = "tile.unroll";

/// A number that an index value is always a multiple of; 0 if the value is always 0.
int64_t knownDivisor(mlir::Value index);
/// False if a tile is known to be the same all along `dim`.
bool variesAlong(mlir::Value tile, int64_t dim);

/// The bytes that a buffer's address is a multiple of.
int64_t knownAlignment(mlir::Value buffer);

} // namespace tw::tile
