#include "graph/rewrite/Editor.h"

#include "graph/Kernel.h"
#include "graph/fusion/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::graph {
namespace {

/// A narrower float would be rounded once more than the program asks for.
bool isWideFloat(Value tensor) {
  return isa<Float32Type, Float64Type>(getElementTypeOrSelf(tensor));
}

bool hasFixedSize(Operation &op) {
  const auto isFixed = [](const Shape &sizes) {
    return llvm::all_of(sizes, [](const SizeExpr &size) { return size.constant(); });
  };
  if (auto slice = dyn_cast<SliceOp>(op); slice && !isFixed(slice.getStarts().getSizes()))
    return false;
  auto size = dyn_cast<SizeOp>(op);
  return op.getNumResults() == 1 &&
         isFixed(size ? size.getSize().getSizes() : shapeOf(op.getResult(0).getType()));
}

bool isPlainProduct(linalg::GenericOp op) {
  if (op.getNumDpsInputs() != 2 || !isContraction(op) || op->hasAttr(kernel::kScheduleAttr))
    return false;
  Block &body = *op.getBody();
  const auto product = m_Op<arith::MulFOp>(matchers::m_Val(body.getArgument(0)),
                                           matchers::m_Val(body.getArgument(1)));
  auto sum = m_Op<arith::AddFOp>(matchers::m_Val(body.getArgument(2)), product);
  auto start = op.getOutputs().front().getDefiningOp<linalg::FillOp>();
  return isWideFloat(op.getResult(0)) &&
         op.getIndexingMapsArray().back().isProjectedPermutation() &&
         matchPattern(body.getTerminator()->getOperand(0), sum) && start &&
         matchPattern(start.value(), m_PosZeroFloat());
}

} // namespace

bool Adjustment::scales() const { return isa<arith::MulFOp, arith::DivFOp>(arithmetic); }

Editor::Editor(func::FuncOp function)
    : builder(function.getLoc(), function.getContext()), body(function.front()) {
  findKnownValues();
}

void Editor::findKnownValues() {
  known.clear();
  for (Operation &op : body) {
    const auto needsNothingElse = [&](Operation *part) {
      return llvm::all_of(part->getOperands(),
                          [&](Value it) { return it.getParentBlock() != &body || isKnown(it); })
                 ? WalkResult::advance()
                 : WalkResult::interrupt();
    };
    if (hasFixedSize(op) && !op.walk(needsNothingElse).wasInterrupted())
      known.insert(op.getResult(0));
  }
}

SmallVector<linalg::GenericOp> Editor::products() {
  return llvm::filter_to_vector(body.getOps<linalg::GenericOp>(), isPlainProduct);
}

bool Editor::isOwnWeights(Value value) const {
  if (!isKnown(value) || !value.hasOneUse())
    return false;
  Operation *op = value.getDefiningOp();
  return !isView(op) || (op->getNumOperands() > 0 && isOwnWeights(op->getOperand(0)) &&
                         elementCount(shapeOf(value.getType())) ==
                             elementCount(shapeOf(op->getOperand(0).getType())));
}

std::optional<Adjustment> Editor::asAdjustment(Operation *op) const {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  if (!generic || generic.getNumReductionLoops() != 0 || op->hasAttr(kernel::kScheduleAttr) ||
      !generic.getIndexingMapsArray().back().isIdentity() || !isWideFloat(op->getResult(0)))
    return std::nullopt;
  Operation *arithmetic = generic.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(arithmetic) ||
      arithmetic->getParentOp() != op)
    return std::nullopt;
  const auto indexed = [&](Value scalar) -> Indexed {
    auto argument = dyn_cast<BlockArgument>(scalar);
    if (!argument || argument.getOwner() != generic.getBody())
      return {scalar};
    OpOperand *operand = generic.getMatchingOpOperand(argument);
    return {operand->get(), generic.getMatchingIndexingMap(operand)};
  };
  Indexed source = indexed(arithmetic->getOperand(0));
  Indexed amount = indexed(arithmetic->getOperand(1));
  if (isKnown(source.value) && arithmetic->hasTrait<OpTrait::IsCommutative>())
    std::swap(source, amount);
  const Shape shape = shapeOf(op->getResult(0).getType());
  if (!isKnown(amount.value) || isKnown(source.value) || !source.map ||
      source.value.getType() != op->getResult(0).getType())
    return std::nullopt;
  for (auto [dim, index] : llvm::enumerate(source.map.getResults()))
    if (shape[dim] != 1 && index != getAffineDimExpr(dim, op->getContext()))
      return std::nullopt;
  return Adjustment{generic, arithmetic, source.value, amount};
}

std::optional<Adjustment> Editor::adjustmentOf(Value value) const {
  const std::optional<Adjustment> found =
      value.hasOneUse() ? asAdjustment(*value.user_begin()) : std::nullopt;
  return found && found->source == value ? found : std::nullopt;
}

void Editor::insertBefore(Operation *op) {
  if (!std::exchange(isEdited, true))
    for (Operation *ahead : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(body))))
      if (ahead->getNumResults() == 1 && isKnown(ahead->getResult(0)) && ahead != &body.front())
        ahead->moveBefore(&body.front());
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
}

Value Editor::empty(const Shape &shape, Type elementType) {
  SmallVector<Value> sizes;
  for (const SizeExpr &size : shape)
    if (!size.constant())
      sizes.push_back(SizeOp::create(builder, size));
  return tensor::EmptyOp::create(builder, tensorType(shape, elementType), sizes);
}

Value Editor::zeros(const Shape &shape, Type elementType) {
  const Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(elementType));
  return linalg::FillOp::create(builder, zero, empty(shape, elementType)).getResult(0);
}

Value Editor::adjust(OperationName arithmetic, Value source, const Indexed &amount) {
  const Shape shape = shapeOf(source.getType());
  const Type type = getElementTypeOrSelf(source);
  SmallVector<Value> inputs{source};
  SmallVector<AffineMap> maps(2, builder.getMultiDimIdentityMap(shape.size()));
  if (amount.map) {
    inputs.push_back(amount.value);
    maps.insert(maps.begin() + 1, amount.map);
  }
  const auto addBody = [&](OpBuilder &nested, Location place, ValueRange elements) {
    Operation *result = nested.create(place, arithmetic.getIdentifier(),
                                      {elements[0], amount.map ? elements[1] : amount.value}, type);
    linalg::YieldOp::create(nested, place, result->getResult(0));
  };
  const SmallVector<utils::IteratorType> loops(shape.size(), utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, source.getType(), inputs, empty(shape, type), maps,
                                   loops, addBody)
      .getResult(0);
}

void Editor::finish() {
  if (!std::exchange(isEdited, false))
    return;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (op.getNumResults() == 1 && op.use_empty())
      op.erase();
  findKnownValues();
}

} // namespace tw::graph
