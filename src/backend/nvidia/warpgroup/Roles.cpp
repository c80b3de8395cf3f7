#include "backend/nvidia/warpgroup/Roles.h"

#include "backend/nvidia/warpgroup/ResultStore.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tw::simt;
using arith::CmpIPredicate;

namespace tw::nvidia {
namespace {

/// Three warpgroups start with 168 registers in each thread.
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;
/// A swizzle starts anew at each multiple of this.
constexpr int64_t kSwizzleAlignment = 1024;
/// Team t has its turn at this named barrier plus t.
constexpr int64_t kFirstTurnBarrier = 1;

} // namespace

int64_t Roles::threads() const {
  return (plan.consumerWarps() + (movesRegisters() ? kWarpsPerWarpgroup : 1)) * kLanes;
}

LaunchNeeds Roles::needs() const {
  LaunchNeeds needs{.scratchBytes = plan.sharedBytes(),
                    .threads = static_cast<int>(threads()),
                    .tensorMaps = {plan.lhs.map(), plan.rhs.map()},
                    .residentCluster = static_cast<int>(plan.cluster)};
  if (plan.result)
    needs.tensorMaps.push_back(plan.result->map());
  return needs;
}

Layout Roles::layoutOf(tile::DotOp) const {
  return {Digits{{kColumn, 1}, {kRow, 8}} + digitsBetween(kColumn, 8, plan.columns) +
              digitsBetween(kRow, kInstructionRows, plan.rowsPerWarpgroup()),
          digitsBetween(kColumn, 2, 8) + digitsBetween(kRow, 1, 8) +
              digitsBetween(kRow, kRowsPerWarp, kInstructionRows) +
              digitsBetween(kRow, plan.rowsPerWarpgroup(), plan.rows)};
}

//===--- The start ---===//

Status Roles::lowerFunction(Block &body, const Host &lowering) {
  host = &lowering;
  const Thread &thread = host->thread;
  builder = &thread.builder;
  async.emplace(*builder);
  declareKernel();
  block = thread.vendor.blockId(*builder);
  blockCount = thread.vendor.blockCount(*builder);
  shared = thread.vendor.sharedBase(*builder);
  for (LLVM::GlobalOp memory : function->getParentOfType<ModuleOp>().getOps<LLVM::GlobalOp>())
    memory.setAlignment(kSwizzleAlignment);
  warp = async->uniform(arith::DivUIOp::create(*builder, thread.id, thread.i32(kLanes)));
  ring.emplace(thread, plan, shared);
  initializeBarriers();

  const Value isConsumer =
      arith::CmpIOp::create(*builder, CmpIPredicate::ult, warp, thread.i32(plan.consumerWarps()));
  auto roles = scf::IfOp::create(*builder, isConsumer, /*withElseRegion=*/true);
  const OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToStart(roles.elseBlock());
  if (movesRegisters())
    async->emit(fmt::format("setmaxnreg.dec.sync.aligned.u32 {};", kProducerRegisters));
  when(arith::CmpIOp::create(*builder, CmpIPredicate::eq, warp, thread.i32(plan.consumerWarps())),
       [&] { when(async->elect(), [&] { produce(); }); });
  builder->setInsertionPointToStart(roles.thenBlock());
  if (movesRegisters())
    async->emit(fmt::format("setmaxnreg.inc.sync.aligned.u32 {};", kConsumerRegisters));
  return consume(body);
}

void Roles::declareKernel() {
  function = cast<LLVM::LLVMFuncOp>(builder->getBlock()->getParentOp());
  Block &entry = function.front();
  const Type i64 = builder->getI64Type();
  programCount =
      host->thread.resize(entry.addArgument(i64, function.getLoc()), builder->getI32Type());
  const Type pointer = LLVM::LLVMPointerType::get(builder->getContext());
  for (int map = 0; map < (plan.result ? 3 : 2); ++map)
    maps.push_back(
        LLVM::PtrToIntOp::create(*builder, i64, entry.addArgument(pointer, function.getLoc())));
  function.setFunctionType(LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                                       llvm::to_vector(entry.getArgumentTypes())));
  const Type bytes = LLVM::LLVMArrayType::get(builder->getI8Type(), runtime::TensorMap::kBytes);
  for (const BlockArgument map : entry.getArguments().take_back(maps.size())) {
    function.setArgAttr(map.getArgNumber(), "llvm.byval", TypeAttr::get(bytes));
    function.setArgAttr(map.getArgNumber(), "llvm.align",
                        builder->getI64IntegerAttr(runtime::TensorMap::kAlignment));
  }

  host->thread.vendor.markKernel(function, {kLanes, static_cast<int>(threads() / kLanes)}, true);
  if (plan.cluster == 1)
    return;
  auto attributes = llvm::to_vector(function.getPassthroughAttr());
  attributes.push_back(
      builder->getStrArrayAttr({"nvvm.cluster_dim", std::to_string(plan.cluster)}));
  function.setPassthroughAttr(builder->getArrayAttr(attributes));
}

void Roles::initializeBarriers() {
  const Thread &thread = host->thread;
  when(arith::CmpIOp::create(*builder, CmpIPredicate::eq, thread.id, thread.i32(0)), [&] {
    for (const Value map : maps)
      async->prefetch(map);
    for (int64_t stage = 0; stage < plan.stages; ++stage) {
      async->initialize(ring->full(thread.i32(stage)), 1);
      async->initialize(ring->empty(thread.i32(stage)), plan.warps * plan.cluster);
    }
    async->emit("fence.mbarrier_init.release.cluster;");
  });
  if (plan.cluster == 1)
    return thread.vendor.barrier(*builder);
  async->emit("barrier.cluster.arrive.relaxed.aligned;");
  async->emit("barrier.cluster.wait.aligned;");
}

//===--- The producer ---===//

void Roles::produce() {
  const Thread &thread = host->thread;
  // A new barrier counts as having ended an odd phase, so the first lap does not wait.
  position = {thread.i32(0), thread.i32(1)};
  Pieces nothing;
  forEachProgram(block, 1, [&] {
    forEachDepthTile(nothing, [&] {
      async->wait(ring->empty(position.stage), position.parity);
      async->arriveAndExpect(ring->full(position.stage),
                             plan.lhs.tileBytes() / plan.lhs.lines() * plan.lhs.boxLines +
                                 plan.rhs.tileBytes());
      const Value stage = ring->operands(position.stage);
      fetch(plan.lhs, maps[0], {stage}, 1);
      fetch(plan.rhs, maps[1], {stage, plan.lhs.tileBytes()}, plan.cluster);
    });
  });
  // The block has to stay for as long as the others may arrive at its barriers.
  if (plan.cluster > 1)
    repeat(thread.i32(0), thread.i32(plan.stages), thread.i32(1), nothing, [&](Value) {
      async->wait(ring->empty(position.stage), position.parity);
      position = ring->next(position);
    });
}

/// Each of `blocks` fetches some lines of each panel.
void Roles::fetch(const Tensor &tensor, Value map, Address to, int64_t blocks) {
  const Thread &thread = host->thread;
  const auto step = [&](Value start, Value count, int64_t stride) {
    return builder->createOrFold<arith::AddIOp>(
        start, builder->createOrFold<arith::MulIOp>(count, thread.i32(stride)));
  };
  const Value rank = builder->createOrFold<arith::RemUIOp>(block, thread.i32(blocks));
  Pieces corner = tensor.corner(thread, [&](Value old) { return evaluate(old); });
  corner[1] = step(corner[1], rank, tensor.boxLines);
  to.base = step(to.base, rank, tensor.boxBytes());
  for (int64_t offset = 0; offset < tensor.tileBytes(); offset += tensor.panelBytes()) {
    async->loadBox({to.base, to.offset + offset}, map, corner, ring->full(position.stage), blocks);
    corner[0] = step(corner[0], thread.i32(1), tensor.panelWidth());
  }
}

//===--- The consumers ---===//

Status Roles::consume(Block &body) {
  const Thread &thread = host->thread;
  team = plan.teams == 1 ? thread.i32(0)
                         : arith::DivUIOp::create(*builder, warp, thread.i32(plan.warps));
  position = {thread.i32(0), thread.i32(0)};
  const Value first = builder->createOrFold<arith::AddIOp>(
      block, builder->createOrFold<arith::MulIOp>(blockCount, team));
  Status status;
  forEachProgram(first, plan.teams, [&] {
    if (plan.teams > 1)
      awaitTurn();
    for (Operation &op : body.without_terminator())
      if (status)
        status = host->lower(&op);
  });
  if (plan.result)
    async->awaitSourcesOfStores(0);
  return status;
}

bool Roles::lower(Operation *op) {
  tile::DotOp dot = plan.dot;
  scf::ForOp loop = plan.loop;
  const Thread &thread = host->thread;
  if (isa<tile::ProgramIdOp>(op)) {
    host->define(op->getResult(0),
                 {arith::IndexCastUIOp::create(*builder, builder->getIndexType(), program)});
  } else if (op == loop || op == dot) {
    const Value start = loop ? loop.getInitArgs().front() : dot.getAccumulator();
    host->define(op->getResult(0), accumulate(host->piecesOf(start)));
  } else if (op == plan.store && plan.result) {
    const Value tile = tile::StoreOp(plan.store).getValue();
    ResultStore{thread, plan, maps[2], shared, warp}.emit(
        host->piecesIn(tile, layoutOf(dot)), layoutOf(dot),
        plan.result->corner(thread, [&](Value old) { return host->piecesOf(old).front(); }));
  } else {
    return false;
  }
  return true;
}

/// Waits until the other team has begun all products of the program before, and skips its stages.
void Roles::awaitTurn() {
  const Thread &thread = host->thread;
  const Value hasPrevious = arith::CmpIOp::create(*builder, CmpIPredicate::ne, program, block);
  when(hasPrevious, [&] {
    async->synchronize(arith::AddIOp::create(*builder, team, thread.i32(kFirstTurnBarrier)),
                       plan.consumerWarps() * kLanes);
  });
  Value stages = thread.i32(1);
  if (scf::ForOp loop = plan.loop) {
    const llvm::SaveAndRestore<Value> previous(
        program, arith::SubIOp::create(*builder, program, blockCount));
    const Value length =
        arith::IndexCastOp::create(*builder, builder->getI32Type(),
                                   arith::SubIOp::create(*builder, evaluate(loop.getUpperBound()),
                                                         evaluate(loop.getLowerBound())));
    stages = arith::DivUIOp::create(
        *builder, arith::AddIOp::create(*builder, length, thread.i32(plan.depth - 1)),
        thread.i32(plan.depth));
  }
  position =
      ring->skip(position, arith::SelectOp::create(*builder, hasPrevious, stages, thread.i32(0)));
}

Pieces Roles::accumulate(Pieces sums) {
  const Thread &thread = host->thread;
  sums.push_back(thread.i32(-1)); // the stage that is still being read
  forEachDepthTile(sums, [&] {
    const Value previous = sums.pop_back_val();
    async->wait(ring->full(position.stage), position.parity);
    async->emit("wgmma.fence.sync.aligned;");
    multiplyStage(sums);
    async->emit("wgmma.commit_group.sync.aligned;");
    async->emit("wgmma.wait_group.sync.aligned 1;");
    release(previous);
    sums.push_back(position.stage);
  });
  if (plan.teams > 1) {
    const Value next = arith::AddIOp::create(*builder, program, blockCount);
    when(arith::CmpIOp::create(*builder, CmpIPredicate::ult, next, programCount), [&] {
      async->arriveWithoutWaiting(
          arith::SubIOp::create(*builder, thread.i32(kFirstTurnBarrier + 1), team),
          plan.consumerWarps() * kLanes);
    });
  }
  const Value last = sums.pop_back_val();
  sums = async->awaitProducts(sums);
  release(last);
  return sums;
}

/// Addresses and strides are in units of 16 bytes: `address` is, and `offset` will be.
Value Roles::descriptorOf(const Tensor &tensor, Value address, int64_t offset) const {
  const Thread &thread = host->thread;
  const uint64_t swizzle = std::countr_zero<uint64_t>(256 / tensor.lineBytes());
  const uint64_t eightLines = 8 * tensor.lineBytes() / 16;
  const Value low = arith::AddIOp::create(
      *builder, address, thread.i32(offset / 16 + (tensor.panelBytes() / 16 << 16)));
  return arith::OrIOp::create(*builder, thread.resize(low, builder->getI64Type()),
                              thread.i64(static_cast<int64_t>(swizzle << 62 | eightLines << 32)));
}

void Roles::multiplyStage(Pieces &sums) {
  constexpr int64_t kAddressMask = 0x3FFFF; // above it lies the block's rank
  const Thread &thread = host->thread;
  const Value stage = arith::ShRUIOp::create(
      *builder,
      arith::AndIOp::create(*builder, ring->operands(position.stage), thread.i32(kAddressMask)),
      thread.i32(4));
  Value ownRows = stage;
  if (plan.warps > kWarpsPerWarpgroup)
    ownRows = arith::AddIOp::create(
        *builder, stage,
        arith::MulIOp::create(
            *builder, arith::DivUIOp::create(*builder, warp, thread.i32(kWarpsPerWarpgroup)),
            thread.i32(plan.lhs.offsetOf(0, plan.rowsPerWarpgroup()) / 16)));

  const Type type = getElementTypeOrSelf(tile::DotOp(plan.dot).getLhs());
  const int64_t sumsEach = plan.columns / 2;
  for (int64_t depth = 0; depth < plan.depth; depth += kInstructionDepth) {
    const SharedFactor rhs{
        descriptorOf(plan.rhs, stage, plan.lhs.tileBytes() + plan.rhs.offsetOf(0, depth)),
        plan.rhs.fastDim != 0};
    for (int64_t row = 0; row < plan.rowsPerWarpgroup(); row += kInstructionRows) {
      const SharedFactor lhs{
          descriptorOf(plan.lhs, ownRows, plan.lhs.offsetOf(0, row) + plan.lhs.offsetOf(1, depth)),
          plan.lhs.fastDim != 1};
      const auto part = MutableArrayRef(sums).slice(row / kInstructionRows * sumsEach, sumsEach);
      llvm::copy(async->multiply(type, lhs, rhs, part), part.begin());
    }
  }
}

/// Lane r of each warp tells block r of the cluster. A negative stage is none.
void Roles::release(Value stage) {
  const Thread &thread = host->thread;
  const Value lane = arith::AndIOp::create(*builder, thread.id, thread.i32(kLanes - 1));
  const Value tells = thread.both(
      arith::CmpIOp::create(*builder, CmpIPredicate::ult, lane, thread.i32(plan.cluster)),
      arith::CmpIOp::create(*builder, CmpIPredicate::sge, stage, thread.i32(0)));
  async->arrive(ring->empty(stage), plan.cluster > 1 ? lane : Value(), tells);
}

//===--- Control ---===//

void Roles::repeat(Value lower, Value upper, Value step, Pieces &carried,
                   function_ref<void(Value)> body) {
  const auto pack = [&] {
    Pieces all{position.stage, position.parity};
    all.append(carried);
    return all;
  };
  const auto unpack = [&](ValueRange all) {
    position = {all[0], all[1]};
    carried = all.drop_front(2);
  };
  auto loop = scf::ForOp::create(*builder, lower, upper, step, pack(),
                                 [&](OpBuilder &, Location, Value index, ValueRange all) {
                                   unpack(all);
                                   body(index);
                                   scf::YieldOp::create(*builder, pack());
                                 });
  unpack(loop.getResults());
}

void Roles::forEachProgram(Value first, int64_t stride, function_ref<void()> body) {
  Pieces nothing;
  repeat(first, programCount,
         builder->createOrFold<arith::MulIOp>(blockCount, host->thread.i32(stride)), nothing,
         [&](Value number) {
           program = number;
           body();
         });
}

void Roles::forEachDepthTile(Pieces &carried, function_ref<void()> body) {
  const auto visit = [&] {
    body();
    position = ring->next(position);
  };
  scf::ForOp loop = plan.loop;
  if (!loop)
    return visit();
  const auto narrow = [&](Value old) {
    return builder->createOrFold<arith::IndexCastOp>(builder->getI32Type(), evaluate(old));
  };
  const Value lower = narrow(loop.getLowerBound());
  repeat(lower, narrow(loop.getUpperBound()), host->thread.i32(plan.depth), carried,
         [&](Value depth) {
           host->define(loop.getInductionVar(),
                        {arith::IndexCastOp::create(*builder, builder->getIndexType(), depth)});
           visit();
         });
}

void Roles::when(Value condition, function_ref<void()> body) const {
  auto branch = scf::IfOp::create(*builder, condition, /*withElseRegion=*/false);
  const OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToStart(branch.thenBlock());
  body();
}

Value Roles::evaluate(Value old) const {
  SetVector<Operation *> needed;
  const auto collect = [&](const auto &self, Value value) -> void {
    Operation *op = value.getDefiningOp();
    if (!op || needed.contains(op))
      return;
    for (const Value operand : op->getOperands())
      self(self, operand);
    needed.insert(op);
  };
  collect(collect, old);
  for (Operation *op : needed)
    std::ignore = host->lower(op); // scalars never fail
  return host->piecesOf(old).front();
}

} // namespace tw::nvidia
