// Emits a tile.dot, alone or with the loop along the depth that it stands in.
//
// Its operands are read from shared memory, unless the threads hold the left one just as they need
// it. That is so where it comes from another dot, as attention's weights do. Where the chip can
// load blocks, and all the loaded operands allow it, they skip shared memory.
#pragma once

#include "backend/simt/BlockLoads.h"
#include "backend/simt/DotPlan.h"
#include "backend/simt/Staging.h"

namespace tw::simt {

/// The dot of a loop that does nothing but load its operands and accumulate it, or null.
tile::DotOp pipelinedDotOf(mlir::scf::ForOp loop);

class Dot {
public:
  Dot(const Thread &thread, SharedMemory &shared, tile::DotOp op, const Values &values)
      : Dot(thread, shared, op, values, DotPlan(op, thread.vendor, thread.block)) {}
  Dot(const Thread &thread, SharedMemory &shared, tile::DotOp op, const Values &values,
      DotPlan chosen);

  /// The operands that pass through shared memory. A loop around the dot may place and fetch them.
  llvm::SmallVector<StagedTile *, 2> stagedOperands();
  /// Those that no loop has placed.
  TileGroup ownOperands();
  llvm::SmallVector<const BlockOperand *, 2> blockOperands() const;

  /// Both take and give tiles in the layout of the dot's result.
  Pieces emit(const Pieces &accumulator);
  /// A tile that is not copied asynchronously waits in registers while another is multiplied.
  Pieces emitPipeline(const Pipeline::Loop &loop, const Pieces &accumulator);

private:
  struct Operand {
    mlir::Value factor; // what the dot takes
    mlir::Value stored; // the same, before a widening
    std::array<int64_t, 2> dims;
    Layout fragment;
    Digits packed; // of the elements that share a piece of the fragment
    std::optional<BlockOperand> blocks;
    std::optional<StagedTile> staged;
  };
  /// Something for each operand.
  using Pair = std::array<Pieces, 2>;

  /// `own` is the instruction's layout, and empty without one.
  Operand describe(mlir::Value factor, std::array<int64_t, 2> dims, const Layout &fragment,
                   const Layout &own) const;
  bool planBlocks();
  void planStaging(Operand &operand) const;
  /// Words for a matrix instruction, and otherwise elements of the sums' type.
  Pieces fragmentOf(const Operand &operand, int64_t step) const;
  Pieces elementsOf(const Operand &operand, int64_t step) const;
  Pair readFragments(int64_t step) const;
  void multiply(const Pair &fragments, Pieces &sums) const;
  /// Multiplies all steps but the last, and gives that one's fragments.
  Pair multiplyUpToLast(Pair first, Pieces &sums) const;
  void multiplyAll(Pieces &sums) const;
  bool walksStepsInLoop() const;
  Pieces widened(const Operand &operand, const Pieces &elements) const;

  bool isSliced() const;
  Pieces startSums(const Pieces &accumulator) const;
  Pieces finishSums(Pieces sums, const Pieces &accumulator) const;

  const Thread &thread;
  SharedMemory &shared;
  const Values &values;
  mlir::Value result;
  mlir::Type sumType;
  DotPlan plan;
  MatrixInstruction instruction; // empty for FMA
  std::array<Operand, 2> operands;
};

} // namespace tw::simt
