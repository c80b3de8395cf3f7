#include "backend/cutile/Views.h"

#include "backend/simt/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::cutile {
namespace {

/// Whether the kernel's parameters alone give it.
bool isFixed(Value index) {
  if (auto argument = dyn_cast<BlockArgument>(index))
    return isa<func::FuncOp>(argument.getOwner()->getParentOp());
  Operation *op = index.getDefiningOp();
  return isa<arith::ArithDialect>(op->getDialect()) && llvm::all_of(op->getOperands(), isFixed);
}

SmallVector<Value> termsOf(Value sum) {
  auto addition = sum.getDefiningOp<arith::AddIOp>();
  if (!addition || isFixed(sum))
    return {sum};
  SmallVector<Value> terms = termsOf(addition.getLhs());
  terms.append(termsOf(addition.getRhs()));
  return terms;
}

/// Null unless `index` counts a loop whose end is fixed.
Value endOfLoop(Value index) {
  auto counter = dyn_cast<BlockArgument>(index);
  Operation *owner = counter ? counter.getOwner()->getParentOp() : nullptr;
  Value end;
  if (auto parallel = dyn_cast_if_present<tile::ParallelOp>(owner))
    end = parallel.getUpper();
  else if (auto loop = dyn_cast_if_present<scf::ForOp>(owner))
    end = loop.getUpperBound();
  return end && isFixed(end) ? end : Value();
}

std::optional<Batch> asBatch(Value term) {
  auto product = term.getDefiningOp<arith::MulIOp>();
  auto clamped = product ? product.getLhs().getDefiningOp<arith::MinUIOp>() : nullptr;
  if (!clamped || !isFixed(clamped.getRhs()))
    return std::nullopt;
  return Batch{clamped, clamped.getRhs(), product.getRhs()};
}

} // namespace

// The tiler would size the grid by a guard "extent <= N", so the bound is stated as "extent < N".
std::array<Guard, 2> guardsOfExtent(const SizeExpr &extent) {
  return {{{Guard::Kind::AtMost, 1, extent},
           {Guard::Kind::AtMost, extent + 1, kLargestViewExtent + 1}}};
}

bool isKnownExtent(const SizeExpr &extent, std::span<const Guard> guards) {
  return llvm::all_of(guardsOfExtent(extent),
                      [&](const Guard &guard) { return llvm::is_contained(guards, guard); });
}

void markBatches(func::FuncOp function) {
  function.walk([](tile::ViewOp view) {
    for (const Value term : termsOf(view.getOffset())) {
      auto product = term.getDefiningOp<arith::MulIOp>();
      const Value end = product ? endOfLoop(product.getLhs()) : Value();
      if (!end || tile::knownDivisor(product.getLhs()) != 1)
        continue;
      ImplicitLocOpBuilder builder(view.getLoc(), product);
      const Value last =
          builder.createOrFold<arith::AddIOp>(end, arith::ConstantIndexOp::create(builder, -1));
      product.setOperand(0, arith::MinUIOp::create(builder, product.getLhs(), last));
    }
  });
}

std::optional<ViewStart> asTensorView(const simt::Access &access, std::span<const Guard> guards) {
  auto isPositive = [&](Value stride) {
    const std::optional<SizeExpr> size = simt::sizeOf(stride);
    return size && (size->constant() > 0 || isKnownExtent(*size, guards));
  };
  tile::ViewOp view = access.view;
  if (access.offsets || access.predicate || access.shape.empty() ||
      !isa<BlockArgument>(access.buffer()))
    return std::nullopt;
  for (auto [extent, index, size, stride] :
       llvm::zip(access.shape, access.indices, view.getSizes(), view.getStrides()))
    if (tile::knownDivisor(index) % extent != 0 || !isFixed(size) || isZeroInteger(size) ||
        !isPositive(stride))
      return std::nullopt;

  // Through a view, tileiras 13.5 can load a tile with fewer elements than a block has threads in
  // the layout of another tile, but with the vectors of its own.
  if (ShapedType::getNumElements(access.shape) < kMostThreads)
    return std::nullopt;

  ViewStart start;
  for (const Value term : termsOf(view.getOffset())) {
    const std::optional<Batch> batch = asBatch(term);
    if (batch && isPositive(batch->stride))
      start.batches.push_back(*batch);
    else if (!isFixed(term))
      return std::nullopt;
    else if (!isZeroInteger(term))
      start.fixed.push_back(term);
  }
  return start;
}

} // namespace tw::cutile
