#include "backend/nvidia/warpgroup/AttentionRoles.h"

#include "backend/simt/DotPlan.h"
#include "backend/simt/Facts.h"

using namespace mlir;
using namespace tw::simt;
using arith::CmpIPredicate;

namespace tw::nvidia {
namespace {

using Overlap = AttentionPlan::Overlap;
constexpr int kQueries = AttentionPlan::kQueries;
constexpr int kKeys = AttentionPlan::kKeys;
constexpr int kValues = AttentionPlan::kValues;
constexpr int kFirstMask = AttentionPlan::kFirstMask;

/// Of the left factor of one wgmma, in each thread.
constexpr int64_t kWordsPerProduct = 4;

/// What a consumer keeps from one tile of keys to the next.
struct Progress {
  Pieces flatten() const {
    Pieces all{values.stage, values.parity};
    all.append(weights);
    for (const Pieces &pieces : carried)
      all.append(pieces);
    return all;
  }
  void unflatten(ValueRange all) {
    const auto take = [&](Pieces &pieces) {
      pieces = all.take_front(pieces.size());
      all = all.drop_front(pieces.size());
    };
    values = {all[0], all[1]};
    all = all.drop_front(2);
    take(weights);
    llvm::for_each(carried, take);
  }

  /// What the tile function's loop carries, but the sums lack the product of these two.
  SmallVector<Pieces> carried;
  Words weights;
  Ring::Position values;
};

class AttentionRoles final : public Frame {
public:
  AttentionRoles(const AttentionPlan &plan, const NvidiaChip &chip)
      : Frame(chip, shapeOf(plan)), plan(plan), loop(plan.loop),
        sumsIndex(cast<BlockArgument>(this->plan.correction.getLhs()).getArgNumber() - 1) {}

  Layout layoutOf(tile::DotOp dot) const override {
    return layoutOfSums(dot.getType().getDimSize(0), dot.getType().getDimSize(1), kInstructionRows);
  }

  bool lower(Operation *op) override {
    if (op == loop)
      lowerLoop();
    else if (op == plan.store && plan.result)
      ResultStore{*host,  *plan.result, plan.resultStart(), plan.resultBuffers, maps.back(),
                  shared, warp}
          .emit(plan.store, layoutOf(plan.valuesDot));
    else
      return lowerProgramId(op) || lowerMask(op);
    return true;
  }

private:
  static Shape shapeOf(const AttentionPlan &plan) {
    Shape shape{.consumerWarps = plan.warps,
                .warpsPerTile = plan.warps,
                .movesRegisters = plan.warps == kMostConsumerWarps,
                .sharedBytes = plan.sharedBytes()};
    for (const AttentionPlan::Stream &stream : plan.streams)
      shape.maps.push_back(stream.tensor.map());
    if (plan.result)
      shape.maps.push_back(plan.result->map());
    return shape;
  }

  void start() override {
    for (const AttentionPlan::Stream &stream : plan.streams)
      rings.emplace_back(host->thread, stream.ring, shared);
    initializeBarriers([&] {
      for (const Ring &ring : rings)
        ring.initialize(plan.warps);
    });
  }

  /// Blocks take the programs of every other wave backwards. If those are ordered by their length,
  /// each block then has about as much to do.
  void forEachProgram(Ring::Position first, function_ref<void()> body) {
    const Thread &thread = host->thread;
    const Value mirrored = arith::SubIOp::create(
        *builder, arith::SubIOp::create(*builder, blockCount, thread.i32(1)), block);
    const auto programOf = [&](Value wave) -> Value {
      const Value isOdd = thread.resize(wave, builder->getI1Type());
      return arith::AddIOp::create(*builder, arith::MulIOp::create(*builder, wave, blockCount),
                                   arith::SelectOp::create(*builder, isOdd, mirrored, block));
    };
    const Value wholeWaves = arith::DivUIOp::create(*builder, programCount, blockCount);
    const Value isInLast =
        arith::CmpIOp::create(*builder, CmpIPredicate::ult, programOf(wholeWaves), programCount);
    const Value waves =
        arith::AddIOp::create(*builder, wholeWaves, thread.resize(isInLast, wholeWaves.getType()));
    position = first;
    Pieces nothing;
    repeat(thread.i32(0), waves, thread.i32(1), nothing, [&](Value wave) {
      program = programOf(wave);
      queries = rings[kQueries].skip(first, wave);
      body();
    });
  }

  void produce() override {
    const auto fill = [&](int stream, Ring::Position at) {
      const Tensor &tensor = plan.streams[stream].tensor;
      const Ring &ring = rings[stream];
      ring.acquire(at, tensor.tileBytes());
      fetch(tensor, maps[stream], ring.tiles(at.stage), ring.full(at.stage));
    };
    forEachProgram(rings[kKeys].firstOfProducer(), [&] {
      fill(kQueries, queries);
      Pieces nothing;
      repeatAs(loop, boundsOf(loop), nothing, [&] {
        fill(kKeys, position);
        for (int mask = kFirstMask; mask < std::ssize(rings); ++mask)
          fill(mask, position);
        fill(kValues, position);
        position = rings[kKeys].next(position);
      });
    });
  }

  Status consume(Block &body) override {
    const Thread &thread = host->thread;
    warpgroup = arith::DivUIOp::create(*builder, warp, thread.i32(kWarpsPerWarpgroup));
    const auto inWarpgroup = [&](int64_t number, function_ref<void()> step) {
      if (plan.overlap == Overlap::AllProducts)
        when(arith::CmpIOp::create(*builder, CmpIPredicate::eq, warpgroup, thread.i32(number)),
             step);
    };
    // The first warpgroup has the first turn, and takes the one that is left over.
    inWarpgroup(1, [&] { async->passTurn(warpgroup); });
    forEachProgram(rings[kKeys].firstOfConsumer(), [&] { keep(lowerProgram(body)); });
    inWarpgroup(0, [&] { async->awaitTurn(warpgroup); });
    if (plan.result)
      async->awaitSourcesOfStores(0);
    return status;
  }

  void keep(Status further) {
    if (status)
      status = std::move(further);
  }

  //===--- The loop over the keys ---===//

  void lowerLoop() {
    const Bounds bounds = boundsOf(loop);
    const Progress first{.carried = llvm::map_to_vector(loop.getInitArgs(), host->piecesOf),
                         .values = position};
    rings[kQueries].awaitFull(queries);
    const auto walk = [&](OpBuilder &, Location) {
      scf::YieldOp::create(*builder, Progress{walkKeys(bounds, first), {}, position}.flatten());
    };
    const auto skip = [&](OpBuilder &, Location) {
      releaseStage(kQueries, queries);
      scf::YieldOp::create(*builder, first.flatten());
    };
    const Value hasKeys =
        arith::CmpIOp::create(*builder, CmpIPredicate::slt, bounds.lower, bounds.upper);
    Progress last = first;
    last.unflatten(scf::IfOp::create(*builder, hasKeys, walk, skip).getResults());
    position = last.values;
    for (auto [result, pieces] : llvm::zip(loop.getResults(), last.carried))
      host->define(result, pieces);
  }

  /// There is at least one tile. Gives the loop's results.
  SmallVector<Pieces> walkKeys(Bounds bounds, Progress progress) {
    host->define(loop.getInductionVar(),
                 {arith::IndexCastOp::create(*builder, builder->getIndexType(), bounds.lower)});
    rings[kKeys].awaitFull(position);
    takeSoftmax(startScores(), 0, progress);
    finishTile(progress);

    bounds.lower = arith::AddIOp::create(*builder, bounds.lower,
                                         host->thread.i32(loop.getConstantStep()->getSExtValue()));
    Pieces flat = progress.flatten();
    repeatAs(loop, bounds, flat, [&] {
      progress.unflatten(flat);
      takeFurtherTile(progress);
      flat = progress.flatten();
    });
    progress.unflatten(flat);

    releaseStage(kQueries, queries);
    startValues(progress);
    awaitValues(progress);
    return progress.carried;
  }

  void takeFurtherTile(Progress &progress) {
    const bool takesTurns = plan.overlap == Overlap::AllProducts;
    rings[kKeys].awaitFull(position);
    if (takesTurns)
      async->awaitTurn(warpgroup);
    const Pieces scores = startScores();
    startValues(progress);
    if (takesTurns)
      async->passTurn(warpgroup);
    takeSoftmax(scores, plan.overlap == Overlap::Nothing ? 0 : 1, progress);
    // This returns at once, but ends ptxas's basic block. Within one, ptxas would wait for the sums
    // first, and take the softmax afterwards.
    rings[kValues].awaitFull(progress.values);
    awaitValues(progress);
    finishTile(progress);
  }

  DescribedTile describe(int stream, Ring::Position at) const {
    return {host->thread, plan.streams[stream].tensor, stream == kQueries ? 1 : 0,
            rings[stream].tiles(at.stage)};
  }

  void releaseStage(int stream, Ring::Position at) const { release(rings[stream].empty(at.stage)); }

  Pieces startScores() const {
    DescribedTile lhs = describe(kQueries, queries);
    lhs.advance(warpgroup, kInstructionRows);
    const DescribedTile rhs = describe(kKeys, position);
    const int64_t columns = plan.streams[kKeys].tensor.shape[1];
    Pieces scores;
    async->beginProducts();
    for (int64_t depth = 0; depth < rhs.depth(); depth += rhs.instructionDepth())
      scores = async->multiply(lhs.at(0, depth), rhs.at(0, depth), columns, scores);
    async->commitProducts();
    return scores;
  }

  void startValues(Progress &progress) const {
    const DescribedTile rhs = describe(kValues, progress.values);
    Pieces &sums = progress.carried[sumsIndex];
    ArrayRef<Value> weights = progress.weights;
    rings[kValues].awaitFull(progress.values);
    async->beginProducts();
    for (int64_t depth = 0; depth < rhs.depth(); depth += rhs.instructionDepth()) {
      sums = async->multiply(weights.take_front(kWordsPerProduct), rhs.at(0, depth), sums);
      weights = weights.drop_front(kWordsPerProduct);
    }
    async->commitProducts();
  }

  void awaitValues(Progress &progress) const {
    Pieces &sums = progress.carried[sumsIndex];
    sums = async->awaitProducts(sums, 0, progress.weights);
    releaseStage(kValues, progress.values);
  }

  //===--- The loop's own ops ---===//

  enum class Phase : uint8_t { BeforeScores, Softmax, AfterValues, Never };

  Phase phaseOf(Operation *op) {
    if (isa<tile::DotOp>(op))
      return Phase::Never;
    // The second product has the registers that these two write, until it ends.
    if (op == plan.correction || (op == plan.valuesDot.getLhs().getDefiningOp() && op->hasOneUse()))
      return Phase::AfterValues;
    auto load = dyn_cast<tile::LoadOp>(op);
    const bool isSmall = !isTile(op->getResult(0)) || (load && load.getType().getRank() < 2);
    return isSmall ? Phase::BeforeScores : Phase::Softmax;
  }

  void lowerOps(Phase phase) {
    for (Operation &op : loop.getBody()->without_terminator())
      if (phaseOf(&op) == phase)
        keep(host->lower(&op));
  }

  void takeSoftmax(const Pieces &scores, int64_t productsLeft, const Progress &progress) {
    for (auto [argument, pieces] : llvm::zip(loop.getRegionIterArgs(), progress.carried))
      host->define(argument, pieces);
    lowerOps(Phase::BeforeScores);
    host->define(plan.scoresDot, async->awaitProducts(scores, productsLeft));
    releaseStage(kKeys, position);
    lowerOps(Phase::Softmax);
  }

  void finishTile(Progress &progress) {
    host->define(plan.correction.getLhs(), progress.carried[sumsIndex]);
    lowerOps(Phase::AfterValues);
    host->define(plan.valuesDot, host->piecesOf(plan.correction));
    progress.carried = llvm::map_to_vector(loop.getYieldedValues(), host->piecesOf);
    progress.weights =
        packAll(host->thread, host->piecesIn(plan.valuesDot.getLhs(), layoutOf(plan.scoresDot)), 2);
    progress.values = std::exchange(position, rings[kKeys].next(position));
  }

  /// False unless `op` is the load of one.
  bool lowerMask(Operation *op) const {
    for (int mask = kFirstMask; mask < std::ssize(rings); ++mask) {
      const auto &[tile, tensor, place] = plan.streams[mask];
      if (op != tile.getDefiningOp())
        continue;
      const Layout &layout = host->layoutOf(tile);
      const SharedLayout stored = tensor.layout(kResultDims);
      const SharedAccess access = stored.vectorAccess(layout);
      const Address stage = rings[mask].tiles(position.stage);
      rings[mask].awaitFull(position);
      const Words words =
          SharedAddresses(host->thread, stored, access, stage).read(tensor.elementType());
      releaseAfterLoads(rings[mask].empty(position.stage));
      host->define(tile, rearrange(host->thread.unpack(words, tensor.elementType()),
                                   access.registers(), layout.registers));
      return true;
    }
    return false;
  }

  AttentionPlan plan;
  scf::ForOp loop;
  unsigned sumsIndex; // among what the loop carries
  std::vector<Ring> rings;
  Value warpgroup; // i32
  /// The rings but that of the queries are all at `position`.
  Ring::Position queries;
  Status status;
};

} // namespace

std::unique_ptr<Frame> createAttentionRoles(const AttentionPlan &plan, const NvidiaChip &chip) {
  return std::make_unique<AttentionRoles>(plan, chip);
}

} // namespace tw::nvidia
