#include "graph/Indirect.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

#include "graph/IndirectDialect.cpp.inc"
#define GET_OP_CLASSES
#include "graph/IndirectOps.cpp.inc"

namespace tw::indirect {

void IndirectDialect::initialize() {
  addOperations<EitherOp, SortRowsOp, ScatterOp, SortOp, SendOp>();
}

void keepForm(Operation *graph, Form form) {
  Region &body = graph->getRegion(0);
  if (body.getOps<EitherOp>().empty())
    return;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body.front()))) {
    if (auto either = dyn_cast<EitherOp>(op))
      either.replaceAllUsesWith(form == Form::Direct ? either.getDirect() : either.getPortable());
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

Operation *findIn(Operation *kernel) {
  for (Operation &op : kernel->getRegion(0).getOps())
    if (isa<SortOp, SendOp>(op))
      return &op;
  return nullptr;
}

} // namespace tw::indirect
