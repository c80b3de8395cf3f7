#include "tile/Windows.h"

#include "tile/Packing.h"

using namespace mlir;
using tw::kernel::axisBit;

namespace tw::tile {
namespace {

constexpr int64_t kCopyBytes = 128;
constexpr int64_t kSquareSide = 8; // of a tile that is transposed
/// Rows that are a multiple of this apart share few sets of a cache, so they are moved by a line.
constexpr int64_t kCollidingBytes = 512;
constexpr int64_t kLineBytes = 64;

/// A dimension of the array. In the copy's loops, the first of its axes stands for it.
struct Dimension {
  SmallVector<std::pair<int, int64_t>, 2> steps; // of its index, along each of its axes
  SizeExpr stride;
  kernel::WithinOp bounds; // null if it has no padding

  int axis() const { return steps.front().first; }
};

/// From the largest stride down. Nothing, unless each condition bounds a dimension of its own.
std::optional<std::vector<Dimension>> dimensionsOf(kernel::ReadOp read, int axisCount) {
  std::vector<Dimension> dimensions;
  kernel::AxisSet taken = 0;
  for (const Value condition : read.getConditions()) {
    Dimension dimension{.bounds = condition.getDefiningOp<kernel::WithinOp>()};
    for (int axis = 0; dimension.bounds && axis < axisCount; ++axis) {
      const int64_t step = kernel::strideOf(dimension.bounds, axis).constant().value_or(-1);
      if (step == 0)
        continue;
      const std::optional<SizeExpr> stride = kernel::strideOf(read, axis).divideExactly(step);
      if (step < 0 || !stride || (taken & axisBit(axis)) != 0 ||
          (!dimension.steps.empty() && *stride != dimension.stride))
        return std::nullopt;
      dimension.stride = *stride;
      dimension.steps.emplace_back(axis, step);
      taken |= axisBit(axis);
    }
    if (!dimension.bounds)
      return std::nullopt;
    dimensions.push_back(dimension);
  }
  if (llvm::any_of(dimensions, [](const Dimension &found) { return found.steps.empty(); }))
    return std::nullopt;
  for (int axis = 0; axis < axisCount; ++axis)
    if ((taken & axisBit(axis)) == 0 && kernel::strideOf(read, axis) != 0)
      dimensions.push_back({{{axis, 1}}, kernel::strideOf(read, axis)});
  llvm::stable_sort(dimensions, [](const Dimension &a, const Dimension &b) {
    return std::abs(a.stride.constant().value_or(INT64_MAX)) >
           std::abs(b.stride.constant().value_or(INT64_MAX));
  });
  return dimensions;
}

class WindowPacker {
public:
  WindowPacker(IndexBuilder &builder, LoopEmitter &loops, const std::vector<Axis> &axes,
               Formulas &formulas, kernel::ReadOp read, std::vector<Dimension> dimensions,
               const TilingPolicy &policy)
      : policy(policy), builder(builder), loops(loops), axes(axes), formulas(formulas),
        ranges(formulas.ranges()), read(read), last(read), dimensions(std::move(dimensions)),
        walked(ranges), source(formulas.arrayOf(read)) {
    if (policy.packs && read->hasOneUse() && isa<arith::ExtFOp>(*read->user_begin()))
      last = *read->user_begin();
  }

  Status run() {
    const int64_t maxBytes = policy.maxScratchBytes;
    for (const Dimension &dimension : dimensions)
      for (const int axis : llvm::make_first_range(dimension.steps))
        TW_CHECK(checkBounded(axes[axis], ranges[axis]));
    const Type type = last->getResult(0).getType();
    const int64_t bytes = graph::storageBytes(type);

    Array target{.strides = Shape(axes.size() + 1)};
    Array packed = target;
    SizeExpr elements = 1;
    for (const Dimension &dimension : llvm::reverse(dimensions)) {
      if ((elements * bytes).divisor() % kCollidingBytes == 0)
        elements = elements + kLineBytes / bytes;
      target.strides[dimension.axis()] = elements;
      for (auto [axis, step] : dimension.steps)
        packed.strides[axis] = elements * step;
      elements = elements * walk(dimension);
    }
    TW_CHECK(checkFits("a block", *(elements * bytes).constant(), maxBytes));
    target.buffer = packed.buffer = builder.scratch(*elements.constant(), type);
    target.origins = startsOf(walked);
    packed.origins = startsOf(ranges);
    emitCopy(target, (policy.packs ? kCopyBytes : std::bit_floor<uint64_t>(maxBytes)) / bytes);
    formulas.redirect(last, packed);
    return {};
  }

private:
  /// Has the copy walk a padded dimension from 0, in steps of 1. Gives the dimension's length.
  SizeExpr walk(const Dimension &dimension) {
    if (!dimension.bounds)
      return ranges[dimension.axis()].limit;
    SizeExpr length = 1;
    auto &[start, farthest] = spans[dimension.axis()] = {builder.valueOf(0), builder.valueOf(0)};
    for (auto [axis, step] : dimension.steps) {
      length = length + max(ranges[axis].limit - 1, 0) * step;
      start = builder.add(start, builder.mul(ranges[axis].start, builder.valueOf(step)));
      const Range &range = ranges[axis];
      const Value steps =
          range.lengths.size() == 1
              ? builder.valueOf(range.lengths.front() - 1)
              : builder.sub(builder.sub(range.end, range.start), builder.valueOf(1));
      farthest = builder.add(farthest, builder.mul(steps, builder.valueOf(step)));
      walked[axis] = loops.withLengths(builder.valueOf(0), {}, {1});
      source.strides[axis] = 0;
    }
    walked[dimension.axis()] = loops.withLengths(builder.valueOf(0), {}, {*length.constant()});
    if (!getConstantIntValue(farthest))
      walked[dimension.axis()].stop = builder.add(farthest, builder.valueOf(1));
    source.strides[dimension.axis()] = dimension.stride;
    const Value skipped = builder.mul(start, builder.valueOf(dimension.stride));
    source.shift = source.shift ? builder.add(source.shift, skipped) : skipped;
    return length;
  }

  void emitCopy(const Array &target, int64_t width) {
    std::vector<Loop> nest;
    nest.reserve(dimensions.size());
    for (const Dimension &dimension : dimensions)
      nest.push_back({axes[dimension.axis()].name, &dimension == &dimensions.back() ? width : 1});
    Dims dims{dimensions.back().axis()};
    // A whole block of threads shares the copy, so its tile takes in further dimensions.
    if (!policy.packs) {
      dims.clear();
      for (auto [loop, dimension] : llvm::zip(llvm::reverse(nest), llvm::reverse(dimensions))) {
        loop.step = std::min(width, loops.tileSizeFor(*walked[dimension.axis()].limit.constant()));
        width /= loop.step;
        dims.insert(dims.begin(), dimension.axis());
      }
    } else if (read.isPlain()) {
      nest.back().step = nest.end()[-2].step = kSquareSide;
      std::swap(nest.back(), nest.end()[-2]);
      dims.insert(dims.begin(), dimensions.end()[-2].axis());
    }
    loops.emitAll(nest, walked, [&](const Ranges &tile) {
      Formulas here = formulas.at(tile, dims);
      Value predicate;
      for (Dimension dimension : dimensions) {
        if (!dimension.bounds)
          continue;
        Shape at(axes.size() + 1);
        at[dimension.axis()] = 1;
        at.back() = dimension.bounds.getAt().getSizes().back();
        const auto [start, farthest] = spans.at(dimension.axis());
        Value holds = here.isWithin(at, start, endOf(dimension.bounds));
        // The last block is shorter, and what lies past it need not exist.
        if (!getConstantIntValue(farthest)) {
          at[dimension.axis()] = -1;
          at.back() = 0;
          holds = arith::AndIOp::create(builder, holds, here.isWithin(at, farthest, std::nullopt));
        }
        predicate = predicate ? arith::AndIOp::create(builder, predicate, holds) : holds;
      }
      const Value stored = predicate
                               ? here.gather(source, dims, {}, predicate, read.getPaddingAttr())
                               : here.load(source, dims);
      here.store(last == read ? stored : here.apply(last, stored), target);
    });
  }

  const TilingPolicy &policy;
  IndexBuilder &builder;
  LoopEmitter &loops;
  const std::vector<Axis> &axes;
  Formulas &formulas;
  Ranges ranges;
  kernel::ReadOp read;
  Operation *last; // the read, or its widening
  std::vector<Dimension> dimensions;
  Ranges walked;
  Array source;
  /// Of each padded dimension: its first index without the offset, and how far its last is from
  /// that.
  std::map<int, std::pair<Value, Value>> spans;
};

} // namespace

Status packWindows(IndexBuilder &builder, LoopEmitter &loops, const kernel::Kernel &kernel,
                   const TilingPolicy &policy, std::optional<int> vectorAxis, Formulas &formulas) {
  for (kernel::ReadOp read : kernel.reads()) {
    const bool isPacked = llvm::any_of(
        read->getUsers(), [&](Operation *user) { return formulas.redirectionOf(user) != nullptr; });
    auto isVector = [&](const Dimension &dimension) { return dimension.axis() == vectorAxis; };
    auto dimensions = dimensionsOf(read, static_cast<int>(kernel.axes().size()));
    if (!dimensions || read.getShift() || isPacked || formulas.redirectionOf(read) != nullptr ||
        read.isPlain() != vectorAxis.has_value())
      continue;
    // A dot's other reads are packed as its operand, or follow its sums.
    if (const auto &dot = kernel.contraction();
        dot && !vectorAxis &&
        read != (!dot->lhs || kernel::ReadOp(dot->lhs).isPlain() ? dot->rhs : dot->lhs))
      continue;
    if (vectorAxis) {
      const auto across = llvm::find_if(*dimensions, isVector);
      if (across == dimensions->end() || across == dimensions->end() - 1)
        continue;
      std::rotate(across, across + 1, dimensions->end());
    }
    Status status =
        WindowPacker(builder, loops, kernel.axes(), formulas, read, std::move(*dimensions), policy)
            .run();
    // Without `packs` the copy is a hint, so that a schedule for a CPU's larger scratch still runs.
    if (!status && policy.packs)
      return status;
  }
  return {};
}

} // namespace tw::tile
