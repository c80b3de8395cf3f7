#include "tile/Loops.h"

#include "graph/SplitReduction.h"

#include <bit>
#include <numeric>

using namespace mlir;

namespace tw::tile {

/// The code for all lengths below a step grows with its square.
constexpr int64_t kLongestFittedStep = 6;

bool Range::isOneStepOf(int64_t step) const {
  return !lengths.empty() && lengths.front() > 0 && lengths.back() <= step;
}

Range LoopEmitter::withLengths(Value start, Value end, SmallVector<int64_t, 2> lengths) {
  llvm::sort(lengths);
  lengths.erase(llvm::unique(lengths), lengths.end());
  if (lengths.size() == 1)
    end = builder.add(start, builder.valueOf(lengths.front()));
  const int64_t divisor =
      std::accumulate(lengths.begin(), lengths.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
  return {start, end, lengths, lengths.back(), divisor};
}

Ranges LoopEmitter::wholeRanges() {
  Ranges ranges;
  const Value zero = builder.valueOf(0);
  for (const Axis &axis : space.axes) {
    const SizeExpr size = builder.known(axis.size);
    if (std::optional<int64_t> length = size.constant())
      ranges.push_back(withLengths(zero, {}, {*length}));
    else
      ranges.push_back(
          {zero, builder.valueOf(size), {}, builder.limitOf(size), builder.divisorOf(size)});
    ranges.back().interiorDivisor = 0;
  }
  return ranges;
}

Range LoopEmitter::segmentOf(const Range &range, int64_t begin, std::optional<int64_t> end) {
  auto clamped = [&](int64_t offset) {
    return builder.min(builder.add(range.start, builder.valueOf(offset)), range.end);
  };
  const Value start = begin == 0 ? range.start : clamped(begin);
  const Value stop = end ? clamped(*end) : range.end;
  if (range.lengths.empty())
    return {start, stop, {}, end ? SizeExpr(*end - begin) : range.limit};
  return withLengths(start, stop, llvm::map_to_vector<2>(range.lengths, [&](int64_t length) {
                       return std::max<int64_t>(std::min(length, end.value_or(length)) - begin, 0);
                     }));
}

Range LoopEmitter::rangeOfStep(const Range &range, Value start, int64_t step) {
  if (range.divisor % step == 0)
    return withLengths(start, {}, {step});
  const int64_t limit = range.limit.constant().value_or(INT64_MAX);
  const Value end =
      limit <= step ? range.end : builder.min(builder.add(start, builder.valueOf(step)), range.end);
  if (range.lengths.empty())
    return {start, end, {}, std::min(step, limit), std::gcd(range.divisor, step)};
  SmallVector<int64_t, 2> lengths;
  for (const int64_t length : range.lengths) {
    if (length >= step)
      lengths.push_back(step);
    if (length % step != 0)
      lengths.push_back(length % step);
  }
  return withLengths(start, end, lengths);
}

int64_t LoopEmitter::tileSizeFor(int64_t step) const {
  return policy.powerOfTwoTiles ? static_cast<int64_t>(std::bit_ceil<uint64_t>(step)) : step;
}

Tiles LoopEmitter::emitPlain(const Loop &loop, const Range &range, const Tiles &carried,
                             Iteration body) {
  if (range.limit == 0)
    return carried;
  if (range.isOneStepOf(loop.step))
    return body(range.start, carried);
  const OpBuilder::InsertionGuard guard(builder);
  if (loop.parallel) {
    auto trips = graph::SizesAttr::get(builder.getContext(), {ceilDiv(range.limit, loop.step)});
    const bool isExact =
        range.lengths.size() == 1 || (range.interiorDivisor == 0 && !range.limit.constant());
    auto parallel = ParallelOp::create(builder, range.start, range.end, loop.step, trips, isExact);
    Block *block =
        builder.createBlock(&parallel.getRegion(), {}, builder.getIndexType(), builder.getLoc());
    return body(block->getArgument(0), carried);
  }
  const Value end =
      range.stop ? builder.max(range.start, builder.min(range.end, range.stop)) : range.end;
  auto sequential = scf::ForOp::create(builder, range.start, end, builder.valueOf(loop.step),
                                       carried, [](OpBuilder &, Location, Value, ValueRange) {});
  if (loop.unroll > 1)
    sequential->setAttr(kUnrollAttr, builder.getI64IntegerAttr(loop.unroll));
  builder.setInsertionPointToStart(sequential.getBody());
  scf::YieldOp::create(
      builder, body(sequential.getInductionVar(), ValueRange(sequential.getRegionIterArgs())));
  return sequential.getResults();
}

bool LoopEmitter::hasShares(const Loop &loop, const Range &range) const {
  return loop.shares > 0 && loop.parallel && range.interiorDivisor == 0 &&
         !space.axes[*space.find(loop.axis)].size.constant();
}

void LoopEmitter::emitShares(const Loop &loop, const Range &range,
                             llvm::function_ref<void(Range)> body) {
  const SizeExpr &size = space.axes[*space.find(loop.axis)].size;
  const SizeExpr units = ceilDiv(size, loop.unit);
  const SizeExpr count = kernel::tripsOf(loop, size);
  const OpBuilder::InsertionGuard guard(builder);
  auto parallel = ParallelOp::create(builder, builder.valueOf(0), builder.valueOf(count), 1,
                                     graph::SizesAttr::get(builder.getContext(), {count}), true);
  const Value share =
      builder.createBlock(&parallel.getRegion(), {}, builder.getIndexType(), builder.getLoc())
          ->getArgument(0);
  auto startOf = [&](Value number) {
    const Value before = builder.createOrFold<arith::DivUIOp>(
        builder.mul(number, builder.valueOf(units)), builder.valueOf(max(count, 1)));
    return builder.mul(before, builder.valueOf(loop.unit));
  };
  const Value start = startOf(share);
  const Value end = builder.min(startOf(builder.add(share, builder.valueOf(1))), range.end);
  const int64_t limit = std::min(loop.step, range.limit.constant().value_or(loop.step));
  Range part{start, end, {}, limit, std::gcd(range.divisor, loop.unit)};
  part.share = share;
  body(part);
}

Tiles LoopEmitter::emitEachLength(const Range &rest, int64_t longest,
                                  llvm::function_ref<Tiles(Range)> body) {
  auto fitted = [&] {
    Range part = withLengths(rest.start, {}, {longest});
    part.isOneOfMany = true;
    return body(part);
  };
  if (longest <= rest.divisor)
    return fitted();
  const Value fits = builder.compare(arith::CmpIPredicate::eq, builder.sub(rest.end, rest.start),
                                     builder.valueOf(longest));
  return builder.choose(fits, fitted,
                        [&] { return emitEachLength(rest, longest - rest.divisor, body); });
}

Tiles LoopEmitter::emit(const Loop &loop, Edge edge, const Ranges &ranges, Tiles carried,
                        Body body) {
  const int axis = *space.find(loop.axis);
  const Range &range = ranges[axis];
  const int64_t step = loop.step;
  const bool isShared = hasShares(loop, range);
  auto enter = [&](Range part, const Tiles &carriedIn) {
    const bool endsEvenly = range.interiorDivisor % step == 0 && !isShared;
    part.stop = range.stop;
    part.ahead = loop.prefetch && policy.packs ? step : range.ahead;
    part.interiorDivisor = endsEvenly ? step : 1;
    if (edge != Edge::NotLast) {
      const bool shrinks = edge != Edge::KeepsSize && policy.peelEdges;
      part.tileSize = shrinks ? *part.limit.constant() : tileSizeFor(step);
      part.isMasked = part.lengths.size() != 1 || part.lengths.front() != part.tileSize;
      part.masksOnlyAtAxisEnd = !policy.peelEdges && endsEvenly && part.tileSize == step;
    }
    Ranges inner = ranges;
    inner[axis] = part;
    return body(inner, carriedIn);
  };
  if (isShared) {
    emitShares(loop, range, [&](const Range &share) { enter(share, {}); });
    return {};
  }
  const bool hasWholeSteps = range.limit.constant().value_or(step) >= step;
  if (edge == Edge::NotLast || !policy.peelEdges || range.divisor % step == 0 || !hasWholeSteps)
    return emitPlain(loop, range, carried, [&](Value start, const Tiles &carriedIn) {
      return enter(rangeOfStep(range, start, step), carriedIn);
    });

  auto whole = [&](Value start, const Tiles &carriedIn) {
    return enter(withLengths(start, {}, {step}), carriedIn);
  };
  auto partial = [&](Value start, const Tiles &carriedIn) {
    Range rest = rangeOfStep(range, start, step);
    llvm::erase(rest.lengths, step);
    if (!rest.lengths.empty())
      return enter(withLengths(start, range.end, rest.lengths), carriedIn);
    rest = {start, range.end, {}, step, rest.divisor};
    if (edge != Edge::Fits || step > kLongestFittedStep ||
        llvm::any_of(ranges, std::mem_fn(&Range::isMasked)))
      return enter(rest, carriedIn);
    return emitEachLength(rest, step - rest.divisor,
                          [&](const Range &part) { return enter(part, carriedIn); });
  };
  if (loop.parallel)
    return emitPlain(loop, range, carried, [&](Value start, const Tiles &) {
      const Value fits = builder.compare(arith::CmpIPredicate::sle,
                                         builder.add(start, builder.valueOf(step)), range.end);
      return builder.choose(
          fits, [&] { return whole(start, {}); }, [&] { return partial(start, {}); });
    });

  const Value length = builder.sub(range.end, range.start);
  const Value rest = builder.createOrFold<arith::RemUIOp>(length, builder.valueOf(step));
  Range even{range.start, builder.sub(range.end, rest), {}, range.limit};
  if (!range.lengths.empty())
    even =
        withLengths(even.start, even.end,
                    llvm::map_to_vector<2>(range.lengths, [&](int64_t n) { return n - n % step; }));
  even.stop = range.stop;
  carried = emitPlain(loop, even, carried, whole);
  return builder.choose(
      builder.compare(arith::CmpIPredicate::ne, rest, builder.valueOf(0)),
      [&] { return partial(even.end, carried); }, [&] { return carried; });
}

Edge LoopEmitter::edgeOf(std::span<const Loop> loops, Edge ifLast) {
  const bool isLast = llvm::none_of(
      loops.subspan(1), [&](const Loop &later) { return later.axis == loops.front().axis; });
  return isLast ? ifLast : Edge::NotLast;
}

Tiles LoopEmitter::emitAll(std::span<const Loop> loops, const Ranges &ranges, const Tiles &carried,
                           Body body) {
  if (loops.empty())
    return body(ranges, carried);
  return emit(loops.front(), edgeOf(loops, Edge::Shrinks), ranges, carried,
              [&](const Ranges &inner, const Tiles &sofar) {
                return emitAll(loops.subspan(1), inner, sofar, body);
              });
}

void LoopEmitter::emitAll(std::span<const Loop> loops, const Ranges &ranges,
                          llvm::function_ref<void(const Ranges &)> body) {
  emitAll(loops, ranges, {}, [&](const Ranges &inner, const Tiles &) {
    body(inner);
    return Tiles();
  });
}

} // namespace tw::tile
