// What a loop with dots among other work, such as attention's, keeps in shared memory.
//
// An operand that is the same in each iteration is put there once, before the loop. The loads that
// can be copied asynchronously go through a pipeline, whether a dot takes them or not. Whatever
// does not fit is left to the op that needs it. Operands that are loaded in blocks are only brought
// into the cache, `stages - 1` iterations ahead.
#pragma once

#include "backend/simt/Dot.h"

#include <map>

namespace tw::simt {

/// Whether only dots need this load or widening, which fetch it by themselves.
bool isLeftToDots(mlir::Operation *op);

class StagedLoop {
public:
  /// Emits what comes before the loop. The pipeline has at most `range.stages`.
  StagedLoop(const Thread &thread, SharedMemory &shared, const Values &values,
             mlir::scf::ForOp loop, Pipeline::Loop range);

  /// This leaves the body's scalars, and its induction variable, at a later position.
  void enterIteration(mlir::Value position) const;
  /// For the ops of the loop's own block.
  Dot &dotFor(tile::DotOp op) { return dots.at(op); }
  /// Empty unless the pipeline has fetched it.
  Pieces read(mlir::Value loaded) const;
  /// Emits what follows the loop.
  void finish();

private:
  void keepInvariants(mlir::scf::ForOp loop);
  void startPipeline(mlir::scf::ForOp loop);
  /// What could be kept, if the dots are still to have room for all but `placed`.
  int64_t roomWith(llvm::function_ref<bool(const StagedTile &)> placed);
  Address keep(int64_t bytes);
  void prefetchBlocks(mlir::Value position) const;

  const Thread &thread;
  SharedMemory &shared;
  const Values &values;
  std::map<mlir::Operation *, Dot> dots;
  std::map<mlir::Operation *, StagedTile> loads;
  Pipeline::Loop range;
  llvm::SmallVector<const BlockOperand *> blocks; // those that the loop changes
  TileGroup invariants;
  std::optional<Pipeline> pipeline;
  int64_t keptBytes = 0;
};

} // namespace tw::simt
