#include "tile/OnlineStages.h"

#include "graph/Masks.h"
#include "graph/Online.h"

using namespace mlir;

namespace tw::tile {
namespace {

constexpr int64_t kDepthUnroll = 4;

class OnlineEmitter {
public:
  OnlineEmitter(Stages &stages, Rest rest, const Formulas &outer)
      : stages(stages), kernel(stages.kernel), builder(stages.builder), online(*kernel.online()),
        reduced(kernel.outerCount()), rowAxes(kernel.axesOf(online.leader)),
        rowDims(stages.dimsOf(*rest.nest, rowAxes)),
        scoreDims(stages.dimsOf(*rest.nest, rowAxes | kernel.reducedAxes())),
        resultDims(stages.dimsOf(*rest.nest, kernel.outerAxes())),
        rows(outer.at(outer.ranges(), rowDims)), rest(stages.takeInnerLoops(rest, rows)) {
    for (const Loop &loop : this->rest.next().loops)
      (stages.axisOf(loop.axis) == reduced ? scoreLoops : valueLoops).push_back(loop);
    llvm::erase_if(online.followers, [&](kernel::ReduceOp follower) {
      return online.values && follower == online.values->reduce;
    });
  }

  void run() {
    if (stages.status = stages.status.and_then([&] { return reserveScratch(); }); !stages.status)
      return;
    rows.hoist(online.leader.getInput());
    Tiles state{identityOf(online.leader, rows)};
    for (const kernel::ReduceOp follower : online.followers)
      state.push_back(identityOf(follower, rows));
    if (online.values) {
      state.resize(state.size() + (sums ? 0 : 1));
      updateValues(rows, state, [&](Formulas &here, function_ref<Value()>) {
        return identityOf(online.values->reduce, here);
      });
    }

    const Edge edge = scoreLoops.empty() ? Edge::Shrinks : Edge::NotLast;
    state =
        stages.loops.emit(rest.loops.front(), edge, unmaskedRanges(), state,
                          [&](const Ranges &ranges, const Tiles &sofar) {
                            return emitBlock(stages.enter(rest, rows.at(ranges, rowDims)), sofar);
                          });
    emitWrites(state);
  }

private:
  static Value identityOf(kernel::ReduceOp reduce, Formulas &formulas) {
    return formulas.constant(kernel::identityOf(reduce.getCombiner(), reduce.getType()));
  }

  /// Room for a tile's rows, with `length` elements along `axis`.
  Result<Array> scratchAlong(const Dims &dims, int axis, const SizeExpr &length) {
    Array array{.strides = Shape(kernel.axes().size() + 1), .origins = startsOf(rows.ranges())};
    array.panelAxis = std::bit_width(rowAxes) - 1; // The rows are one panel, and need no mask.
    SizeExpr elements = 1;
    Dims order = dims;
    if (!llvm::is_contained(order, axis))
      order.insert(order.begin(), axis);
    for (const int dim : llvm::reverse(order)) {
      array.strides[dim] = elements;
      elements = elements * (dim == axis ? length : rows.ranges()[dim].tileSize);
    }
    const Type type = online.leader.getType();
    if ((elements * graph::storageBytes(type)).constant().value_or(INT64_MAX) >
        stages.policy.maxScratchBytes)
      return fail(ErrorKind::Schedule,
                  "the loop over '{}' with step {}: a block of '{}' does not fit in scratch",
                  rest.loops.front().axis, rest.loops.front().step, kernel.axes()[axis].name)
          .note("give its first loop a smaller step, and put that one outside the loops over '{}'",
                kernel.axes()[reduced].name);
    array.buffer = builder.scratch(*elements.constant(), type);
    return array;
  }

  Status reserveScratch() {
    if (!scoreLoops.empty()) {
      TW_TRY(scores, scratchAlong(scoreDims, reduced, min(rest.loops.front().step, blockLimit())));
    }
    if (!valueLoops.empty()) {
      const int axis = online.values->column;
      TW_TRY(sums, scratchAlong(resultDims, axis, rows.ranges()[axis].limit));
    }
    return {};
  }

  int64_t blockLimit() const { return rows.ranges()[reduced].limit.constant().value_or(INT64_MAX); }

  /// The ranges, with a stop where a causal mask hides all that follows from every row of the tile.
  Ranges unmaskedRanges() {
    Ranges ranges = rows.ranges();
    for (const Shape &at :
         online.weight ? kernel::masksOf(online.leader.getInput()) : SmallVector<Shape>()) {
      if (at[reduced] != -1 ||
          !llvm::all_of(ArrayRef(at).drop_back(), [](auto &step) { return step.constant(); }))
        continue;
      Value stop = builder.valueOf(at.back() + 1);
      for (auto [range, step] : llvm::zip(ArrayRef(ranges).take_front(reduced), at)) {
        const Value farthest =
            *step.constant() > 0 ? builder.sub(range.end, builder.valueOf(1)) : range.start;
        stop = builder.add(stop, builder.mul(farthest, builder.valueOf(step)));
      }
      Value &earliest = ranges[reduced].stop;
      earliest = earliest ? builder.min(earliest, stop) : stop;
    }
    return ranges;
  }

  /// `state` holds the leader, the followers of one result for each row, and perhaps the values.
  Tiles emitBlock(Formulas block, Tiles state) {
    const kernel::Combiner combiner = online.leader.getCombiner();
    const TypedAttr nothing = kernel::identityOf(combiner, online.leader.getType());
    const Value score = online.leader.getInput();
    if (scores)
      scores->origins = startsOf(block.ranges());
    std::optional<Formulas> only; // the block's tile, if it has no others

    const Value leader = forEachScore(block, {state[0]}, [&](Formulas &here, Tiles sofar) {
      const Value tile = here.padded(here.evaluate(score), nothing);
      here.define(score, tile);
      if (scores)
        here.store(tile, *scores);
      else
        only = here;
      return Tiles{stages.join(combiner, sofar[0], reduceRows(here, combiner, tile))};
    })[0];
    const Value correction =
        kernel::correctionFor(builder, online, std::exchange(state[0], leader), leader);
    Formulas &known = only ? *only : block;
    known.define(online.leader, leader, rowDims);
    if (online.weight)
      known.hoist(online.weight);

    Tiles corrected;
    for (auto [follower, sofar] : llvm::zip(online.followers, ArrayRef(state).drop_front()))
      corrected.push_back(kernel::correct(builder, follower, sofar, correction));
    auto follow = [&](Formulas &here, Tiles sofar) {
      if (scores)
        here.define(score, here.load(*scores, scoreDims, nothing));
      for (auto [follower, total] : llvm::zip(online.followers, sofar))
        total = stages.join(follower.getCombiner(), total,
                            reduceRows(here, follower.getCombiner(), termOf(follower, here)));
      if (scores && online.values)
        here.store(here.evaluate(online.weight), *scores);
      return sofar;
    };
    llvm::copy(only ? follow(*only, corrected) : forEachScore(block, corrected, follow),
               state.begin() + 1);

    if (online.values)
      addValues(block, only ? only->evaluate(online.values->lhsFactor) : Value(), correction,
                state);
    return state;
  }

  Tiles forEachScore(const Formulas &block, const Tiles &carried,
                     function_ref<Tiles(Formulas &, Tiles)> body) {
    return stages.loops.emitAll(scoreLoops, block.ranges(), carried,
                                [&](const Ranges &ranges, const Tiles &sofar) {
                                  Formulas here = block.at(ranges, scoreDims);
                                  return body(here, sofar);
                                });
  }

  Value reduceRows(Formulas &here, kernel::Combiner combiner, Value tile) const {
    return here.reduceTile(combiner, tile, kernel.reducedAxes());
  }

  /// Past the end a score is -inf, so a weight is zero there already.
  Value termOf(kernel::ReduceOp follower, Formulas &here) const {
    const Value term = here.evaluate(follower.getInput());
    if (follower.getInput() == online.weight)
      return term;
    return here.padded(term, kernel::identityOf(follower.getCombiner(), follower.getType()));
  }

  /// `weights` is null if they wait in scratch.
  void addValues(Formulas block, Value weights, Value correction, Tiles &state) {
    const kernel::Contraction &dot = *online.values;
    std::vector<Loop> depthLoops = scoreLoops;
    if (scores) {
      block.redirect(dot.lhsFactor.getDefiningOp(), *scores);
      if (!stages.policy.hasDeepDots)
        depthLoops = {{.axis = kernel.axes()[reduced].name, .unroll = kDepthUnroll}};
    }
    updateValues(block, state, [&](Formulas &here, function_ref<Value()> sofar) {
      auto corrected = [&] {
        return kernel::correct(builder, dot.reduce, sofar(), here.broadcast(correction, rowDims));
      };
      auto multiply = [&](const Ranges &ranges, const Tiles &total) {
        return Tiles{stages.emitDot(dot, here.at(ranges, {}), total[0], weights)};
      };
      // Where the sums are not in registers anyway, a block is summed apart, which is more exact.
      const Value start = sums ? identityOf(dot.reduce, here) : corrected();
      const Value total = stages.loops.emitAll(depthLoops, here.ranges(), {start}, multiply)[0];
      return sums ? stages.join(kernel::Combiner::Add, corrected(), total) : total;
    });
  }

  /// Sets each tile of the second dot's sums, given what it was. They are the last of `state`
  /// unless they wait in scratch. A null from `update` leaves them as they are.
  void updateValues(const Formulas &formulas, Tiles &state,
                    function_ref<Value(Formulas &, function_ref<Value()>)> update) {
    stages.loops.emitAll(valueLoops, formulas.ranges(), [&](const Ranges &ranges) {
      Formulas here = formulas.at(ranges, resultDims);
      const Value next =
          update(here, [&] { return sums ? here.load(*sums, resultDims) : state.back(); });
      if (next && sums)
        here.store(next, *sums);
      else if (next)
        state.back() = next;
    });
  }

  void emitWrites(Tiles &state) {
    rows.readUnpacked();
    rows.define(online.leader, state[0]);
    for (auto [follower, total] : llvm::zip(online.followers, ArrayRef(state).drop_front()))
      rows.define(follower, total);
    updateValues(rows, state, [&](Formulas &here, function_ref<Value()> total) {
      if (online.values)
        here.define(online.values->reduce, total());
      for (kernel::WriteOp write : kernel.writes())
        here.store(here.evaluate(write.getValue()), here.arrayOf(write));
      return Value();
    });
  }

  Stages &stages;
  const kernel::Kernel &kernel;
  IndexBuilder &builder;
  kernel::Online online; // without the second dot among its followers
  int reduced;
  kernel::AxisSet rowAxes;
  Dims rowDims;
  Dims scoreDims;
  Dims resultDims;
  Formulas rows;
  Rest rest;
  std::vector<Loop> scoreLoops;
  std::vector<Loop> valueLoops;
  std::optional<Array> scores; // and then the weights
  std::optional<Array> sums;
};

} // namespace

void emitOnlineTile(Stages &stages, Rest rest, const Formulas &outer) {
  OnlineEmitter(stages, rest, outer).run();
}

} // namespace tw::tile
