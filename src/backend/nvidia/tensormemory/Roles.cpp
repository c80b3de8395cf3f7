// Row r of the sums is in lane r, and the rows from 128 on lie to the right of the others. A tile
// of 64 rows has 16 in each quarter of the lanes. A warp reaches only its own quarter, so with two
// warpgroups each takes half of the columns of tensor memory.
#include "backend/nvidia/tensormemory/Roles.h"

#include "backend/nvidia/tensormemory/Tcgen05.h"

using namespace mlir;
using namespace tw::simt;
using arith::CmpIPredicate;

namespace tw::nvidia {
namespace {

constexpr int64_t kStagesOfSums = 2;
/// What the driver adds to each block's.
constexpr int64_t kReservedSharedBytes = 1024;

int64_t instructionRows(const WarpgroupPlan &plan) { return std::min(plan.rows, kTensorLanes); }

int64_t columnsPerStage(const WarpgroupPlan &plan) {
  return plan.rows / instructionRows(plan) * plan.columns;
}

int64_t allocatedColumns(const WarpgroupPlan &plan) {
  return std::max(kStagesOfSums * columnsPerStage(plan), kFewestTensorColumns);
}

class TensorMemoryRoles final : public Roles {
public:
  TensorMemoryRoles(const WarpgroupPlan &plan, const NvidiaChip &chip)
      : Roles(plan, chip, shapeWithIssuer(plan, chip)),
        placeOfSums{kStagesOfSums, 0, 0, plan.sharedBytes() - kBytesForTensorMemory} {}

  Layout layoutOf(tile::DotOp) const override {
    const int64_t rows = instructionRows(plan);
    const int64_t rowsPerWarp = rows / kWarpsPerWarpgroup;
    Digits across = digitsBetween(kColumn, 8, plan.columns) + digitsBetween(kRow, rows, plan.rows);
    Digits warps = digitsBetween(kRow, rowsPerWarp, rows);
    if (plan.warps > kWarpsPerWarpgroup) {
      warps.push_back(across.back());
      across.pop_back();
    }
    return {Digits{{kColumn, 1}, {kRow, 8}} + across +
                digitsBetween(kRow, kRowsPerWarp, rowsPerWarp),
            digitsBetween(kColumn, 2, 8) + digitsBetween(kRow, 1, 8) + warps};
  }

private:
  static Shape shapeWithIssuer(const WarpgroupPlan &plan, const NvidiaChip &chip) {
    Shape shape = shapeOf(plan);
    shape.assistantWarps = 1;
    shape.movesRegisters = plan.warps == kMostConsumerWarps;
    // A block takes as large a share of its core's shared memory as of its tensor memory. So none
    // is started where it would wait for an allocation, with its cluster waiting for it.
    const int64_t perCore = chip.limits.sharedBytesPerGroup + kReservedSharedBytes;
    const int64_t share = perCore * allocatedColumns(plan) / kTensorColumns;
    shape.sharedBytes = std::max(shape.sharedBytes, share - kReservedSharedBytes);
    return shape;
  }

  int64_t releases() const override { return plan.cluster; }
  Address slotOfAddress() const { return {shared, placeOfSums.barrierEnd()}; }

  /// Where the role stands in the ring of sums.
  Ring::Position sumsPosition() const { return {counters[0], counters[1]}; }
  void moveSumsTo(Ring::Position next) { counters = {next.stage, next.parity}; }

  Value plusMultiple(Value start, Value count, int64_t stride) const {
    return arith::AddIOp::create(*builder, start,
                                 arith::MulIOp::create(*builder, count, host->thread.i32(stride)));
  }

  Value isIssuersWarp() const {
    return arith::CmpIOp::create(*builder, CmpIPredicate::eq, warp,
                                 host->thread.i32(plan.warps + 1));
  }

  void start() override {
    const Thread &thread = host->thread;
    tcgen05.emplace(*builder);
    sumsRing.emplace(thread, placeOfSums, shared);
    when(isIssuersWarp(), [&] {
      tcgen05->allocate(slotOfAddress(), allocatedColumns(plan));
      tcgen05->fenceBeforeSignal();
      if (plan.cluster > 1) // whose opening barrier releases nothing
        async->emit("fence.acq_rel.cta;");
    });
    Roles::start();
  }

  void initializeRings() const override {
    Roles::initializeRings();
    sumsRing->initialize(plan.warps);
  }

  //===--- The issuer ---===//

  void assist() override {
    when(isIssuersWarp(), [&] {
      const Value memory = async->uniform(tcgen05->addressIn(slotOfAddress()));
      when(async->elect(), [&] { issue(memory); });
      async->synchronizeWarp();
      tcgen05->fenceAfterWait();
      tcgen05->deallocate(memory, allocatedColumns(plan));
    });
  }

  void issue(Value memory) {
    position = ring->firstOfConsumer();
    moveSumsTo(sumsRing->firstOfProducer());
    const auto awaitEmptySums = [&] {
      const Ring::Position sums = sumsPosition();
      async->wait(sumsRing->empty(sums.stage), sums.parity);
      moveSumsTo(sumsRing->next(sums));
      return sums.stage;
    };
    forEachProgram(block, 1, [&] {
      const Value stage = awaitEmptySums();
      const Value sums = plusMultiple(memory, stage, columnsPerStage(plan));
      Pieces hasSums{host->thread.constant(0, builder->getI1Type())};
      forEachDepthTile(hasSums, [&] {
        ring->awaitFull(position);
        tcgen05->fenceAfterWait();
        hasSums[0] = multiplyStage(sums, hasSums[0]);
        tcgen05->arriveWhenDone(ring->empty(position.stage), plan.cluster);
      });
      tcgen05->arriveWhenDone(sumsRing->full(stage));
    });
    // Tensor memory is freed next, so the last program's sums must have been taken.
    moveSumsTo(sumsRing->skip(sumsPosition(), host->thread.i32(kStagesOfSums - 1)));
    awaitEmptySums();
  }

  /// The first product of a program overwrites the sums. Gives `hasSums` for the next stage.
  Value multiplyStage(Value sums, Value hasSums) const {
    const Thread &thread = host->thread;
    const Value stage = ring->tiles(position.stage).base;
    const DescribedTile lhs(thread, plan.lhs, 1, {stage});
    const DescribedTile rhs(thread, plan.rhs, 0, {stage, plan.lhs.tileBytes()});
    const int64_t rows = instructionRows(plan);
    for (int64_t depth = 0; depth < plan.depth; depth += lhs.instructionDepth()) {
      for (int64_t row = 0; row < plan.rows; row += rows)
        tcgen05->multiply({sums, row / rows * plan.columns}, lhs.at(row, depth), rhs.at(0, depth),
                          {rows, plan.columns}, hasSums);
      hasSums = thread.constant(1, builder->getI1Type());
    }
    return hasSums;
  }

  //===--- The consumers ---===//

  int64_t columnsPerWarp() const { return columnsPerStage(plan) * kWarpsPerWarpgroup / plan.warps; }

  Status consume(Block &body) override {
    const Value four = host->thread.i32(kWarpsPerWarpgroup);
    ownSums = async->uniform(tcgen05->addressIn(slotOfAddress()));
    ownSums =
        plusMultiple(ownSums, arith::RemUIOp::create(*builder, warp, four), kLanes * kLaneStride);
    ownSums = plusMultiple(ownSums, arith::DivUIOp::create(*builder, warp, four), columnsPerWarp());
    moveSumsTo(sumsRing->firstOfConsumer());
    return Roles::consume(body);
  }

  Pieces accumulate(Pieces sums) override {
    const Pieces products = takeSums();
    // Without a term, tensor memory holds what it held before.
    Value hasTerms = host->thread.constant(1, builder->getI1Type());
    if (plan.loop) {
      const auto [lower, upper] = boundsOf(plan.loop);
      hasTerms = builder->createOrFold<arith::CmpIOp>(CmpIPredicate::slt, lower, upper);
    }
    for (auto [sum, product] : llvm::zip_equal(sums, products))
      sum = builder->createOrFold<arith::SelectOp>(
          hasTerms, arith::AddFOp::create(*builder, sum, product), sum);
    return sums;
  }

  Pieces takeSums() {
    const Ring::Position current = sumsPosition();
    sumsRing->awaitFull(current);
    tcgen05->fenceAfterWait();
    const Value first = plusMultiple(ownSums, current.stage, columnsPerStage(plan));
    Pieces sums;
    for (int64_t lane = 0; lane < instructionRows(plan) / kWarpsPerWarpgroup; lane += kRowsPerWarp)
      sums.append(tcgen05->load({first, lane * kLaneStride}, columnsPerWarp()));
    sums = tcgen05->awaitLoads(sums);
    tcgen05->fenceBeforeSignal();
    async->arrive(sumsRing->empty(current.stage), {}, async->elect());
    moveSumsTo(sumsRing->next(current));
    return sums;
  }

  const Ring::Place placeOfSums; // only its barriers are in shared memory
  std::optional<Tcgen05> tcgen05;
  std::optional<Ring> sumsRing;
  Value ownSums; // the warp's part of the first stage
};

} // namespace

std::unique_ptr<Roles> createTensorMemoryRoles(const WarpgroupPlan &plan, const NvidiaChip &chip) {
  return std::make_unique<TensorMemoryRoles>(plan, chip);
}

} // namespace tw::nvidia
