#include "compiler/Work.h"

#include "graph/Masks.h"
#include "support/SizeBounds.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw {
namespace {

using kernel::AxisSet;

/// The pairs of two axes that a causal mask leaves.
struct Triangle {
  AxisSet axes;
  SizeExpr pairs;
};

std::optional<Triangle> triangleOf(const kernel::Kernel &kernel) {
  if (!kernel.online() || !kernel.online()->weight)
    return std::nullopt;
  const int key = kernel.outerCount();
  const SizeExpr &keys = kernel.axes()[key].size;
  // Of rows that see 1, 2, ... `rows` keys, as far as there are so many.
  const auto pairsOf = [&](const SizeExpr &rows) {
    const SizeExpr rising = min(rows, keys);
    return floorDiv(rising * (rising + 1), 2) + (rows - rising) * keys;
  };
  for (const Shape &at : kernel::masksOf(kernel::ReduceOp(kernel.online()->leader).getInput())) {
    const ArrayRef<SizeExpr> steps = ArrayRef(at).drop_back();
    const int query = llvm::find(steps, 1) - steps.begin();
    if (at[key] == -1 && query < key && llvm::count(steps, 0) == std::ssize(steps) - 2)
      return Triangle{kernel::axisBit(query) | kernel::axisBit(key),
                      pairsOf(max(kernel.axes()[query].size + at.back(), 0)) -
                          pairsOf(max(at.back(), 0))};
  }
  return std::nullopt;
}

/// For one instance.
int flopsOf(Operation *op) {
  if (auto reduce = dyn_cast<kernel::ReduceOp>(op); reduce && !isa<FloatType>(reduce.getType()))
    return kernel::matchSumOfProducts(reduce) ? 2 : 0;
  if (op->getNumResults() != 1 || !isa<FloatType>(op->getResult(0).getType()))
    return 0;
  if (isa<math::FmaOp>(op))
    return 2;
  return isa<math::MathDialect>(op->getDialect()) ||
         isa<kernel::ReduceOp, kernel::ScanOp, arith::AddFOp, arith::SubFOp, arith::MulFOp,
             arith::DivFOp, arith::RemFOp, arith::NegFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::MaxNumFOp, arith::MinNumFOp>(op);
}

SizeExpr flopsOf(const kernel::Kernel &kernel) {
  const std::optional<Triangle> triangle = triangleOf(kernel);
  SizeExpr flops;
  for (Operation &op : kernel.function().front()) {
    const int each = flopsOf(&op);
    if (each == 0)
      continue;
    AxisSet axes = kernel.axesOf(op.getResult(0));
    if (auto reduce = dyn_cast<kernel::ReduceOp>(op))
      axes |= reduce.getInner() ? kernel::axisBit(*kernel.innerAxis()) : kernel.reducedAxes();
    const bool isMasked = triangle && (axes & triangle->axes) == triangle->axes;
    flops = flops + each * (isMasked ? kernel.sizeOf(axes & ~triangle->axes) * triangle->pairs
                                     : kernel.sizeOf(axes));
  }
  return flops;
}

/// Of an operand of the host function's call. A fault's word counts for nothing.
SizeExpr elementsOf(Value buffer, const Signature &signature) {
  if (auto temporary = buffer.getDefiningOp<kernel::TemporaryOp>())
    return elementCount(temporary.getShape().getSizes());
  if (auto constant = buffer.getDefiningOp<kernel::ConstantOp>())
    return constant.getData().getNumElements();
  const auto argument = dyn_cast<BlockArgument>(buffer);
  if (!argument)
    return 0;
  const size_t index = argument.getArgNumber();
  const size_t count = signature.arguments.size();
  return elementCount(
      (index < count ? signature.arguments[index] : signature.results[index - count]).shape);
}

/// Accesses may overlap, as a convolution's do, but cannot reach more than their buffer has.
SizeExpr bytesOf(const kernel::Kernel &kernel, func::CallOp call, const Signature &signature) {
  llvm::MapVector<std::pair<Value, int>, SizeExpr> reached; // by buffer, and 1 for writes
  const auto add = [&](Value buffer, int direction, AxisSet axes) {
    SizeExpr &elements = reached[{buffer, direction}];
    elements = elements + kernel.sizeOf(axes);
  };
  for (kernel::ReadOp read : kernel.reads())
    add(read.getBuffer(), 0,
        kernel::axesOfAccess(read.getAt()) |
            (read.getShift() ? kernel.axesOf(read.getShift()) : 0));
  for (kernel::WriteOp write : kernel.writes())
    add(write.getBuffer(), 1, kernel::axesOfAccess(write.getAt()));

  SizeExpr bytes;
  for (const auto &[access, elements] : reached) {
    const Value buffer = call.getOperand(cast<BlockArgument>(access.first).getArgNumber());
    bytes = bytes + lesser(elements, elementsOf(buffer, signature)) *
                        graph::storageBytes(getElementTypeOrSelf(buffer));
  }
  return bytes;
}

format::Arithmetic arithmeticOf(const kernel::Kernel &kernel, bool allowTf32, bool isForCpu) {
  using enum format::Arithmetic;
  if (llvm::any_of(kernel.function().front(), [](Operation &op) {
        return flopsOf(&op) > 0 && op.getResult(0).getType().isF64();
      }))
    return F64;
  const auto &dot = kernel.contraction() ? kernel.contraction() : kernel.innerDot();
  if (!dot)
    return F32;
  const Type factor = kernel::beforeWidening(dot->rhsFactor).getType();
  if (isForCpu) // which widens all floats
    return factor.isInteger(8) ? Dot8 : factor.isInteger(16) ? Dot16 : F32;
  if (factor.getIntOrFloatBitWidth() == 8)
    return Dot8;
  return factor.isF16() || factor.isBF16() ? Dot16 : factor.isF32() && allowTf32 ? DotTf32 : F32;
}

} // namespace

format::WorkT workOf(const kernel::Kernel &kernel, func::CallOp call, const Signature &signature,
                     bool allowTf32, bool isForCpu) {
  format::WorkT work;
  work.flops = flopsOf(kernel).str();
  work.bytes = bytesOf(kernel, call, signature).str();
  work.arithmetic = arithmeticOf(kernel, allowTf32, isForCpu);
  return work;
}

} // namespace tw
