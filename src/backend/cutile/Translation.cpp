#include "backend/cutile/Translation.h"

#include "backend/cutile/Dot.h"
#include "backend/cutile/Elementwise.h"
#include "backend/cutile/Memory.h"
#include "backend/cutile/Schedules.h"
#include "backend/simt/Patterns.h"
#include "backend/simt/Prepare.h"
#include "graph/Diagnostics.h"

#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::cutile {
namespace {

/// tileiras unrolls each loop of a few known trips whole.
int64_t tripsToUnroll(Operation *op) {
  constexpr int64_t kMostTrips = 32;
  auto loop = dyn_cast<scf::ForOp>(op);
  const std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
  return trips && trips->sle(kMostTrips) ? trips->getSExtValue() : 1;
}

/// In ops, of which a dot counts for many.
double unrolledLengthOf(Operation *op) {
  double length = isa<tile::DotOp>(op) ? 100 : 1;
  for (mlir::Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      length += unrolledLengthOf(&inner);
  return length * static_cast<double>(tripsToUnroll(op));
}

bool hasOrderedAccess(Operation *op) {
  return simt::hasOp<Operation *>(op, [](Operation *inner) {
    return isa<tile::LoadOp, tile::GatherOp, tile::StoreOp>(inner) &&
           needsOrder(simt::Access(inner).buffer());
  });
}

/// Unfinished sums are loaded under an if, in all iterations but the first. Beside a loop of dots
/// that crashes tileiras 13.5, so they are always loaded, and a select drops what is not set yet.
void loadSumsAlways(scf::IfOp branch) {
  auto stays = [](Operation *op) { return isa<tile::StoreOp, scf::ForOp>(op); };
  if (!hasOrderedAccess(branch) || simt::hasOp<Operation *>(branch, stays))
    return;
  for (mlir::Region &arm : branch->getRegions())
    for (Operation &op : llvm::make_early_inc_range(arm.getOps()))
      if (!isa<scf::YieldOp>(op))
        op.moveBefore(branch);
  ImplicitLocOpBuilder builder(branch.getLoc(), branch);
  for (auto [number, sums] : llvm::enumerate(branch.getResults())) {
    const Value isFirst =
        tile::SplatOp::create(builder, cast<TensorType>(sums.getType()).clone(builder.getI1Type()),
                              branch.getCondition());
    sums.replaceAllUsesWith(arith::SelectOp::create(builder, isFirst,
                                                    branch.thenYield().getOperand(number),
                                                    branch.elseYield().getOperand(number)));
  }
  branch.erase();
}

class Translator {
public:
  Translator(const TiledKernel &kernel, Entry &entry)
      : function(kernel.function), emitter(entry, function.getContext()),
        memory(emitter, kernel.guards) {}

  Result<LaunchNeeds> run() {
    defineParameters();
    program = programId();
    const int64_t scratchBytes = defineScratch();
    if (hasOrderedAccess(function))
      memory.token = {emitter.emit(op::kToken, kTokenType, {})};
    translateBlock(function.front());
    emitter.add(op::kReturn, {}, {Ids()});
    TW_CHECK(status);
    return LaunchNeeds{.scratchBytes = scratchBytes};
  }

private:
  void defineParameters() {
    for (const Value argument : function.getArguments()) {
      const Type type = argument.getType();
      const int64_t divisor = argument.use_empty()    ? 1
                              : isa<MemRefType>(type) ? tile::knownAlignment(argument)
                              : type.isIndex()        ? tile::knownDivisor(argument)
                                                      : 1;
      emitter.define(argument,
                     emitter.multipleOf(emitter.addParameter(emitter.convert(type)), divisor));
    }
  }

  /// For x, y and z. All programs lie along x.
  Ids alongGrid(const OpKind &kind) {
    return emitter.add(kind, std::vector<ValueType>(3, {.element = emitter.types.getI32Type()}),
                       {});
  }

  Id programId() {
    Id number = alongGrid(op::kBlockId)[0];
    if (simt::laterProgramsRunLonger(function)) { // They go first, or few cores would finish them.
      const Id last = emitter.apply(op::kSubI, {alongGrid(op::kBlockCount)[0], emitter.count(1)});
      number = emitter.apply(op::kSubI, {last, number});
    }
    return emitter.resize(number, emitter.types.getI64Type(), /*isUnsigned=*/true);
  }

  /// Gives the bytes that each program takes.
  int64_t defineScratch() {
    SmallVector<std::pair<tile::ScratchOp, int64_t>> starts;
    int64_t bytes = 0;
    function.walk([&](tile::ScratchOp scratch) {
      const MemRefType type = scratch.getType();
      starts.emplace_back(scratch, bytes);
      bytes += roundUp(type.getNumElements() * simt::bytesOf(type.getElementType()),
                       tile::knownAlignment(scratch));
    });
    if (bytes == 0)
      return 0;
    const Id all =
        emitter.addParameter({.element = emitter.types.getI8Type(), .holdsPointers = true});
    const Id own = emitter.apply(op::kOffset,
                                 {all, emitter.apply(op::kMulI, {program, emitter.index(bytes)})});
    for (auto [scratch, start] : starts) {
      const Id address = emitter.apply(op::kOffset, {own, emitter.index(start)});
      const Id typed = emitter.cast(op::kPtrToPtr, address, scratch.getType().getElementType());
      emitter.define(scratch, emitter.multipleOf(typed, tile::knownAlignment(scratch)));
    }
    return bytes;
  }

  /// What a loop or an if passes on: its tiles, then the token if there is one.
  Ids withToken(ValueRange tiles) const {
    Ids values = emitter.of(tiles);
    llvm::append_range(values, memory.token);
    return values;
  }

  void defineWithToken(ValueRange olds, const Ids &values) {
    for (auto [old, value] : llvm::zip(olds, values))
      emitter.define(old, value);
    memory.token.assign(values.begin() + std::ssize(olds), values.end());
  }

  /// Gives what the block passes on.
  Ids translateBlock(Block &block) {
    for (Operation &op : block.without_terminator())
      if (status)
        translateOp(&op);
    return status ? withToken(block.getTerminator()->getOperands()) : Ids();
  }

  void translateOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<tile::ViewOp, tile::ScratchOp>([](auto) {})
        .Case<tile::LoadOp, tile::GatherOp, tile::StoreOp>([&](auto) { memory.emitAccess(op); })
        .Case<scf::ForOp, scf::IfOp>([&](auto control) {
          const Ids bypassing = hasOrderedAccess(op) ? Ids() : std::exchange(memory.token, {});
          translateWhole(control);
          llvm::append_range(memory.token, bypassing);
        })
        .Case([&](tile::ScanOp scan) { translateWhole(scan); })
        .Case<arith::ConstantOp, tile::ProgramIdOp, tile::IotaOp, tile::SplatOp, tile::BroadcastOp,
              tile::ReduceOp>([&](auto known) { emitter.define(known, compute(known)); })
        .Case([&](tile::DotOp dot) { emitter.define(dot, emitDot(emitter, dot)); })
        .Default([&](Operation *) {
          if (hasCounterpart(op))
            return emitter.define(op->getResult(0), emitElementwise(emitter, op));
          status = fail(ErrorKind::Unsupported, "'{}' is not supported on this target",
                        printed(op->getName()))
                       .at(sourceLocationOf(op->getLoc()));
        });
  }

  Extents shapeOf(Value value) { return emitter.convert(value.getType()).shape; }

  Id compute(arith::ConstantOp op) {
    auto tile = dyn_cast<SplatElementsAttr>(op.getValue());
    return emitter.constant(tile ? tile.getSplatValue<TypedAttr>() : op.getValue(), shapeOf(op));
  }
  Id compute(tile::ProgramIdOp) const { return program; }
  Id compute(tile::IotaOp op) { return emitter.emit(op::kIota, emitter.convert(op.getType()), {}); }
  Id compute(tile::SplatOp op) {
    return emitter.broadcast(emitter.of(op.getScalar()), shapeOf(op));
  }
  Id compute(tile::BroadcastOp op) {
    return emitter.broadcast(emitter.of(op.getSource()), shapeOf(op), op.getDims());
  }

  Region regionOf(kernel::Combiner combiner, Type element) {
    const Location loc = function.getLoc();
    Block block;
    block.addArguments({element, element}, {loc, loc});
    OpBuilder builder(function.getContext());
    builder.setInsertionPointToStart(&block);
    const Value joined =
        kernel::combine(builder, loc, combiner, block.getArgument(0), block.getArgument(1));
    const ValueType scalar{.element = element};
    return emitter.region({scalar, scalar}, op::kYield, [&](const Ids &terms) -> Ids {
      for (auto [argument, term] : llvm::zip(block.getArguments(), terms))
        emitter.define(argument, term);
      return {emitElementwise(emitter, joined.getDefiningOp())};
    });
  }

  Id compute(tile::ReduceOp op) {
    Id tile = emitter.of(op.getSource());
    ValueType type = emitter.typeOf(tile);
    const Identity identity{kernel::identityOf(op.getCombiner(), type.element)};
    for (const int64_t dim : llvm::reverse(op.getDims())) {
      type.shape.erase(type.shape.begin() + dim);
      tile = emitter
                 .add(op::kReduce, {type}, {{tile}}, {Dimension{dim}, identity},
                      {regionOf(op.getCombiner(), type.element)})
                 .front();
    }
    return tile;
  }

  /// With more than one other dimension, tileiras 13.5 can give the partial results of two warps
  /// the same place. So it only gets vectors and matrices to scan.
  Id scanAlong(Id tile, int64_t dim, kernel::Combiner combiner) {
    const ValueType type = emitter.typeOf(tile);
    if (const int64_t last = std::ssize(type.shape) - 1; last > 1) {
      const Id swapped = emitter.swapDims(tile, dim, last);
      const Extents shape = emitter.typeOf(swapped).shape;
      const Id rows =
          emitter.reshape(swapped, {llvm::product_of(shape) / shape[last], shape[last]});
      return emitter.swapDims(emitter.reshape(scanAlong(rows, 1, combiner), shape), dim, last);
    }
    constexpr Option kForward{0, "reverse=false"};
    const Identity identity{kernel::identityOf(combiner, type.element)};
    return emitter
        .add(op::kScan, {type}, {{tile}}, {Dimension{dim}, kForward, identity},
             {regionOf(combiner, type.element)})
        .front();
  }

  void translateWhole(tile::ScanOp op) {
    const int64_t dim = op.getDimAttr().getInt();
    const Id scanned = scanAlong(emitter.of(op.getSource()), dim, op.getCombiner());
    const Id last = emitter.count(shapeOf(op.getSource())[dim] - 1);
    emitter.define(op.getResult(), scanned);
    emitter.define(op.getTotal(), emitter.slice(scanned, dim, last));
  }

  /// Unrolling a long body takes many seconds, and the code outgrows the instruction cache. An
  /// `assume` hides the number of trips.
  Id endOf(scf::ForOp loop) {
    constexpr int64_t kLongestUnrolled = 300;
    const Id end = emitter.of(loop.getUpperBound());
    const bool hides = tripsToUnroll(loop) > 1 && unrolledLengthOf(loop) > kLongestUnrolled;
    return hides ? emitter.bounded(end, 0, INT64_MAX) : end;
  }

  void translateWhole(scf::ForOp loop) {
    auto body = [&](const Ids &arguments) {
      defineWithToken(loop.getBody()->getArguments(), arguments);
      return translateBlock(*loop.getBody());
    };
    defineWithToken(loop.getResults(),
                    emitter.loop(emitter.of(loop.getLowerBound()), endOf(loop),
                                 emitter.of(loop.getStep()), withToken(loop.getInitArgs()), body));
  }

  void translateWhole(scf::IfOp branch) {
    const Ids before = memory.token;
    std::vector<Region> arms;
    for (mlir::Region &arm : branch->getRegions())
      arms.push_back(emitter.region({}, op::kYield, [&](const Ids &) {
        memory.token = before;
        return arm.empty() ? before : translateBlock(arm.front());
      }));
    std::vector<ValueType> types;
    for (const Type type : branch.getResultTypes())
      types.push_back(emitter.convert(type));
    types.insert(types.end(), before.size(), kTokenType);
    defineWithToken(
        branch.getResults(),
        emitter.add(op::kIf, types, {{emitter.of(branch.getCondition())}}, {}, std::move(arms)));
  }

  func::FuncOp function;
  Emitter emitter;
  Memory memory;
  Id program = 0;
  Status status;
};

} // namespace

Result<LaunchNeeds> translate(const TiledKernel &kernel, TileModule &module) {
  func::FuncOp function = kernel.function;
  simt::prepare(function);
  function.walk(loadSumsAlways);
  TW_CHECK(expandElementwise(function));
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);

  Entry &entry = module.entries.emplace_back(function.getName().str());
  TW_TRY(entry.hints, hintsOf(kernel.schedule, entry.name));
  return Translator(kernel, entry).run();
}

} // namespace tw::cutile
