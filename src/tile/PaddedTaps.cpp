#include "tile/PaddedTaps.h"

#include "graph/KernelConstants.h"
#include "tile/Formulas.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::tile {
namespace {

/// The index that `bounds` checks, at tap 0 of `axis`. Null unless it is the same for a whole tile.
Value indexAtFirstTap(IndexBuilder &builder, const kernel::Kernel &kernel, kernel::WithinOp bounds,
                      const Ranges &ranges, int axis) {
  const Shape &at = bounds.getAt().getSizes();
  Value index = builder.valueOf(at.back());
  for (int other = 0; other < std::ssize(ranges); ++other) {
    if (other == axis || at[other] == 0)
      continue;
    if (other >= kernel.outerCount() || ranges[other].tileSize != 1)
      return {};
    index = builder.add(index, builder.mul(ranges[other].start, builder.valueOf(at[other])));
  }
  return index;
}

} // namespace

Ranges withoutPaddedTaps(IndexBuilder &builder, const kernel::Kernel &kernel, Ranges ranges,
                         int axis) {
  kernel::ReadOp image = kernel.contraction()->lhs;
  if (!image || !image.getPadding() || !matchPattern(*image.getPadding(), m_AnyZeroFloat()) ||
      !kernel::readsFiniteConstant(kernel.contraction()->rhs))
    return ranges;
  for (const Value condition : image.getConditions()) {
    auto bounds = condition.getDefiningOp<kernel::WithinOp>();
    const int64_t step = bounds ? kernel::strideOf(bounds, axis).constant().value_or(0) : 0;
    const Value first = step > 0 ? indexAtFirstTap(builder, kernel, bounds, ranges, axis) : Value();
    if (!first)
      continue;
    const auto tapsBefore = [&](const SizeExpr &index) {
      const Value room = builder.sub(builder.valueOf(index + step - 1), first);
      return builder.createOrFold<arith::DivUIOp>(builder.max(room, builder.valueOf(0)),
                                                  builder.valueOf(step));
    };
    Range &taps = ranges[axis];
    const Value start = builder.max(taps.start, tapsBefore(0));
    const Value end = endOf(bounds) ? builder.min(taps.end, tapsBefore(*endOf(bounds))) : taps.end;
    taps = {start, builder.max(start, end), {}, taps.limit};
  }
  return ranges;
}

} // namespace tw::tile
