// Emits a tile.dot, alone or with the loop along the depth that it stands in.
//
// Such a loop becomes a pipeline. Shared memory has `stages` slots, each for one tile of both
// operands, and the tile that is fetched is `stages - 1` ahead of the one that is multiplied:
//
//   fetch tiles 0 and 1; wait for tile 0; barrier
//   for i:  begin to fetch tile i + 2;  multiply tile i;  wait for tile i + 1;  barrier
//
// An operand is copied asynchronously where the chip and its alignment allow. Otherwise it waits in
// registers while the tile is multiplied. Tiles past the end are zeros and cost no memory traffic.
#pragma once

#include "backend/simt/Access.h"
#include "backend/simt/DotPlan.h"
#include "backend/simt/SharedMemory.h"

namespace tw::simt {

/// The dot of a loop that does nothing but load its operands and accumulate it, or null.
tile::DotOp pipelinedDotOf(mlir::scf::ForOp loop);

class Dot {
public:
  /// What the values of the tile function have become.
  struct Values {
    std::function<Pieces(mlir::Value)> piecesOf;
    std::function<const Layout &(mlir::Value)> layoutOf;
  };
  struct Loop {
    mlir::Value lower;
    mlir::Value upper;
    int64_t step;
    int64_t stages; // at least 2
    /// Emits the loop body's scalars for one value of the induction variable.
    llvm::function_ref<void(mlir::Value)> enterIteration;
  };

  Dot(const Thread &thread, SharedMemory &shared, tile::DotOp op, Values values);

  int64_t stageBytes() const { return operands[1].offset + operands[1].bytes(); }
  bool copiesAsync() const { return operands[0].isAsync || operands[1].isAsync; }

  /// Both take and give tiles in the layout of the dot's result.
  Pieces emit(const Pieces &accumulator);
  Pieces emitPipeline(const Loop &loop, const Pieces &accumulator);

private:
  struct Operand {
    mlir::Value value;
    tile::LoadOp load; // null if the operand is computed
    mlir::Type type;
    std::array<int64_t, 2> dims;
    Layout fragment;
    SharedLayout shared;
    SharedAccess write;
    SharedAccess read;
    bool isAsync = false;
    int64_t offset = 0; // in a stage

    int64_t bytes() const { return roundUp(shared.bytes(), kBankRowBytes); }
  };
  /// Something for each operand.
  using Pair = std::array<Pieces, 2>;

  Operand planOperand(mlir::Value value, std::array<int64_t, 2> dims, const Layout &fragment) const;
  SharedAddresses addresses(const Operand &operand, const SharedAccess &access,
                            mlir::Value slot) const;
  /// `slot` is the stage's offset. Gives the words that still have to be written.
  Pair beginFetch(mlir::Value slot, mlir::Value enabled) const;
  Words beginFetch(const Operand &operand, mlir::Value slot, mlir::Value enabled) const;
  void finishFetch(const Pair &words, mlir::Value slot) const;
  /// Makes all but the last `fetchesLeft` fetches visible to the block.
  void awaitFetches(int64_t fetchesLeft) const;

  Pair readFragments(mlir::Value slot, int64_t step) const;
  /// The digits of a fragment's pieces, given those of its elements.
  Digits pieceDigits(const Digits &elements) const;
  void multiply(const Pair &fragments, Pieces &sums) const;
  /// Multiplies all steps but the last, and gives that one's fragments.
  Pair multiplyUpToLast(Pair first, mlir::Value slot, Pieces &sums) const;

  bool isSliced() const;
  Pieces startSums(const Pieces &accumulator) const;
  Pieces finishSums(Pieces sums, const Pieces &accumulator) const;

  const Thread &thread;
  SharedMemory &shared;
  tile::DotOp op;
  Values values;
  DotPlan plan;
  std::array<Operand, 2> operands;
  Address workspace;
};

} // namespace tw::simt
