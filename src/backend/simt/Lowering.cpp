#include "backend/simt/Lowering.h"

#include "backend/simt/Assignment.h"
#include "backend/simt/Facts.h"
#include "backend/simt/Patterns.h"
#include "backend/simt/Prepare.h"
#include "backend/simt/Recompute.h"
#include "backend/simt/Reduction.h"
#include "backend/simt/Scan.h"
#include "backend/simt/Schedules.h"
#include "backend/simt/StagedLoop.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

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
  Lowering(const TiledKernel &kernel, const Vendor &vendor, ThreadBlock block, Takeover *takeover)
      : PieceLowering(kernel.function->getLoc()), source(kernel.function),
        schedule(kernel.schedule), vendor(vendor), takeover(takeover),
        layouts(assignLayouts(source, vendor, block, takeover)), onDemand(opsOnDemand(source)),
        thread{builder, vendor, block, enterFunction(block)}, shared(thread) {}

  Result<LaunchNeeds> run() {
    source.walk([&](tile::ScratchOp scratch) {
      const MemRefType type = scratch.getType();
      define(scratch,
             {shared.allocateScratch(type.getNumElements() * bytesOf(type.getElementType()))});
    });
    const Takeover::Host host{values, thread, shared, [this](Operation *op) { return lower(op); },
                              [this](Value old, Pieces pieces) { define(old, std::move(pieces)); }};
    TW_CHECK(takeover ? takeover->lowerFunction(source.front(), host) : lowerBlock(source.front()));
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
    // f64 units are few, so the warps of one block keep them busy. A dot that feeds a reduction
    // needs all the registers that its schedule has left it.
    vendor.markKernel(function, block, hasOp<tile::DotOp>(source, [](tile::DotOp dot) {
                        return dot.getType().getElementType().isF64() || feedsReduction(dot);
                      }));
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
    if (takeover != nullptr && takeover->lower(op))
      return {};
    if (isa<tile::ViewOp, tile::ScratchOp>(op) || isLeftToDots(op) || onDemand.contains(op))
      return {};
    for (const Value result : op->getResults())
      if (auto tile = dyn_cast<TensorType>(result.getType());
          tile && cutOf(result).count > kMaxElementsPerThread)
        return fail(ErrorKind::Schedule,
                    "a {} tile gives each of {} threads {} elements; {} is the most",
                    fmt::join(tile.getShape(), "x"), thread.block.threads(), cutOf(result).count,
                    kMaxElementsPerThread)
            .note("choose smaller tiles, or more {}", kWarpsKnob);
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getOps<tile::DotOp>().empty())
      return pipelinedDotOf(loop) ? lowerPipeline(loop) : lowerStagedLoop(loop);
    if (auto dot = dyn_cast<tile::DotOp>(op))
      return lowerDot(dot);
    if (auto store = dyn_cast<tile::StoreOp>(op)) {
      lowerStore(store);
      return {};
    }
    if (auto scan = dyn_cast<tile::ScanOp>(op)) {
      lowerScan(scan);
      return {};
    }
    Pieces pieces =
        llvm::TypeSwitch<Operation *, Pieces>(op)
            .Case<tile::LoadOp, tile::GatherOp>([&](auto) { return load(op); })
            .Case<tile::IotaOp, arith::CmpIOp>([&](auto known) { return computeIndices(known); })
            .Case([&](arith::SelectOp select) { return applyMask(thread, values, select); })
            .Case<tile::BroadcastOp, tile::ReduceOp, math::ExpOp>(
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
    else if (laterProgramsRunLonger(source)) // They go first, or few cores would finish them.
      number = arith::SubIOp::create(
          builder, arith::SubIOp::create(builder, vendor.blockCount(builder), thread.i32(1)),
          vendor.blockId(builder));
    else
      number = vendor.blockId(builder);
    return {arith::IndexCastUIOp::create(builder, builder.getIndexType(), number)};
  }

  /// A block that reads what it wrote may do so in other threads. Loads need no barrier between
  /// them.
  Window open(const Access &access, const Layout &layout) {
    if (isRead(access.buffer()) && isWritten(access.buffer())) {
      Block *loadsIn = access.padding ? builder.getBlock() : nullptr;
      if (std::exchange(lastLoadedIn[access.buffer()], loadsIn) != builder.getBlock() ||
          loadsIn == nullptr)
        vendor.barrier(builder);
    }
    return {thread, access, values, layout};
  }

  Layout memoryLayoutOf(const Access &access) const {
    const Layout &layout = layoutOf(access.tile);
    return takeover != nullptr || access.tolerates(layout, thread.block)
               ? layout
               : access.coalesced(thread.block, access.width);
  }

  Pieces load(Operation *op) {
    const Access access(op);
    if (const StagedLoop *loop = stagedLoops.lookup(op->getParentOp()))
      if (Pieces fetched = loop->read(access.tile); !fetched.empty())
        return fetched;
    const Layout layout = memoryLayoutOf(access);
    return shared.convert(open(access, layout).load(layout), layout, layoutOf(access.tile));
  }

  void lowerStore(tile::StoreOp store) {
    const Access access(store);
    const Layout layout = memoryLayoutOf(access);
    const Pieces pieces = shared.convert(piecesOf(access.tile), layoutOf(access.tile), layout);
    open(access, layout).store(pieces, layout);
  }

  Pieces piecesIn(Value tile, const Layout &layout) {
    return isRecomputable(tile) ? recompute(thread, values, tile, layout)
                                : shared.convert(piecesOf(tile), layoutOf(tile), layout);
  }

  /// Empty unless it is a recomputable tile.
  Pieces computeIndices(Value value) {
    return isTile(value) && isRecomputable(value) ? piecesIn(value, layoutOf(value)) : Pieces();
  }

  Pieces compute(tile::BroadcastOp op) { return broadcast(op, layoutOf(op), values.piecesIn); }

  /// Weights that are rounded to 16 bits can take the hardware's approximation. Empty otherwise.
  Pieces compute(math::ExpOp op) {
    if (!isRoundedWeight(op))
      return {};
    const Value log2e =
        arith::ConstantOp::create(builder, builder.getF32FloatAttr(std::numbers::log2e_v<float>));
    return llvm::map_to_vector(piecesOf(op.getOperand()), [&](Value exponent) {
      return vendor.approximateExp2(builder, arith::MulFOp::create(builder, exponent, log2e));
    });
  }

  void lowerScan(tile::ScanOp op) {
    const Layout &layout = layoutOf(op.getSource());
    const int64_t dim = op.getDimAttr().getInt();
    const Scanned scanned = scan(thread, shared, op.getCombiner(), piecesOf(op.getSource()), layout,
                                 static_cast<int>(dim));
    define(op.getResult(), scanned.result);
    define(op.getTotal(),
           shared.convert(scanned.total, layout.keeping(dimsBesides(op.getSource(), dim)),
                          layoutOf(op.getTotal())));
  }

  Pieces compute(tile::ReduceOp op) {
    const Layout &layout = layoutOf(op.getSource());
    const Pieces pieces =
        reduce(thread, shared, op.getCombiner(), piecesOf(op.getSource()), layout, op.getDims());
    return shared.convert(pieces, layout.keeping(dimsBesides(op.getSource(), op.getDims())),
                          layoutOf(op));
  }

  Status checkRoom(tile::DotOp op, int64_t stageBytes, int64_t stages) const {
    if (stages * stageBytes <= shared.room())
      return {};
    const int64_t kept = vendor.limits().sharedBytesPerGroup - shared.room();
    Failure failure = tooMuchSharedMemory(kept + stages * stageBytes)
                          .note("the operands of a {}x{} tile take {} KiB in each stage",
                                fmt::join(op.getType().getShape(), "x"),
                                op.getLhs().getType().getDimSize(1), ceilDiv(stageBytes, 1024));
    if (stageBytes > shared.room())
      return std::move(failure).note("choose smaller tiles");
    return std::move(failure).note("set {} to {}, or leave it unset for a value that fits",
                                   kStagesKnob, shared.room() / stageBytes);
  }

  Status lowerDot(tile::DotOp op) {
    std::optional<Dot> alone;
    StagedLoop *loop = stagedLoops.lookup(op->getParentOp());
    Dot &dot = loop != nullptr ? loop->dotFor(op) : alone.emplace(thread, shared, op, values);
    TW_CHECK(checkRoom(op, dot.ownOperands().bytes(), 1));
    define(op, dot.emit(piecesOf(op.getAccumulator())));
    return {};
  }

  /// It has no more stages than the loop has iterations.
  Result<Pipeline::Loop> pipelineFor(scf::ForOp loop, int64_t defaultStages) {
    int64_t stages = schedule.knob(kStagesKnob, defaultStages);
    if (stages < 1 || stages > kMaxStages)
      return fail(ErrorKind::Schedule, "{} must be from 1 to {}, not {}", kStagesKnob, kMaxStages,
                  stages);
    if (const std::optional<APInt> trips = loop.getStaticTripCount())
      stages = std::min(stages, std::max<int64_t>(trips->getSExtValue(), 1));
    auto lowerScalars = [this, loop](Value position) mutable {
      define(loop.getInductionVar(), {position});
      for (Operation &op : *loop.getBody())
        if (op.getNumResults() == 1 && !isTile(op.getResult(0)))
          (void)lower(&op); // Only tiles can be refused.
    };
    return Pipeline::Loop{.lower = scalarOf(loop.getLowerBound()),
                          .upper = scalarOf(loop.getUpperBound()),
                          .step = *getConstantIntValue(loop.getStep()),
                          .stages = stages,
                          .enterIteration = lowerScalars};
  }

  Status lowerPipeline(scf::ForOp loop) {
    const tile::DotOp op = pipelinedDotOf(loop);
    Dot dot(thread, shared, op, values);
    if (!dot.blockOperands().empty())
      return lowerStagedLoop(loop);
    const TileGroup operands = dot.ownOperands();
    TW_TRY(Pipeline::Loop range,
           pipelineFor(loop,
                       std::clamp<int64_t>(shared.room() / operands.bytes(), 1, kDefaultStages)));
    // Registers hold one tile, so without asynchronous copies a third stage would stay idle.
    if (!operands.copiesAsync())
      range.stages = std::min<int64_t>(range.stages, 2);
    // Within a larger loop the knob is an upper bound, since the two share the room.
    if (!stagedLoops.empty())
      range.stages = std::clamp<int64_t>(shared.room() / operands.bytes(), 1, range.stages);
    TW_CHECK(checkRoom(op, operands.bytes(), range.stages));
    if (range.stages == 1)
      return PieceLowering::lower(loop);
    define(loop.getResult(0), dot.emitPipeline(range, piecesOf(loop.getInitArgs().front())));
    return {};
  }

  Status lowerStagedLoop(scf::ForOp loop) {
    TW_TRY(const Pipeline::Loop range, pipelineFor(loop, 2));
    StagedLoop staged(thread, shared, values, loop, range);
    stagedLoops[loop] = &staged;
    TW_CHECK(PieceLowering::lower(loop));
    stagedLoops.erase(loop);
    staged.finish();
    return {};
  }

  void enterIteration(scf::ForOp loop) override {
    if (const StagedLoop *staged = stagedLoops.lookup(loop)) {
      const Value position = scalarOf(loop.getInductionVar());
      staged->enterIteration(position);
      define(loop.getInductionVar(), {position});
    }
  }

  func::FuncOp source;
  const Schedule &schedule;
  const Vendor &vendor;
  Takeover *takeover;
  DenseMap<Value, Layout> layouts;
  DenseSet<Operation *> onDemand;
  Thread thread;
  SharedMemory shared;
  Values values{.piecesOf = [this](Value old) { return piecesOf(old); },
                .layoutOf = [this](Value old) -> const Layout & { return layoutOf(old); },
                .piecesIn = [this](Value old, const Layout &to) { return piecesIn(old, to); },
                .apply =
                    [this](Operation *op, ArrayRef<Pieces> tiles) {
                      return applyToPieces(op, getElementTypeOrSelf(op->getResult(0)), tiles);
                    }};
  DenseMap<Value, Block *> lastLoadedIn; // for each buffer, unless it has been stored to since
  DenseMap<Operation *, StagedLoop *> stagedLoops; // those around the current op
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

Result<LaunchNeeds> lowerToThreads(const TiledKernel &kernel, const Vendor &vendor,
                                   Takeover *takeover) {
  func::FuncOp function = kernel.function;
  prepare(function);
  Result<LaunchNeeds> needs = blockFor(kernel, vendor.limits()).and_then([&](ThreadBlock block) {
    return Lowering(kernel, vendor, block, takeover).run();
  });
  if (!needs && needs.error().kind == ErrorKind::Schedule)
    needs.error().message =
        fmt::format("in the schedule of {}: {}", function.getName().str(), needs.error().message);
  function.erase();
  return needs;
}

} // namespace tw::simt
