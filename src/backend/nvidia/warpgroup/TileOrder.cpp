#include "backend/nvidia/warpgroup/TileOrder.h"

#include "backend/simt/Facts.h"
#include "tile/IndexBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

/// The rows or the columns.
struct Side {
  Value start;
  int64_t step;
  SizeExpr size;

  SizeExpr tiles() const { return ceilDiv(size, step); }
  bool isWalkedBy(tile::ParallelOp loop) const {
    return loop.getBody()->getArgument(0) == start && isZeroInteger(loop.getLower()) &&
           simt::sizeOf(loop.getUpper()) == size && static_cast<int64_t>(loop.getStep()) == step;
  }
};

// Programs are counted in 32 bits, where division is cheap.
Value narrow(tile::IndexBuilder &builder, Value index) {
  return builder.createOrFold<arith::IndexCastUIOp>(builder.getI32Type(), index);
}
Value widen(tile::IndexBuilder &builder, Value number) {
  return arith::IndexCastUIOp::create(builder, builder.getIndexType(), number);
}
std::pair<Value, Value> divide(tile::IndexBuilder &builder, Value a, Value b) {
  return {builder.createOrFold<arith::DivUIOp>(a, b), builder.createOrFold<arith::RemUIOp>(a, b)};
}

/// The row tile and the column tile of a number.
std::array<Value, 2> placeOf(tile::IndexBuilder &builder, Value number, const SizeExpr &rowTiles,
                             const SizeExpr &columnTiles, const SizeExpr &group) {
  const auto valueOf = [&](const SizeExpr &size) { return narrow(builder, builder.valueOf(size)); };
  const SizeExpr height = min(rowTiles, group);
  const auto [band, inBand] =
      divide(builder, narrow(builder, number), valueOf(columnTiles * height));
  const Value top = builder.mul(band, valueOf(height));
  const auto [across, down] =
      divide(builder, inBand, builder.min(builder.sub(valueOf(rowTiles), top), valueOf(height)));
  const Value isOdd = arith::TruncIOp::create(builder, builder.getI1Type(), band);
  const Value column = arith::SelectOp::create(
      builder, isOdd, builder.sub(valueOf(columnTiles - 1), across), across);
  return {widen(builder, builder.add(top, down)), widen(builder, column)};
}

/// Makes a parallel loop in front of `outermost`, and leaves the builder in its empty body.
Block *beginLoop(tile::IndexBuilder &builder, tile::ParallelOp outermost, const SizeExpr &count) {
  builder.setInsertionPoint(outermost);
  auto loop = tile::ParallelOp::create(builder, builder.valueOf(0), builder.valueOf(count), 1,
                                       graph::SizesAttr::get(builder.getContext(), {count}), true);
  return builder.createBlock(&loop.getRegion(), {}, builder.getIndexType(), builder.getLoc());
}

void dissolve(tile::ParallelOp loop, Value start) {
  IRRewriter(loop).inlineBlockBefore(loop.getBody(), loop, start);
  loop.erase();
}

SizeExpr tripsOf(tile::ParallelOp loop) { return loop.getMaxTrips().getSizes().front(); }

bool dependsOn(Value index, Value source) {
  Operation *op = index.getDefiningOp();
  return index == source || (op != nullptr && llvm::any_of(op->getOperands(), [&](Value operand) {
                               return dependsOn(operand, source);
                             }));
}

} // namespace

bool orderTiles(func::FuncOp function, const WarpgroupPlan &plan) {
  const Side rows{plan.lhs.indices[0], plan.rows, plan.lhs.sizes[0]};
  const Side columns{plan.rhs.indices[1], plan.columns, plan.rhs.sizes[1]};
  SmallVector<tile::ParallelOp> joined; // from the inside out
  bool hasOuterLoop = false;
  for (auto loop = plan.dot->getParentOfType<tile::ParallelOp>(); loop;
       loop = loop->getParentOfType<tile::ParallelOp>()) {
    if (!hasOuterLoop && (rows.isWalkedBy(loop) || columns.isWalkedBy(loop)))
      joined.push_back(loop);
    else if (!loop.getExact())
      return false;
    else
      hasOuterLoop = true;
  }
  for (const Side &side : {rows, columns})
    if (!(isZeroInteger(side.start) && side.tiles() == 1) &&
        llvm::none_of(joined, [&](tile::ParallelOp loop) { return side.isWalkedBy(loop); }))
      return false;
  if (joined.empty())
    return true;

  const SizeExpr rowTiles = ceilDiv(rows.tiles(), plan.cluster) * plan.cluster;
  const SizeExpr count = rowTiles * columns.tiles();
  tile::IndexBuilder builder(function, {});
  Block *body = beginLoop(builder, joined.back(), count);
  const auto [row, column] =
      placeOf(builder, body->getArgument(0), rowTiles, columns.tiles(), plan.group);
  const Value lastRow = builder.valueOf(rows.tiles() - 1);
  const Value firstRow = builder.mul(builder.min(row, lastRow), builder.valueOf(rows.step));
  const Value firstColumn = builder.mul(column, builder.valueOf(columns.step));
  joined.back()->moveBefore(body, body->end());
  for (tile::ParallelOp loop : joined)
    dissolve(loop, rows.isWalkedBy(loop) ? firstRow : firstColumn);
  if (rowTiles != rows.tiles()) {
    builder.setInsertionPoint(plan.store);
    builder.when(builder.compare(arith::CmpIPredicate::sle, row, lastRow),
                 [&] { plan.store->moveBefore(builder.getBlock(), builder.getInsertionPoint()); });
  }
  return true;
}

void orderByLength(func::FuncOp function, scf::ForOp loop, int64_t group, int64_t cores) {
  constexpr int64_t kProgramsPerCore = 4;
  SmallVector<tile::ParallelOp> nest = allOps<tile::ParallelOp>(function); // from the inside out
  const auto isPlain = [](tile::ParallelOp level) {
    return level.getExact() && isZeroInteger(level.getLower());
  };
  if (nest.empty() || !llvm::all_of(nest, isPlain) ||
      !dependsOn(loop.getUpperBound(), nest.front().getBody()->getArgument(0)))
    return;
  const SizeExpr tiles = tripsOf(nest.front());
  SizeExpr heads = 1;
  for (const tile::ParallelOp level : llvm::drop_begin(nest))
    heads = heads * tripsOf(level);
  if (heads * tiles == 0)
    return;

  tile::IndexBuilder builder(function, {});
  Block *body = beginLoop(builder, nest.back(), heads * tiles);
  const Value fromEnd = builder.sub(builder.valueOf(heads * tiles - 1), body->getArgument(0));
  const auto [head, tile] = placeOf(builder, fromEnd, heads, tiles,
                                    group > 0 ? group : ceilDiv(kProgramsPerCore * cores, tiles));
  SmallVector<Value> starts{tile};
  Value rest = narrow(builder, head);
  for (const tile::ParallelOp level : llvm::drop_begin(nest)) {
    const auto [outer, own] =
        divide(builder, rest, narrow(builder, builder.valueOf(tripsOf(level))));
    starts.push_back(widen(builder, own));
    rest = outer;
  }
  for (auto [level, start] : llvm::zip(nest, starts))
    start = builder.mul(start, builder.valueOf(static_cast<int64_t>(level.getStep())));
  nest.back()->moveBefore(body, body->end());
  for (auto [level, start] : llvm::zip(nest, starts))
    dissolve(level, start);
}

} // namespace tw::nvidia
