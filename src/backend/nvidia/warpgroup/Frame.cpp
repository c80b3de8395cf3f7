#include "backend/nvidia/warpgroup/Frame.h"

using namespace mlir;
using namespace tw::simt;
using arith::CmpIPredicate;

namespace tw::nvidia {
namespace {

/// Three warpgroups start with 168 registers in each thread.
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;

} // namespace

int64_t Frame::threads() const {
  const int64_t others = shape.movesRegisters ? kWarpsPerWarpgroup : 1 + shape.assistantWarps;
  return (shape.consumerWarps + others) * kLanes;
}

LaunchNeeds Frame::needs() const {
  return {.scratchBytes = shape.sharedBytes,
          .threads = static_cast<int>(threads()),
          .tensorMaps = shape.maps,
          .residentCluster = static_cast<int>(shape.cluster)};
}

//===--- The start ---===//

Status Frame::lowerFunction(Block &body, const Host &lowering) {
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
  start();
  awaitBarriers();

  const auto warpIs = [&](CmpIPredicate predicate) {
    return arith::CmpIOp::create(*builder, predicate, warp, thread.i32(shape.consumerWarps));
  };
  auto roles = scf::IfOp::create(*builder, warpIs(CmpIPredicate::ult), /*withElseRegion=*/true);
  builder->setInsertionPointToStart(roles.elseBlock());
  if (shape.movesRegisters)
    async->emit(fmt::format("setmaxnreg.dec.sync.aligned.u32 {};", kProducerRegisters));
  when(warpIs(CmpIPredicate::eq), [&] { when(async->elect(), [&] { produce(); }); });
  if (shape.assistantWarps > 0)
    when(warpIs(CmpIPredicate::ugt), [&] { assist(); });
  builder->setInsertionPointToStart(roles.thenBlock());
  if (shape.movesRegisters)
    async->emit(fmt::format("setmaxnreg.inc.sync.aligned.u32 {};", kConsumerRegisters));
  TW_CHECK(consume(body));
  builder->setInsertionPointAfter(roles);
  finish();
  return {};
}

void Frame::declareKernel() {
  function = cast<LLVM::LLVMFuncOp>(builder->getBlock()->getParentOp());
  Block &entry = function.front();
  const Type i64 = builder->getI64Type();
  programCount =
      host->thread.resize(entry.addArgument(i64, function.getLoc()), builder->getI32Type());
  const Type pointer = LLVM::LLVMPointerType::get(builder->getContext());
  while (maps.size() < shape.maps.size())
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
  if (shape.cluster == 1)
    return;
  auto attributes = llvm::to_vector(function.getPassthroughAttr());
  attributes.push_back(
      builder->getStrArrayAttr({"nvvm.cluster_dim", std::to_string(shape.cluster)}));
  function.setPassthroughAttr(builder->getArrayAttr(attributes));
}

void Frame::initializeBarriers(function_ref<void()> initialize) const {
  const Thread &thread = host->thread;
  when(arith::CmpIOp::create(*builder, CmpIPredicate::eq, thread.id, thread.i32(0)), [&] {
    for (const Value map : maps)
      async->prefetch(map);
    initialize();
    async->emit("fence.mbarrier_init.release.cluster;");
  });
}

void Frame::awaitBarriers() const {
  if (shape.cluster == 1)
    return host->thread.vendor.barrier(*builder);
  async->emit("barrier.cluster.arrive.relaxed.aligned;");
  async->emit("barrier.cluster.wait.aligned;");
}

//===--- Steps of the roles ---===//

void Frame::fetch(const Tensor &tensor, Value map, Address to, Address barrier,
                  int64_t blocks) const {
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
    async->loadBox({to.base, to.offset + offset}, map, corner, barrier, blocks, chip);
    corner[0] = step(corner[0], thread.i32(1), tensor.panelWidth());
  }
}

/// Lane r tells block r.
void Frame::release(Address barrier, Value predicate) const {
  const Thread &thread = host->thread;
  const Value lane = arith::AndIOp::create(*builder, thread.id, thread.i32(kLanes - 1));
  const Value tells =
      arith::CmpIOp::create(*builder, CmpIPredicate::ult, lane, thread.i32(shape.cluster));
  async->arrive(barrier, shape.cluster > 1 ? lane : Value(), thread.both(tells, predicate));
}

void Frame::releaseAfterLoads(Address barrier) const {
  async->emit("fence.proxy.async.shared::cta;");
  async->synchronizeWarp();
  release(barrier);
}

Status Frame::lowerProgram(Block &body) const {
  for (Operation &op : body.without_terminator())
    TW_CHECK(host->lower(&op));
  return {};
}

bool Frame::lowerProgramId(Operation *op) const {
  if (!isa<tile::ProgramIdOp>(op))
    return false;
  host->define(op->getResult(0),
               {arith::IndexCastUIOp::create(*builder, builder->getIndexType(), program)});
  return true;
}

//===--- Control ---===//

void Frame::repeat(Value lower, Value upper, Value step, Pieces &carried,
                   function_ref<void(Value)> body) {
  const auto pack = [&] {
    Pieces all{position.stage, position.parity};
    all.append(counters);
    all.append(carried);
    return all;
  };
  const auto unpack = [&](ValueRange all) {
    position = {all[0], all[1]};
    counters = all.slice(2, counters.size());
    carried = all.drop_front(2 + counters.size());
  };
  auto loop = scf::ForOp::create(*builder, lower, upper, step, pack(),
                                 [&](OpBuilder &, Location, Value index, ValueRange all) {
                                   unpack(all);
                                   body(index);
                                   scf::YieldOp::create(*builder, pack());
                                 });
  unpack(loop.getResults());
}

Frame::Bounds Frame::boundsOf(scf::ForOp loop) const {
  const auto narrow = [&](Value old) {
    return builder->createOrFold<arith::IndexCastOp>(builder->getI32Type(), evaluate(old));
  };
  return {narrow(loop.getLowerBound()), narrow(loop.getUpperBound())};
}

void Frame::repeatAs(scf::ForOp loop, Bounds bounds, Pieces &carried, function_ref<void()> body) {
  const Value step = host->thread.i32(loop.getConstantStep()->getSExtValue());
  repeat(bounds.lower, bounds.upper, step, carried, [&](Value index) {
    host->define(loop.getInductionVar(),
                 {arith::IndexCastOp::create(*builder, builder->getIndexType(), index)});
    body();
  });
}

void Frame::when(Value condition, function_ref<void()> body) const {
  auto branch = scf::IfOp::create(*builder, condition, /*withElseRegion=*/false);
  const OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToStart(branch.thenBlock());
  body();
}

Value Frame::evaluate(Value old) const {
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
