#include "backend/PieceLowering.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;

namespace tw {

Status PieceLowering::lowerBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    builder.setLoc(op.getLoc());
    TW_CHECK(lower(&op));
  }
  return {};
}

Status PieceLowering::lower(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return lowerFor(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return lowerIf(branch);

  auto fill = [&](Value scalar) {
    const Cut cut = cutOfAny(op->getResult(0));
    define(op->getResult(0), Pieces(cut.count, splat(scalar, cut.pieceType)));
  };
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto tile = dyn_cast<SplatElementsAttr>(constant.getValue());
    fill(arith::ConstantOp::create(builder,
                                   tile ? tile.getSplatValue<TypedAttr>() : constant.getValue()));
  } else if (auto tile = dyn_cast<tile::SplatOp>(op)) {
    fill(scalarOf(tile.getScalar()));
  } else if (op->hasTrait<OpTrait::Elementwise>()) {
    const auto operands =
        llvm::map_to_vector<3>(op->getOperands(), [&](Value old) { return piecesOf(old); });
    define(op->getResult(0), applyToPieces(op, cutOfAny(op->getResult(0)).pieceType, operands));
  } else {
    return fail(ErrorKind::Internal, "this back end cannot lower '{}'",
                op->getName().getStringRef().str());
  }
  return {};
}

PieceLowering::Cut PieceLowering::cutOfAny(Value old) {
  return isa<TensorType>(old.getType()) ? cutOf(old) : Cut{old.getType(), 1};
}

Pieces PieceLowering::flatten(ValueRange olds) const {
  Pieces flat;
  for (const Value old : olds)
    flat.append(replacements.at(old));
  return flat;
}

void PieceLowering::defineAll(ValueRange olds, ValueRange flat) {
  for (const Value old : olds) {
    const int64_t count = cutOfAny(old).count;
    define(old, flat.take_front(count));
    flat = flat.drop_front(count);
  }
}

Value PieceLowering::splat(Value scalar, Type pieceType) {
  if (!isa<VectorType>(pieceType))
    return scalar;
  return builder.createOrFold<vector::BroadcastOp>(pieceType, scalar);
}

Value PieceLowering::indexConstant(int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

Pieces PieceLowering::applyToPieces(Operation *op, Type pieceType, ArrayRef<Pieces> tiles) {
  auto emit = [&](ValueRange operands) -> Value {
    // Plain conversions are undefined out of range; ours saturate.
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
      const char *name = isa<arith::FPToSIOp>(op) ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
      return LLVM::CallIntrinsicOp::create(builder, builder.getLoc(), pieceType,
                                           builder.getStringAttr(name), operands)
          .getResults();
    }
    Operation *copy = builder.insert(op->clone());
    copy->setOperands(operands);
    copy->getResult(0).setType(pieceType);
    return copy->getResult(0);
  };

  // After a broadcast many pieces are the same value, and so are their results.
  std::map<SmallVector<void *>, Value> emitted;
  Pieces results;
  for (size_t piece = 0; piece < tiles.front().size(); ++piece) {
    auto operands = llvm::map_to_vector(tiles, [&](const Pieces &tile) { return tile[piece]; });
    Value &result =
        emitted[llvm::map_to_vector<6>(operands, std::mem_fn(&Value::getAsOpaquePointer))];
    if (!result)
      result = emit(operands);
    results.push_back(result);
  }
  return results;
}

Result<Pieces> PieceLowering::emitIterations(scf::ForOp loop, Value first, int64_t copies,
                                             Pieces carried) {
  const int64_t step = *getConstantIntValue(loop.getStep());
  for (int64_t copy = 0; copy < copies; ++copy) {
    define(loop.getInductionVar(),
           {builder.createOrFold<arith::AddIOp>(first, indexConstant(copy * step))});
    defineAll(loop.getRegionIterArgs(), carried);
    enterIteration(loop);
    TW_CHECK(lowerBlock(*loop.getBody()));
    carried = flatten(loop.getYieldedValues());
  }
  return carried;
}

Result<Pieces> PieceLowering::emitLoop(scf::ForOp loop, Value lower, Value upper, int64_t copies,
                                       const Pieces &carried) {
  const Value step = indexConstant(copies * *getConstantIntValue(loop.getStep()));
  auto emitted = scf::ForOp::create(builder, lower, upper, step, carried,
                                    [](OpBuilder &, Location, Value, ValueRange) {});
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(emitted.getBody());
  TW_TRY(const Pieces next, emitIterations(loop, emitted.getInductionVar(), copies,
                                           ValueRange(emitted.getRegionIterArgs())));
  scf::YieldOp::create(builder, next);
  return Pieces(emitted.getResults());
}

Status PieceLowering::lowerFor(scf::ForOp loop) {
  auto unroll = loop->getAttrOfType<IntegerAttr>(tile::kUnrollAttr);
  const int64_t copies = unroll ? unroll.getInt() : 1;
  const int64_t stride = copies * *getConstantIntValue(loop.getStep());
  const Value lower = scalarOf(loop.getLowerBound());
  const Value upper = scalarOf(loop.getUpperBound());
  Pieces carried = flatten(loop.getInitArgs());

  const std::optional<APInt> trips = loop.getStaticTripCount();
  const bool isEven = trips ? trips->getSExtValue() % copies == 0
                            : tile::knownDivisor(loop.getLowerBound()) % stride == 0 &&
                                  tile::knownDivisor(loop.getUpperBound()) % stride == 0;
  if (trips && trips->getSExtValue() <= copies) {
    TW_TRY(carried, emitIterations(loop, lower, trips->getSExtValue(), carried));
  } else if (copies == 1 || isEven) {
    TW_TRY(carried, emitLoop(loop, lower, upper, copies, carried));
  } else {
    const Value extent = builder.createOrFold<arith::SubIOp>(upper, lower);
    const Value middle = builder.createOrFold<arith::SubIOp>(
        upper, builder.createOrFold<arith::RemUIOp>(extent, indexConstant(stride)));
    TW_TRY(carried, emitLoop(loop, lower, middle, copies, carried));
    TW_TRY(carried, emitLoop(loop, middle, upper, 1, carried));
  }
  defineAll(loop.getResults(), carried);
  return {};
}

Status PieceLowering::lowerIf(scf::IfOp branch) {
  SmallVector<Type> types;
  for (const Value result : branch.getResults()) {
    const Cut cut = cutOfAny(result);
    types.append(cut.count, cut.pieceType);
  }
  auto emitted = scf::IfOp::create(builder, types, scalarOf(branch.getCondition()),
                                   /*addThenBlock=*/true, branch.elseBlock() != nullptr);
  for (auto [from, to] : llvm::zip(branch->getRegions(), emitted->getRegions())) {
    if (from.empty())
      continue;
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&to.front());
    TW_CHECK(lowerBlock(from.front()));
    scf::YieldOp::create(builder, flatten(from.front().getTerminator()->getOperands()));
  }
  defineAll(branch.getResults(), emitted.getResults());
  return {};
}

} // namespace tw
