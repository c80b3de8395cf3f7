// A program's number is a mixed-radix number with a digit for each level of parallel loops.
// Loops that stand side by side, as those of two segments do, share the same digits.
#include "tile/Tiling.h"

#include "tile/IndexBuilder.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// The ops of one kind below `root` that no parallel loop below `root` encloses.
template <typename Op>
SmallVector<Op> outermost(Operation *root) {
  SmallVector<Op> found;
  root->getRegion(0).walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto wanted = dyn_cast<Op>(op))
      found.push_back(wanted);
    return isa<ParallelOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return found;
}

SizeExpr programsIn(Operation *root) {
  std::optional<SizeExpr> most;
  for (ParallelOp loop : outermost<ParallelOp>(root)) {
    const SizeExpr count = loop.getMaxTrips().getSizes().front() * programsIn(loop);
    most = most ? max(*most, count) : count;
  }
  // Work beside the parallel loops needs a program even when they have no iteration.
  return !most ? 1 : outermost<StoreOp>(root).empty() ? *most : max(*most, 1);
}

bool writesResults(Operation *op) {
  return op
      ->walk([](StoreOp store) {
        return isa<BlockArgument>(store.getViewOp().getBuffer()) ? WalkResult::interrupt()
                                                                 : WalkResult::advance();
      })
      .wasInterrupted();
}

bool holdsParallelLoop(Operation *op) {
  return op->walk([](ParallelOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

class Assigner {
public:
  explicit Assigner(func::FuncOp function) : builder(function, {}) {}

  /// `id` counts the programs that run `root`'s body. They may be more than its loops need, unless
  /// each loop so far has been the only work in the one around it.
  void assign(Operation *root, Value id, bool isAlone) {
    const SmallVector<ParallelOp> loops = outermost<ParallelOp>(root);
    if (!loops.empty())
      leaveSerialWorkToFirst(root, id);
    for (ParallelOp loop : loops)
      replace(loop, id, isAlone && loops.size() == 1 && outermost<StoreOp>(root).empty());
  }

  IndexBuilder builder;

private:
  /// A segment without a parallel loop, beside one that has one, must still run only once.
  void leaveSerialWorkToFirst(Operation *root, Value id) {
    for (Region &region : root->getRegions())
      for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
        if (isa<ParallelOp>(op) || !writesResults(&op))
          continue;
        if (holdsParallelLoop(&op)) {
          leaveSerialWorkToFirst(&op, id);
          continue;
        }
        builder.setInsertionPoint(&op);
        builder.when(builder.compare(arith::CmpIPredicate::eq, id, builder.valueOf(0)),
                     [&] { op.moveBefore(builder.getBlock(), builder.getInsertionPoint()); });
      }
  }

  void replace(ParallelOp loop, Value id, bool isAlone) {
    builder.setInsertionPoint(loop);
    const SizeExpr innerCount = programsIn(loop);
    const Value inner = builder.valueOf(innerCount.constant() ? innerCount : max(innerCount, 1));
    const Value step = builder.valueOf(static_cast<int64_t>(loop.getStep()));
    const Value iteration = builder.createOrFold<arith::DivUIOp>(id, inner);
    const Value start = builder.add(loop.getLower(), builder.mul(iteration, step));
    assign(loop, builder.createOrFold<arith::RemUIOp>(id, inner), isAlone);

    builder.setInsertionPoint(loop);
    auto inlineBody = [&] {
      IRRewriter(builder).inlineBlockBefore(loop.getBody(), builder.getBlock(),
                                            builder.getInsertionPoint(), start);
    };
    if (isAlone && loop.getExact())
      inlineBody();
    else
      builder.when(builder.compare(arith::CmpIPredicate::slt, start, loop.getUpper()), inlineBody);
    loop.erase();
  }
};

} // namespace

SizeExpr assignPrograms(func::FuncOp function) {
  SizeExpr programs = programsIn(function);
  Assigner assigner(function);
  assigner.assign(function, ProgramIdOp::create(assigner.builder), true);
  IRRewriter rewriter(function.getContext());
  (void)runRegionDCE(rewriter, function->getRegions());
  return programs;
}

} // namespace tw::tile
