#include "backend/simt/Prepare.h"

#include "backend/simt/Access.h"
#include "backend/simt/Facts.h"

#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// The passes over a row that is one tile differ in the padding that they load, if they mind it.
void shareLoads(Block *block) {
  SmallVector<tile::LoadOp> earlier;
  for (tile::LoadOp load : llvm::make_early_inc_range(block->getOps<tile::LoadOp>())) {
    auto *same = llvm::find_if(earlier, [&](tile::LoadOp other) {
      return llvm::equal(other->getOperands(), load->getOperands()) &&
             other.getType() == load.getType() && other.getMasked() == load.getMasked() &&
             (load.getAnyPadding() || other.getAnyPadding() ||
              other.getPadding() == load.getPadding());
    });
    if (same == earlier.end() || isWritten(load.getViewOp().getBuffer())) {
      earlier.push_back(load);
      continue;
    }
    if (!load.getAnyPadding()) {
      same->setPaddingAttr(load.getPadding());
      same->setAnyPadding(false);
    }
    load.replaceAllUsesWith(same->getResult());
    load.erase();
  }
}

/// Moves what a loop's dots take in every iteration out of the loop, loads included.
void hoistOperands(scf::ForOp loop) {
  if (loop.getOps<tile::DotOp>().empty())
    return;
  moveLoopInvariantCode(
      {&loop.getRegion()},
      [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      [](Operation *op, Region *) {
        return isa<tile::LoadOp, tile::GatherOp>(op) ? !isWritten(Access(op).buffer()) : isPure(op);
      },
      [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
}

/// Tiles that share nothing but a constant need not share a layout.
void unshareLeaves(func::FuncOp function) {
  SmallVector<Operation *> leaves;
  function.walk([&](Operation *op) {
    if (isa<arith::ConstantOp, tile::SplatOp, tile::IotaOp>(op) && isTile(op->getResult(0)))
      leaves.push_back(op);
  });
  for (Operation *leaf : leaves)
    while (!leaf->use_empty() && !leaf->hasOneUse())
      leaf->use_begin()->set(OpBuilder(leaf).clone(*leaf)->getResult(0));
}

} // namespace

void prepare(func::FuncOp function) {
  function.walk(shareLoads);
  function.walk(hoistOperands);
  unshareLeaves(function);
}

} // namespace tw::simt
