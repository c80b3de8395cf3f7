#include "backend/simt/Lowering.h"

#include "backend/simt/Assignment.h"
#include "backend/simt/Dot.h"
#include "backend/simt/Reduction.h"
#include "backend/simt/Schedules.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::simt {
namespace {

constexpr int64_t kMaxTileElements = 128 * 256;
/// No chip gives a thread more registers.
constexpr int64_t kMaxElementsPerThread = 256;
constexpr int64_t kDefaultStages = 3;
constexpr int64_t kMaxStages = 16;

/// Program numbers, and what they are divided by, fit in 32 bits, where division is far cheaper.
bool isPartOfProgramId(Value index) {
  Operation *op = index.getDefiningOp();
  return isa_and_present<tile::ProgramIdOp>(op) ||
         (isa_and_present<arith::DivUIOp, arith::RemUIOp>(op) &&
          isPartOfProgramId(op->getOperand(0)));
}

/// Whether only dots need this load or widening, which fetch it by themselves.
bool isLeftToDots(Operation *op) {
  return isa<tile::LoadOp, arith::ExtFOp>(op) && llvm::all_of(op->getUses(), [](OpOperand &use) {
           if (isa<tile::DotOp>(use.getOwner()))
             return use.getOperandNumber() < 2 && stagedLoadOf(use.get());
           return isLeftToDots(use.getOwner());
         });
}

Result<ThreadBlock> blockFor(const TiledKernel &kernel, const GpuLimits &limits) {
  int64_t elements = 1;
  kernel.function->walk([&](Operation *op) {
    for (const Type type : op->getResultTypes())
      if (auto tile = dyn_cast<TensorType>(type))
        elements = std::max(elements, tile.getNumElements());
  });
  const int lanes = limits.lanesPerSubgroup;
  const int64_t most = limits.maxThreadsPerGroup / lanes;
  const int64_t fitting = std::max(std::clamp<int64_t>(elements / lanes / 4, 1, 4),
                                   std::min<int64_t>(elements / lanes / 64, 8));
  const int64_t warps = kernel.schedule.knob(kWarpsKnob, fitting);
  if (warps < 1 || warps > most || !llvm::isPowerOf2_64(warps))
    return fail(ErrorKind::Schedule, "{} must be a power of two from 1 to {}, not {}", kWarpsKnob,
                most, warps);
  return ThreadBlock{lanes, static_cast<int>(warps)};
}

class Lowering : public PieceLowering {
public:
  Lowering(const TiledKernel &kernel, const Vendor &vendor, ThreadBlock block)
      : PieceLowering(kernel.function->getLoc()), source(kernel.function),
        schedule(kernel.schedule), vendor(vendor), layouts(assignLayouts(source, vendor, block)),
        thread{builder, vendor, block, enterFunction(block)}, shared(thread) {}

  Result<LaunchNeeds> run() {
    source.walk([&](tile::ScratchOp scratch) {
      const MemRefType type = scratch.getType();
      define(scratch,
             {shared.allocateScratch(type.getNumElements() * bytesOf(type.getElementType()))});
    });
    TW_CHECK(lowerBlock(source.front()));
    LLVM::ReturnOp::create(builder, ValueRange());
    if (shared.bytesUsed() > vendor.limits().sharedBytesPerGroup)
      return tooMuchSharedMemory(shared.bytesUsed()).note("choose smaller tiles");
    return LaunchNeeds{.scratchBytes = shared.bytesUsed(), .threads = thread.block.threads()};
  }

private:
  /// Starts the new function, and gives the thread's number.
  Value enterFunction(ThreadBlock block) {
    constexpr unsigned kGlobalSpace = 1;
    auto types = llvm::map_to_vector(source.getArgumentTypes(), [&](Type type) -> Type {
      if (isa<MemRefType>(type))
        return LLVM::LLVMPointerType::get(type.getContext(), kGlobalSpace);
      return type.isIndex() ? builder.getI64Type() : type;
    });
    builder.setInsertionPoint(source);
    auto function = LLVM::LLVMFuncOp::create(
        builder, source.getName(),
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(builder.getContext()), types));
    // f64 units are few, so the warps of one block keep them busy.
    bool hasF64Dot = false;
    source.walk([&](tile::DotOp dot) { hasF64Dot |= dot.getType().getElementType().isF64(); });
    vendor.markKernel(function, block, hasF64Dot);
    builder.setInsertionPointToStart(function.addEntryBlock(builder));
    for (auto [old, parameter] : llvm::zip(source.getArguments(), function.getArguments())) {
      Value value = parameter;
      if (isa<MemRefType>(old.getType()))
        value = LLVM::PtrToIntOp::create(builder, builder.getI64Type(), value);
      else if (old.getType().isIndex())
        value = arith::IndexCastOp::create(builder, old.getType(), value);
      define(old, {value});
    }
    return vendor.threadId(builder);
  }

  Failure tooMuchSharedMemory(int64_t bytes) const {
    return fail(ErrorKind::Schedule, "it needs {} KiB of shared memory; {} has {} KiB",
                ceilDiv(bytes, 1024), vendor.chipName(),
                vendor.limits().sharedBytesPerGroup / 1024);
  }

  const Layout &layoutOf(Value tile) const { return layouts.at(tile); }

  Cut cutOf(Value tile) override {
    return {getElementTypeOrSelf(tile), countOf(layoutOf(tile).registers)};
  }

  Status lower(Operation *op) override {
    if (isa<tile::ViewOp, tile::ScratchOp>(op) || isLeftToDots(op))
      return {};
    for (const Value result : op->getResults())
      if (auto tile = dyn_cast<TensorType>(result.getType());
          tile && cutOf(result).count > kMaxElementsPerThread)
        return fail(ErrorKind::Schedule,
                    "a {} tile gives each of {} threads {} elements; {} is the most",
                    fmt::join(tile.getShape(), "x"), thread.block.threads(), cutOf(result).count,
                    kMaxElementsPerThread)
            .note("choose smaller tiles, or more {}", kWarpsKnob);
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && pipelinedDotOf(loop))
      return lowerPipeline(loop);
    if (auto dot = dyn_cast<tile::DotOp>(op))
      return lowerDot(dot);
    if (auto store = dyn_cast<tile::StoreOp>(op)) {
      lowerStore(store);
      return {};
    }
    Pieces pieces = llvm::TypeSwitch<Operation *, Pieces>(op)
                        .Case<tile::LoadOp, tile::IotaOp, tile::BroadcastOp, tile::ReduceOp>(
                            [&](auto known) { return compute(known); })
                        .Default([&](Operation *) { return computeProgramNumber(op); });
    if (pieces.empty())
      return PieceLowering::lower(op);
    define(op->getResult(0), std::move(pieces));
    return {};
  }

  /// Empty if `op` is no part of it.
  Pieces computeProgramNumber(Operation *op) {
    if (op->getNumResults() != 1 || !isPartOfProgramId(op->getResult(0)))
      return {};
    auto narrow = [&](int operand) {
      return builder.createOrFold<arith::IndexCastUIOp>(builder.getI32Type(),
                                                        scalarOf(op->getOperand(operand)));
    };
    Value number;
    if (isa<arith::DivUIOp>(op))
      number = arith::DivUIOp::create(builder, narrow(0), narrow(1));
    else if (isa<arith::RemUIOp>(op))
      number = arith::RemUIOp::create(builder, narrow(0), narrow(1));
    else
      number = vendor.blockId(builder);
    return {arith::IndexCastUIOp::create(builder, builder.getIndexType(), number)};
  }

  /// A block that reads what it wrote may do so in other threads.
  Window open(const Access &access) {
    const Value buffer = tile::ViewOp(access.view).getBuffer();
    if (isAccessedBy<tile::LoadOp>(buffer) && isAccessedBy<tile::StoreOp>(buffer))
      vendor.barrier(builder);
    return {thread, access, [&](Value old) { return scalarOf(old); }};
  }

  Layout memoryLayoutOf(const Access &access) const {
    const Layout &layout = layoutOf(access.tile);
    return access.tolerates(layout, thread.block) ? layout
                                                  : access.coalesced(thread.block, access.width);
  }

  Pieces compute(tile::LoadOp load) {
    const Access access(load);
    const Layout layout = memoryLayoutOf(access);
    const bool isReadOnly = !isAccessedBy<tile::StoreOp>(load.getViewOp().getBuffer());
    return shared.convert(open(access).load(layout, load.getPadding(), isReadOnly), layout,
                          layoutOf(load));
  }

  void lowerStore(tile::StoreOp store) {
    const Access access(store);
    const Layout layout = memoryLayoutOf(access);
    const Pieces pieces = shared.convert(piecesOf(access.tile), layoutOf(access.tile), layout);
    open(access).store(pieces, layout);
  }

  Pieces compute(tile::IotaOp iota) {
    const Layout &layout = layoutOf(iota);
    const Type type = iota.getType().getElementType();
    const Value first = thread.resize(thread.coordinate(layout, 0), type);
    Pieces pieces;
    for (int64_t number = 0; number < countOf(layout.registers); ++number)
      pieces.push_back(builder.createOrFold<arith::AddIOp>(
          first, thread.constant(coordinateOf(number, layout.registers, 0), type)));
    return pieces;
  }

  Pieces compute(tile::BroadcastOp broadcast) {
    const Layout &result = layoutOf(broadcast);
    const Layout needed = result.keeping(broadcast.getDims());
    const Value from = broadcast.getSource();
    return rearrange(shared.convert(piecesOf(from), layoutOf(from), needed),
                     needed.renamed(broadcast.getDims()).registers, result.registers);
  }

  Pieces compute(tile::ReduceOp op) {
    const Layout &layout = layoutOf(op.getSource());
    const Pieces pieces =
        reduce(thread, shared, op.getCombiner(), piecesOf(op.getSource()), layout, op.getDims());
    return shared.convert(pieces, layout.keeping(keptDimsOf(op)), layoutOf(op));
  }

  Dot dotFor(tile::DotOp op) {
    return {thread,
            shared,
            op,
            {.piecesOf = [this](Value old) { return piecesOf(old); },
             .layoutOf = [this](Value old) -> const Layout & { return layoutOf(old); }}};
  }

  Status checkRoom(tile::DotOp op, const Dot &dot, int64_t stages) const {
    if (stages * dot.stageBytes() <= shared.room())
      return {};
    const int64_t scratch = vendor.limits().sharedBytesPerGroup - shared.room();
    Failure failure =
        tooMuchSharedMemory(scratch + stages * dot.stageBytes())
            .note("the operands of a {}x{} tile take {} KiB in each stage",
                  fmt::join(op.getType().getShape(), "x"), op.getLhs().getType().getDimSize(1),
                  ceilDiv(dot.stageBytes(), 1024));
    if (dot.stageBytes() > shared.room())
      return std::move(failure).note("choose smaller tiles");
    return std::move(failure).note("set {} to {}, or leave it unset for a value that fits",
                                   kStagesKnob, shared.room() / dot.stageBytes());
  }

  Status lowerDot(tile::DotOp op) {
    Dot dot = dotFor(op);
    TW_CHECK(checkRoom(op, dot, 1));
    define(op, dot.emit(piecesOf(op.getAccumulator())));
    return {};
  }

  Status lowerPipeline(scf::ForOp loop) {
    const tile::DotOp op = pipelinedDotOf(loop);
    Dot dot = dotFor(op);
    int64_t stages = schedule.knob(
        kStagesKnob, std::clamp<int64_t>(shared.room() / dot.stageBytes(), 1, kDefaultStages));
    if (stages < 1 || stages > kMaxStages)
      return fail(ErrorKind::Schedule, "{} must be from 1 to {}, not {}", kStagesKnob, kMaxStages,
                  stages);
    // Registers hold one tile, so without asynchronous copies a third stage would stay idle.
    if (!dot.copiesAsync())
      stages = std::min<int64_t>(stages, 2);
    if (const std::optional<APInt> trips = loop.getStaticTripCount())
      stages = std::min(stages, std::max<int64_t>(trips->getSExtValue(), 1));
    TW_CHECK(checkRoom(op, dot, stages));
    if (stages == 1)
      return PieceLowering::lower(loop);

    Status status;
    auto enterIteration = [&](Value position) {
      define(loop.getInductionVar(), {position});
      for (Operation &inner : loop.getBody()->without_terminator())
        if (status && !isa<TensorType>(inner.getResult(0).getType()))
          status = lower(&inner);
    };
    define(loop.getResult(0), dot.emitPipeline({.lower = scalarOf(loop.getLowerBound()),
                                                .upper = scalarOf(loop.getUpperBound()),
                                                .step = *getConstantIntValue(loop.getStep()),
                                                .stages = stages,
                                                .enterIteration = enterIteration},
                                               piecesOf(loop.getInitArgs().front())));
    return status;
  }

  func::FuncOp source;
  const Schedule &schedule;
  const Vendor &vendor;
  DenseMap<Value, Layout> layouts;
  Thread thread;
  SharedMemory shared;
};

} // namespace

tile::TilingPolicy tilingPolicy(const Vendor &vendor, const BackendOptions &options) {
  return {.powerOfTwoTiles = true,
          .packs = false,
          .maxTileElements = kMaxTileElements,
          .maxScratchBytes = vendor.limits().sharedBytesPerGroup / 4,
          .hasDeepDots = true,
          .allowTf32 = options.allowTf32};
}

Result<LaunchNeeds> lowerToThreads(const TiledKernel &kernel, const Vendor &vendor) {
  func::FuncOp function = kernel.function;
  Result<LaunchNeeds> needs = blockFor(kernel, vendor.limits()).and_then([&](ThreadBlock block) {
    return Lowering(kernel, vendor, block).run();
  });
  if (!needs && needs.error().kind == ErrorKind::Schedule)
    needs.error().message =
        fmt::format("in the schedule of {}: {}", function.getName().str(), needs.error().message);
  function.erase();
  return needs;
}

} // namespace tw::simt
