// PieceLowering: rebuild a tile function with each tile as a list of SSA values, its pieces.
//
// On a CPU a piece is one vector register; on a GPU, what one thread holds. With 8-lane pieces,
//
//   %c = arith.addf %a, %b : tensor<2x8xf32>
// becomes
//   %c0 = arith.addf %a0, %b0 : vector<8xf32>
//   %c1 = arith.addf %a1, %b1 : vector<8xf32>
//
// This class does all that does not depend on which element lies where: scalars, constants, splats,
// elementwise ops, loops with their unrolling, and ifs. A back end adds the tile dialect's ops.
// Tiles that meet in an elementwise op, or across a loop's or an if's edge, must be cut alike.
#pragma once

#include "support/Error.h"
#include "tile/TileDialect.h"

#include "mlir/IR/Builders.h"

namespace tw {

using Pieces = llvm::SmallVector<mlir::Value>;

class PieceLowering {
public:
  explicit PieceLowering(mlir::Location loc) : builder(loc, loc.getContext()) {}
  virtual ~PieceLowering() = default;

protected:
  struct Cut {
    mlir::Type pieceType; // a scalar or a vector
    int64_t count;
  };
  /// How a tile of the old function is cut.
  virtual Cut cutOf(mlir::Value tile) = 0;
  /// Emits one old op at the builder's insertion point. An override passes on what it leaves.
  virtual Status lower(mlir::Operation *op);
  /// Called before each copy of a loop's body is emitted, with its induction variable defined.
  virtual void enterIteration(mlir::scf::ForOp /*loop*/) {}
  /// Lowers all ops of an old block but its terminator.
  Status lowerBlock(mlir::Block &block);

  /// What an old value has become. A value that is no tile has one piece.
  Pieces piecesOf(mlir::Value old) const { return replacements.at(old); }
  mlir::Value scalarOf(mlir::Value old) const { return replacements.at(old).front(); }
  void define(mlir::Value old, Pieces pieces) { replacements[old] = std::move(pieces); }
  /// The pieces of several values in one list, as a loop carries them, and back.
  Pieces flatten(mlir::ValueRange olds) const;
  void defineAll(mlir::ValueRange olds, mlir::ValueRange flat);

  /// Applies an old elementwise op to the pieces of each operand.
  Pieces applyToPieces(mlir::Operation *op, mlir::Type pieceType, llvm::ArrayRef<Pieces> tiles);
  /// A piece with `scalar` in every lane.
  mlir::Value splat(mlir::Value scalar, mlir::Type pieceType);
  mlir::Value indexConstant(int64_t value);

  mlir::ImplicitLocOpBuilder builder;

private:
  Cut cutOfAny(mlir::Value old);
  Status lowerFor(mlir::scf::ForOp loop);
  Result<Pieces> emitLoop(mlir::scf::ForOp loop, mlir::Value lower, mlir::Value upper,
                          int64_t copies, const Pieces &carried);
  Result<Pieces> emitIterations(mlir::scf::ForOp loop, mlir::Value first, int64_t copies,
                                Pieces carried);
  Status lowerIf(mlir::scf::IfOp branch);

  llvm::DenseMap<mlir::Value, Pieces> replacements;
};

} // namespace tw
