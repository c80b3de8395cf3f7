// Emits a kernel's stages for one tile of its outer axes: each reduction, and then the write.
//
// Each stage walks the reduced axes with the loops that end the schedule's leaf. A reduction
// carries its accumulator through them in registers.
#pragma once

#include "tile/Words.h"

namespace tw::tile {

/// What remains of a completed nest.
struct Rest {
  const Nest *nest;
  std::span<const Loop> loops;

  explicit Rest(const Nest &nest) : nest(&nest), loops(nest.loops) {}
  Rest next(size_t count = 1) const {
    Rest rest = *this;
    rest.loops = loops.subspan(count);
    return rest;
  }
  Rest first(size_t count) const {
    Rest rest = *this;
    rest.loops = loops.first(count);
    return rest;
  }
  bool isLeaf() const { return nest->segments.empty(); }
  const Nest &firstLeaf() const {
    return isLeaf() ? *nest : Rest(nest->segments.front().nest).firstLeaf();
  }
  bool hasParallelLoop() const {
    return llvm::any_of(loops, [](const Loop &loop) { return loop.parallel; }) ||
           llvm::any_of(nest->segments, [](const Segment &segment) {
             return Rest(segment.nest).hasParallelLoop();
           });
  }
};

/// Where sums wait while loops further out still have terms for them.
struct UnfinishedSums {
  llvm::SmallVector<Array, 1> arrays; // one for each reduction
  mlir::Value start;                  // the progress along the reduced axes at which they begin
};

inline mlir::TypedAttr identityOf(kernel::ReduceOp reduce) {
  return kernel::identityOf(reduce.getCombiner(), reduce.getType());
}

class Stages {
public:
  Stages(const kernel::Kernel &kernel, int vectorAxis, const TilingPolicy &policy,
         IndexBuilder &builder, LoopEmitter &loops);

  /// `rest` has only reduced loops. With `sums`, the reductions are added to them and nothing
  /// follows.
  void emitTile(Rest rest, const Formulas &outer, const UnfinishedSums *sums);
  /// Computes and stores what the kernel writes, once `formulas` know its reductions.
  void emitWrites(Formulas &formulas) const;
  /// Starts an iteration of the first of `rest`'s loops, by packing what it asks for.
  Formulas enter(Rest rest, Formulas formulas);
  /// The dimensions of a leaf's tiles along `wanted`.
  Dims dimsOf(const Nest &leaf, kernel::AxisSet wanted) const;
  /// A number that grows with the start of each reduced range.
  mlir::Value progressOf(const Ranges &ranges);

  /// Has `formulas` emit the kernel's inner dot with the loops that end `rest`. Gives those before.
  Rest takeInnerLoops(Rest rest, Formulas &formulas);
  /// Adds one tile of a dot to `accumulator`. `lhs` is its left factor, if that is at hand.
  mlir::Value emitDot(kernel::Contraction dot, const Formulas &formulas, mlir::Value accumulator,
                      mlir::Value lhs = {});
  mlir::Value join(kernel::Combiner combiner, mlir::Value total, mlir::Value term);
  int axisOf(const std::string &name) const { return *kernel.space().find(name); }

  Status status; // the first fault
  const kernel::Kernel &kernel;
  const std::vector<Axis> &axes;
  const int vectorAxis;
  const TilingPolicy &policy;
  IndexBuilder &builder;
  LoopEmitter &loops;

private:
  /// Reductions that walk their axes together.
  using Pass = llvm::ArrayRef<kernel::ReduceOp>;

  /// The dot that a leaf makes of `reduce`, if it makes one.
  const kernel::Contraction *dotOf(kernel::ReduceOp reduce, const Nest &leaf) const;
  bool takesWords(const Nest &leaf) const;
  bool packsWords(Rest rest, Packed operand) const;
  mlir::Value emitWordDot(const Formulas &formulas, mlir::Value accumulator);
  Tiles emitPass(Pass pass, Rest rest, Formulas &formulas);
  Tiles accumulate(Pass pass, Rest rest, const Formulas &formulas, const Tiles &totals);
  Tiles joinAll(Pass pass, const Tiles &totals, const Tiles &terms);
  mlir::Value emitTerm(kernel::ReduceOp reduce, Formulas formulas);
  mlir::Value emitScan(Rest rest, const Formulas &formulas, mlir::Value before, mlir::Value sofar);
  void prefetchFor(mlir::Operation *stage, Formulas &formulas) const;
  void addToSums(const Tiles &parts, Formulas &formulas, const UnfinishedSums &sums);

  mlir::Value written;
  mlir::Value kept; // what the last reduction leaves in the output for the write, if anything
  std::optional<WordForm> wordForm;
};

} // namespace tw::tile
