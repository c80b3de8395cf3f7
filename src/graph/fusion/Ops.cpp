#include "graph/fusion/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tw::graph {
namespace {

SmallVector<OpOperand *> usedInputs(linalg::GenericOp op) {
  return llvm::filter_to_vector(op.getDpsInputOperands(), [&](OpOperand *input) {
    return isa<TensorType>(input->get().getType()) && op.payloadUsesValueFromOperand(input);
  });
}

template <typename Scalar>
bool holds(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && !generic.getBody()->getOps<Scalar>().empty();
}

bool reduces(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && generic.getNumReductionLoops() > 0;
}

/// The nearest op that `isWanted`, at most a few elementwise ops and views before `value`.
Operation *findBefore(Value value, function_ref<bool(Operation *)> isWanted) {
  constexpr size_t kMostOps = 24;
  SmallVector<Value> open{value};
  for (size_t next = 0; next < std::min(open.size(), kMostOps); ++next) {
    Operation *op = open[next].getDefiningOp();
    if (op != nullptr && isWanted(op))
      return op;
    if (auto reshape = dyn_cast_if_present<ReshapeOp>(op))
      open.push_back(reshape.getSource());
    else if (auto generic = dyn_cast_if_present<linalg::GenericOp>(op); generic && !reduces(op))
      for (const OpOperand *input : usedInputs(generic))
        open.push_back(input->get());
  }
  return nullptr;
}

/// The ops that take `op`'s result, looking through views and casts.
SmallVector<Operation *> usersAfterCasts(Operation *op) {
  SmallVector<Operation *> found;
  for (SmallVector<Operation *> open{op}; !open.empty();)
    for (Operation *user : open.pop_back_val()->getUsers()) {
      auto generic = dyn_cast<linalg::GenericOp>(user);
      const bool passesOn = generic ? isView(user) || isWidening(generic) : isa<ReshapeOp>(user);
      (passesOn ? open : found).push_back(user);
    }
  return found;
}

} // namespace

bool isContraction(linalg::GenericOp op) {
  const SmallVector<OpOperand *> inputs = usedInputs(op);
  return reduces(op) && inputs.size() > 1 && llvm::any_of(inputs, [&](OpOperand *input) {
           return !op.getMatchingIndexingMap(input).isPermutation();
         });
}

bool isView(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return isa<linalg::FillOp, tensor::EmptyOp, ReshapeOp, SliceOp>(op);
  return !reduces(op) && llvm::hasSingleElement(*generic.getBody());
}

bool isWidening(linalg::GenericOp op) {
  return !reduces(op) && op.getBody()->getOperations().size() == 2 &&
         isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(op.getBody()->front());
}

bool isPattern(linalg::GenericOp op) {
  return !reduces(op) && usedInputs(op).empty() && !holds<tensor::ExtractOp>(op) &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0));
}

int64_t bodyCost(linalg::GenericOp op) {
  constexpr int64_t kCostOfGather = 8;
  int64_t cost = 0;
  for (Operation &scalar : op.getBody()->without_terminator())
    if (!isa<linalg::IndexOp, arith::IndexCastOp>(scalar))
      cost += isa<tensor::ExtractOp>(scalar) ? kCostOfGather : kernel::costOf(&scalar);
  return cost;
}

Result<Shape> loopSizes(linalg::GenericOp op) {
  std::vector<std::optional<SizeExpr>> found(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [expr, size] : llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                                       shapeOf(operand.get().getType())))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        found[dim.getPosition()] = size;
  if (found.size() > kMaxLoops || llvm::is_contained(found, std::nullopt))
    return fail(ErrorKind::Unsupported,
                "an op may have up to {} loops, and each must index some dimension by itself",
                kMaxLoops);
  Shape sizes;
  for (const std::optional<SizeExpr> &size : found)
    sizes.push_back(*size);
  return sizes;
}

Shape reducedSizes(linalg::GenericOp op, const Shape &loopSizes) {
  Shape reduced;
  for (auto [kind, size] : llvm::zip(op.getIteratorTypesArray(), loopSizes))
    if (kind == utils::IteratorType::reduction && size != 1)
      reduced.push_back(size);
  if (reduced.empty() && isContraction(op))
    reduced.emplace_back(1);
  return reduced;
}

Indices loopsAt(linalg::GenericOp op, const Indices &result) {
  Indices loops(op.getNumLoops());
  for (auto [expr, index] : llvm::zip(op.getIndexingMapsArray().back().getResults(), result))
    loops[cast<AffineDimExpr>(expr).getPosition()] = index;
  return loops;
}

Indices indicesBeforeSlice(SliceOp slice, const Indices &result) {
  Indices before;
  for (auto [start, step, index] :
       llvm::zip_equal(slice.getStarts().getSizes(), slice.getSteps(), result))
    before.push_back(start + index * step);
  return before;
}

Value originOf(ReshapeOp reshape) {
  while (auto earlier = reshape.getSource().getDefiningOp<ReshapeOp>())
    reshape = earlier;
  return reshape.getSource();
}

std::optional<SoftmaxDot> findSoftmaxDot(linalg::GenericOp contraction) {
  for (OpOperand *input : usedInputs(contraction)) {
    Operation *power = findBefore(
        input->get(), [](Operation *op) { return !reduces(op) && holds<math::ExpOp>(op); });
    if (power == nullptr)
      continue;
    SoftmaxDot found{.weights = input,
                     .maximum = findBefore(power->getResult(0), [](Operation *op) {
                       return reduces(op) && holds<arith::MaximumFOp>(op);
                     })};
    if (found.maximum == nullptr)
      continue;
    // A program may spell the exponential twice, so the sum is looked for on both sides of it.
    auto isSum = [&](Operation *op) {
      return reduces(op) && holds<arith::AddFOp>(op) && !isContraction(cast<linalg::GenericOp>(op));
    };
    found.sums = llvm::filter_to_vector(usersAfterCasts(power), isSum);
    if (Operation *sum = found.sums.empty() ? findBefore(input->get(), isSum) : nullptr)
      found.sums.push_back(sum);
    for (Operation *user : usersAfterCasts(contraction))
      if (holds<arith::DivFOp>(user))
        found.division = user;
    return found;
  }
  return std::nullopt;
}

} // namespace tw::graph
