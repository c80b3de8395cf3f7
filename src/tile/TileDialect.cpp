#include "tile/TileDialect.h"

#include "graph/Kernel.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;

#include "tile/TileDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tile/TileTypes.cpp.inc"
#define GET_OP_CLASSES
#include "tile/TileOps.cpp.inc"

namespace tw::tile {
namespace {

template <typename Access>
LogicalResult verifyAccess(Access op, RankedTensorType tile) {
  ViewOp view = op.getViewOp();
  if (!view)
    return op.emitOpError("needs a view that comes straight from tile.view");
  const size_t rank = tile.getRank();
  if (view.getSizes().size() != rank || op.getIndices().size() != rank ||
      op.getMasked().size() != rank)
    return op.emitOpError("needs a view, indices and masks of the tile's rank");
  if (view.getType().getElementType() != tile.getElementType())
    return op.emitOpError("needs a view of the tile's element type");
  return success();
}

/// Checks that `dims` ascend within `whole`, and that those listed (or the others) make up `part`.
LogicalResult verifyDims(Operation *op, ArrayRef<int64_t> dims, RankedTensorType whole,
                         RankedTensorType part, bool partIsListed) {
  SmallVector<int64_t> listed;
  SmallVector<int64_t> shape;
  for (auto [dim, size] : llvm::enumerate(whole.getShape())) {
    const bool isListed = llvm::is_contained(dims, static_cast<int64_t>(dim));
    if (isListed)
      listed.push_back(static_cast<int64_t>(dim));
    if (isListed == partIsListed)
      shape.push_back(size);
  }
  if (dims != ArrayRef(listed) || whole.clone(shape) != part)
    return op->emitOpError("has dims that do not fit its types");
  return success();
}

int64_t argumentAttr(BlockArgument argument, StringRef name) {
  auto function = dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  auto value = function ? function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), name)
                        : IntegerAttr();
  return value ? value.getInt() : 1;
}

} // namespace

void TileDialect::initialize() {
  addTypes<ViewType>();
  addOperations<
#define GET_OP_LIST
#include "tile/TileOps.cpp.inc"
      >();
}

LogicalResult ViewOp::verify() {
  if (getBuffer().getType().getElementType() != getType().getElementType())
    return emitOpError("must have its buffer's element type");
  return success();
}

LogicalResult LoadOp::verify() {
  if (getPadding().getType() != getType().getElementType())
    return emitOpError("needs padding of the tile's element type");
  return verifyAccess(*this, getType());
}

LogicalResult GatherOp::verify() {
  for (const Value operand : {Value(getOffsets()), Value(getPredicate())})
    if (operand && cast<TensorType>(operand.getType()).getShape() != getType().getShape())
      return emitOpError("needs offsets and a predicate of the tile's shape");
  if (getPadding().getType() != getType().getElementType())
    return emitOpError("needs padding of the tile's element type");
  return verifyAccess(*this, getType());
}

LogicalResult ScanOp::verify() {
  return verifyDims(*this, static_cast<int64_t>(getDim()), getSource().getType(),
                    getTotal().getType(), /*partIsListed=*/false);
}

LogicalResult StoreOp::verify() { return verifyAccess(*this, getValue().getType()); }

LogicalResult BroadcastOp::verify() {
  return verifyDims(*this, getDims(), getType(), getSource().getType(), /*partIsListed=*/true);
}

LogicalResult ReduceOp::verify() {
  return verifyDims(*this, getDims(), getSource().getType(), getType(), /*partIsListed=*/false);
}

template <typename Dot>
static LogicalResult verifyDot(Dot op) {
  const ArrayRef<int64_t> lhs = op.getLhs().getType().getShape();
  const ArrayRef<int64_t> rhs = op.getRhs().getType().getShape();
  if (lhs.size() != 2 || rhs.size() != 2 || lhs[1] != rhs[0] ||
      !llvm::equal(op.getType().getShape(), std::array{lhs[0], rhs[1]}))
    return op.emitOpError("needs M x K, K x N and M x N tiles");
  return success();
}

LogicalResult DotOp::verify() { return verifyDot(*this); }
LogicalResult WordDotOp::verify() { return verifyDot(*this); }

LogicalResult GroupOp::verify() {
  SmallVector<int64_t> shape(getSource().getType().getShape());
  if (getDim() > 1)
    return emitOpError("needs dimension 0 or 1");
  shape[getDim()] = ceilDiv(shape[getDim()], 32 / getSource().getType().getElementTypeBitWidth());
  return llvm::equal(shape, getType().getShape()) ? success()
                                                  : emitOpError("needs a word for each group");
}

int64_t knownDivisor(Value index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return std::abs(*constant);
  if (auto argument = dyn_cast<BlockArgument>(index)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner); loop && index == loop.getInductionVar())
      return std::gcd(knownDivisor(loop.getLowerBound()), knownDivisor(loop.getStep()));
    if (auto loop = dyn_cast<ParallelOp>(owner))
      return std::gcd(knownDivisor(loop.getLower()), static_cast<int64_t>(loop.getStep()));
    return argumentAttr(argument, kDivisorAttr);
  }
  Operation *op = index.getDefiningOp();
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return std::gcd(knownDivisor(op->getOperand(0)), knownDivisor(op->getOperand(1)));
  if (isa<arith::MulIOp>(op)) {
    const int64_t left = knownDivisor(op->getOperand(0));
    int64_t product = 0;
    return llvm::MulOverflow(left, knownDivisor(op->getOperand(1)), product) != 0 ? left : product;
  }
  return 1;
}

bool variesAlong(Value tile, int64_t dim) {
  if (auto broadcast = tile.getDefiningOp<BroadcastOp>()) {
    const auto *place = llvm::find(broadcast.getDims(), dim);
    return place != broadcast.getDims().end() &&
           variesAlong(broadcast.getSource(), place - broadcast.getDims().begin());
  }
  Operation *op = tile.getDefiningOp();
  if (isa_and_present<SplatOp, arith::ConstantOp>(op))
    return false;
  if (isa_and_present<arith::AndIOp>(op))
    return variesAlong(op->getOperand(0), dim) || variesAlong(op->getOperand(1), dim);
  return cast<TensorType>(tile.getType()).getDimSize(dim) > 1;
}

int64_t knownAlignment(Value buffer) {
  constexpr int64_t kScratchAlignment = 64;
  auto argument = dyn_cast<BlockArgument>(buffer);
  return argument ? argumentAttr(argument, kernel::kAlignmentAttr) : kScratchAlignment;
}

} // namespace tw::tile
