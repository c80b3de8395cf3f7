#include "reference/Body.h"

#include "graph/Diagnostics.h"
#include "graph/GraphDialect.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tw::reference {
namespace {

/// A tensor.extract from `source`, which is known whole. Its operands are the indices.
RowOp extraction(const Tensor &source, Type type) {
  const bool isReal = isa<FloatType>(type);
  const int bits = bitsOf(type);
  return [=, &source](const Cell *const *operands, Cell *result, int count) {
    std::vector<int64_t> index(source.known().size());
    for (int lane = 0; lane < count; ++lane) {
      bool isExact = true;
      bool isInside = true;
      for (auto [dim, set] : llvm::enumerate(source.known())) {
        index[dim] = operands[dim][lane].integer.value;
        isExact &= operands[dim][lane].integer.isExact();
        isInside &= index[dim] >= 0 && index[dim] < set.extent();
      }
      Cell cell = isReal ? Cell(Real::exactly(0)) : Cell(Integer::exactly(0));
      if (isInside)
        cell = source.at(index);
      if (!isExact)
        cell = isReal ? Cell(Real::anything(cell.real.value))
                      : Cell(Integer::anything(cell.integer.value, bits));
      result[lane] = cell;
    }
  };
}

} // namespace

std::vector<int64_t> shapeAt(Value value, std::span<const int64_t> symbols) {
  std::vector<int64_t> shape;
  for (const SizeExpr &size : graph::shapeOf(value.getType()))
    shape.push_back(size.evaluate(symbols));
  return shape;
}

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

Result<Body> Body::leadingTo(Value result, Block &block, const Scalars &scalars,
                             const Tensors &tensors) {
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
      Step step{.result = body.row(value)};
      ValueRange operands = op.getOperands();
      if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
        step.op = extraction(tensors.at(extract.getTensor()), value.getType());
        operands = extract.getIndices();
      } else {
        TW_TRY(step.op, rowOpFor(value));
      }
      for (const Value operand : operands)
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
