#include "graph/fusion/Ops.h"
#include "graph/rewrite/Numbers.h"
#include "graph/rewrite/Rewrites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// The dimensions of a product's result that its weights have too.
struct Columns {
  Shape sizes;
  AffineMap ofResult;     // a column, for an element of the result
  AffineMap toResult;     // some element of the result, for a column
  AffineMap fromWeights;  // some element of the result, for a weight
  llvm::BitVector others; // the remaining dimensions, unless they have size 1

  bool explain(const Indexed &amount) const {
    return !amount.map || llvm::none_of(others.set_bits(), [&](unsigned dim) {
      return amount.map.isFunctionOfDim(dim);
    });
  }
};

Columns columnsOf(linalg::GenericOp product, OpOperand &weights) {
  MLIRContext *context = product.getContext();
  const AffineMap ofWeights = product.getMatchingIndexingMap(&weights);
  const AffineMap ofResult = product.getIndexingMapsArray().back();
  const Shape shape = shapeOf(product.getResult(0).getType());
  Columns columns;
  SmallVector<AffineExpr> dims;
  SmallVector<AffineExpr> toResult(shape.size(), getAffineConstantExpr(0, context));
  SmallVector<AffineExpr> fromWeights = toResult;
  for (auto [dim, size, loop] : llvm::enumerate(shape, ofResult.getResults())) {
    const std::optional<unsigned> own = ofWeights.getResultPosition(loop);
    columns.others.push_back(!own && size != 1);
    if (!own)
      continue;
    toResult[dim] = getAffineDimExpr(dims.size(), context);
    fromWeights[dim] = getAffineDimExpr(*own, context);
    dims.push_back(getAffineDimExpr(dim, context));
    columns.sizes.push_back(size);
  }
  columns.ofResult = AffineMap::get(shape.size(), 0, dims, context);
  columns.toResult = AffineMap::get(dims.size(), 0, toResult, context);
  columns.fromWeights = AffineMap::get(ofWeights.getNumResults(), 0, fromWeights, context);
  return columns;
}

/// An extreme scale would take the terms of a sum out of range, and infinite terms can make a NaN.
bool isModerate(const Indexed &scale) {
  constexpr double kLargest = 0x1p20;
  const auto numbers = numbersOf(scale.value);
  return numbers && llvm::all_of(*numbers, [](double number) {
           return std::abs(number) >= 1 / kLargest && std::abs(number) <= kLargest;
         });
}

void foldScales(Editor &editor, linalg::GenericOp product, OpOperand &weights) {
  const Columns columns = columnsOf(product, weights);
  SmallVector<Adjustment> chain;
  Value last = product.getResult(0);
  for (std::optional<Adjustment> next; (next = editor.adjustmentOf(last)) &&
                                       columns.explain(next->amount) &&
                                       (!next->scales() || isModerate(next->amount));) {
    chain.push_back(*next);
    last = next->op.getResult(0);
  }
  if (llvm::none_of(chain, [](const Adjustment &step) { return step.scales() && step.amount.map; }))
    return;

  editor.insertBefore(product);
  Value shift;
  for (const Adjustment &step : chain) {
    const OperationName arithmetic = step.arithmetic->getName();
    if (step.scales())
      weights.set(
          editor.adjust(arithmetic, weights.get(), step.amount.within(columns.fromWeights)));
    else if (!shift)
      shift = editor.zeros(columns.sizes, getElementTypeOrSelf(last));
    if (shift)
      shift = editor.adjust(arithmetic, shift, step.amount.within(columns.toResult));
  }
  if (shift)
    shift.getDefiningOp()->setAttr(kStoredAttr, editor.builder.getUnitAttr());
  editor.insertBefore(last.getDefiningOp());
  const OperationName add(arith::AddFOp::getOperationName(), product.getContext());
  last.replaceAllUsesWith(shift
                              ? editor.adjust(add, product.getResult(0), {shift, columns.ofResult})
                              : product.getResult(0));
}

/// The scaling by one number that `factor` is, or is a view of, if nothing else uses it.
std::optional<Adjustment> scalingBehind(const Editor &editor, Value factor) {
  Operation *op = factor.getDefiningOp();
  if (op == nullptr || !factor.hasOneUse())
    return std::nullopt;
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      isa<ReshapeOp>(op) || (generic && isView(op) && generic.getNumDpsInputs() == 1 &&
                             generic.payloadUsesValueFromOperand(generic.getDpsInputOperand(0))))
    return scalingBehind(editor, op->getOperand(0));
  const std::optional<Adjustment> found = editor.asAdjustment(op);
  const bool isOneNumber = found && elementCount(shapeOf(found->amount.value.getType())) == 1;
  return isOneNumber && found->scales() && isModerate(found->amount) ? found : std::nullopt;
}

} // namespace

void foldScalesIntoWeights(Editor &editor) {
  for (linalg::GenericOp product : editor.products())
    for (OpOperand *factor : product.getDpsInputOperands())
      if (editor.isOwnWeights(factor->get()) && !editor.isKnown(product.getResult(0)) &&
          product.getMatchingIndexingMap(factor).isProjectedPermutation(
              /*allowZeroInResults=*/true))
        foldScales(editor, product, *factor);
}

void gatherScalesOfFactors(Editor &editor) {
  for (linalg::GenericOp product : editor.products()) {
    OpOperand &lhs = *product.getDpsInputOperand(0);
    std::optional<Adjustment> moved = scalingBehind(editor, product.getInputs().back());
    if (!moved || !scalingBehind(editor, lhs.get()))
      continue;
    Indexed amount = moved->amount;
    if (amount.map)
      amount.map = AffineMap::get(
          shapeOf(lhs.get().getType()).size(), 0,
          SmallVector(amount.map.getNumResults(), editor.builder.getAffineConstantExpr(0)),
          product.getContext());
    editor.insertBefore(product);
    lhs.set(editor.adjust(moved->arithmetic->getName(), lhs.get(), amount));
    moved->op.getResult(0).replaceAllUsesWith(moved->source);
  }
}

} // namespace tw::graph
