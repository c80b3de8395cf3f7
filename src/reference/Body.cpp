#include "reference/Body.h"

#include "graph/Diagnostics.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tw::reference {

Failure cannotEvaluate(Operation *op) {
  return fail(ErrorKind::Unsupported, "the reference cannot evaluate this '{}'",
              op->getName().getStringRef().str())
      .at(sourceLocationOf(op->getLoc()));
}

Result<RowOp> rowOpFor(OpResult result) {
  Operation *op = result.getOwner();
  if (!elementTypeOf(result.getType()) || !llvm::all_of(op->getOperandTypes(), [](Type type) {
        return elementTypeOf(type).has_value();
      }))
    return cannotEvaluate(op);
  for (const auto find : {floatOp, integerOp, mixedOp})
    if (RowOp found = find(result))
      return found;
  return cannotEvaluate(op);
}

Result<Body> Body::leadingTo(Value result, Block &block, const Scalars &scalars) {
  Body body;
  body.result = result;
  const auto need = [&](Value value) {
    const auto [place, isNew] = body.rows.try_emplace(value, kRowLength);
    if (isNew && value.getParentBlock() != &block)
      std::ranges::fill(place->second, scalars.lookup(value));
    else if (isNew && (isa<BlockArgument>(value) || value.getDefiningOp<linalg::IndexOp>()))
      body.inputValues.push_back(value);
    return place->second.data();
  };
  need(result);
  for (Operation &op : llvm::reverse(block))
    for (const OpResult value : op.getResults()) {
      if (!body.rows.contains(value) || isa<linalg::IndexOp>(op))
        continue;
      TW_TRY(RowOp rowOp, rowOpFor(value));
      Step step{.op = std::move(rowOp), .result = body.row(value)};
      for (const Value operand : op.getOperands())
        step.operands.push_back(need(operand));
      body.steps.push_back(std::move(step));
    }
  std::ranges::reverse(body.steps);
  return body;
}

const Cell *Body::run(int count) {
  for (const Step &step : steps)
    step.op(step.operands.data(), step.result, count);
  return row(result);
}

} // namespace tw::reference
