#include "backend/nvidia/warpgroup/TileOrder.h"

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
           sizeOf(loop.getUpper()) == size && static_cast<int64_t>(loop.getStep()) == step;
  }
};

/// The row tile and the column tile of a number. This is 32-bit arithmetic, where division is
/// cheap.
std::array<Value, 2> placeOf(tile::IndexBuilder &builder, Value number, const SizeExpr &rowTiles,
                             const SizeExpr &columnTiles, int64_t group) {
  const auto narrow = [&](Value index) {
    return builder.createOrFold<arith::IndexCastUIOp>(builder.getI32Type(), index);
  };
  const auto valueOf = [&](const SizeExpr &size) { return narrow(builder.valueOf(size)); };
  const auto divide = [&](Value a, Value b) {
    return std::pair(builder.createOrFold<arith::DivUIOp>(a, b),
                     builder.createOrFold<arith::RemUIOp>(a, b));
  };
  const SizeExpr height = min(rowTiles, group);
  const auto [band, inBand] = divide(narrow(number), valueOf(columnTiles * height));
  const Value top = builder.mul(band, valueOf(height));
  const auto [across, down] =
      divide(inBand, builder.min(builder.sub(valueOf(rowTiles), top), valueOf(height)));
  const Value isOdd = arith::TruncIOp::create(builder, builder.getI1Type(), band);
  const Value column = arith::SelectOp::create(
      builder, isOdd, builder.sub(valueOf(columnTiles - 1), across), across);
  return {arith::IndexCastUIOp::create(builder, builder.getIndexType(), builder.add(top, down)),
          arith::IndexCastUIOp::create(builder, builder.getIndexType(), column)};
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
  builder.setInsertionPoint(joined.back());
  auto tiles = tile::ParallelOp::create(builder, builder.valueOf(0), builder.valueOf(count), 1,
                                        graph::SizesAttr::get(builder.getContext(), {count}), true);
  Block *body =
      builder.createBlock(&tiles.getRegion(), {}, builder.getIndexType(), builder.getLoc());
  const auto [row, column] =
      placeOf(builder, body->getArgument(0), rowTiles, columns.tiles(), plan.group);
  const Value lastRow = builder.valueOf(rows.tiles() - 1);
  const Value firstRow = builder.mul(builder.min(row, lastRow), builder.valueOf(rows.step));
  const Value firstColumn = builder.mul(column, builder.valueOf(columns.step));
  joined.back()->moveBefore(body, body->end());
  for (tile::ParallelOp loop : joined) {
    IRRewriter(builder).inlineBlockBefore(loop.getBody(), loop,
                                          rows.isWalkedBy(loop) ? firstRow : firstColumn);
    loop.erase();
  }
  if (rowTiles != rows.tiles()) {
    builder.setInsertionPoint(plan.store);
    builder.when(builder.compare(arith::CmpIPredicate::sle, row, lastRow),
                 [&] { plan.store->moveBefore(builder.getBlock(), builder.getInsertionPoint()); });
  }
  return true;
}

} // namespace tw::nvidia
