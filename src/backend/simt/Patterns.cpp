#include "backend/simt/Patterns.h"

#include "tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::simt {
namespace {

bool dependsOnProgramId(Value index) {
  Operation *op = index.getDefiningOp();
  return op != nullptr &&
         (isa<tile::ProgramIdOp>(op) || llvm::any_of(op->getOperands(), dependsOnProgramId));
}

} // namespace

bool laterProgramsRunLonger(Operation *function) {
  return hasOp<scf::ForOp>(function, [](scf::ForOp loop) {
    return loop.getNumResults() > 1 && getConstantIntValue(loop.getLowerBound()) &&
           dependsOnProgramId(loop.getUpperBound());
  });
}

bool isRoundedWeight(Operation *exp) {
  auto roundsWeights = [](tile::DotOp dot) {
    return dot.getLhs().getDefiningOp<arith::TruncFOp>() &&
           !dot.getLhs().getType().getElementType().isF32();
  };
  return exp->hasAttr(kernel::kNotPositiveAttr) &&
         getElementTypeOrSelf(exp->getResult(0)).isF32() &&
         hasOp<tile::DotOp>(exp->getParentOfType<func::FuncOp>(), roundsWeights);
}

} // namespace tw::simt
