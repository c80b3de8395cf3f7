#include "backend/simt/Recompute.h"

#include "backend/simt/Facts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// What a tile gains with each step along each dimension, from a first element of 0.
using Slopes = SmallVector<int64_t, 4>;

/// Nothing unless the tile is a sum of iotas with small factors.
std::optional<Slopes> slopesOf(Value tile) {
  constexpr int64_t kSteepest = 1 << 12;
  Operation *op = tile.getDefiningOp();
  if (isa_and_present<tile::IotaOp>(op))
    return Slopes{1};
  if (auto broadcast = dyn_cast_if_present<tile::BroadcastOp>(op)) {
    const std::optional<Slopes> source = slopesOf(broadcast.getSource());
    if (!source)
      return std::nullopt;
    Slopes slopes(broadcast.getType().getRank());
    for (auto [dim, slope] : llvm::zip(broadcast.getDims(), *source))
      slopes[dim] = slope;
    return slopes;
  }
  if (isa_and_present<arith::MulIOp>(op) && op->getOperand(0).getDefiningOp<tile::IotaOp>()) {
    auto splat = op->getOperand(1).getDefiningOp<tile::SplatOp>();
    const int64_t factor = splat ? getConstantIntValue(splat.getScalar()).value_or(0) : 0;
    return factor != 0 && std::abs(factor) <= kSteepest ? std::optional(Slopes{factor})
                                                        : std::nullopt;
  }
  if (!isa_and_present<arith::AddIOp>(op) || !op->getOperand(1).getDefiningOp<tile::BroadcastOp>())
    return std::nullopt;
  std::optional<Slopes> sum = slopesOf(op->getOperand(0));
  const std::optional<Slopes> other = sum ? slopesOf(op->getOperand(1)) : std::nullopt;
  if (!other)
    return std::nullopt;
  for (auto [slope, further] : llvm::zip(*sum, *other))
    slope += further;
  return sum;
}

/// Whether a position in a tile is below an i32 scalar, or whether it is not.
struct Threshold {
  Slopes slopes;
  Value bound;
  bool holdsBelow;
  int64_t least = 0; // of the positions
  int64_t most = 0;
};

std::optional<Threshold> thresholdOf(Value mask) {
  using enum arith::CmpIPredicate;
  auto op = mask.getDefiningOp<arith::CmpIOp>();
  auto bound = op ? op.getRhs().getDefiningOp<tile::SplatOp>() : tile::SplatOp();
  if (!bound || !bound.getScalar().getType().isInteger(32) ||
      !llvm::is_contained({slt, sge}, op.getPredicate()))
    return std::nullopt;
  const std::optional<Slopes> slopes = slopesOf(op.getLhs());
  if (!slopes)
    return std::nullopt;
  Threshold threshold{*slopes, bound.getScalar(), op.getPredicate() == slt};
  for (auto [slope, size] : llvm::zip(*slopes, bound.getType().getShape()))
    (slope < 0 ? threshold.least : threshold.most) += slope * (size - 1);
  return threshold;
}

/// Gathers thresholds such that `mask` is `outcome` wherever all of them are.
bool findThresholds(Value mask, bool outcome, SmallVector<Threshold> &found) {
  constexpr size_t kMost = 8;
  Operation *op = mask.getDefiningOp();
  if (op == nullptr || found.size() == kMost)
    return false;
  if (isa<tile::BroadcastOp>(op) || (outcome ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op)))
    return llvm::all_of(op->getOperands(),
                        [&](Value operand) { return findThresholds(operand, outcome, found); });
  const std::optional<Threshold> threshold = thresholdOf(mask);
  if (threshold)
    found.push_back(*threshold);
  return threshold.has_value();
}

bool keepsIfTrue(arith::SelectOp op) {
  return isa_and_present<arith::ConstantOp, tile::SplatOp>(op.getFalseValue().getDefiningOp());
}

/// Only the scores of a dot are many enough in each thread to repay a branch.
SmallVector<Threshold> thresholdsOf(arith::SelectOp op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  SmallVector<Threshold> found;
  if (!loop || !loop.walk([](tile::DotOp) { return WalkResult::interrupt(); }).wasInterrupted() ||
      !findThresholds(op.getCondition(), keepsIfTrue(op), found))
    return {};
  return found;
}

class Recomputer {
public:
  Recomputer(const Thread &thread, const Values &values)
      : thread(thread), values(values), builder(thread.builder) {}

  Pieces of(Value tile, const Layout &layout) {
    for (const auto &[knownLayout, pieces] : known[tile])
      if (knownLayout == layout)
        return pieces;
    const Pieces pieces = compute(tile, layout);
    known[tile].emplace_back(layout, pieces);
    return pieces;
  }

private:
  Pieces compute(Value tile, const Layout &layout) {
    if (const std::optional<Threshold> threshold = thresholdOf(tile))
      return compare(*threshold, layout);
    auto operandIn = [&](Value operand, const Layout &needed) { return of(operand, needed); };
    const int64_t count = countOf(layout.registers);
    return llvm::TypeSwitch<Operation *, Pieces>(tile.getDefiningOp())
        .Case([&](tile::IotaOp op) { return countAlong(op.getType().getElementType(), layout); })
        .Case([&](tile::BroadcastOp op) { return broadcast(op, layout, operandIn); })
        .Case([&](tile::SplatOp op) { return Pieces(count, values.piecesOf(op.getScalar())[0]); })
        .Case([&](arith::ConstantOp op) {
          const auto scalar = cast<SplatElementsAttr>(op.getValue()).getSplatValue<TypedAttr>();
          return Pieces(count, arith::ConstantOp::create(builder, scalar));
        })
        .Default([&](Operation *op) {
          return values.apply(op, llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) {
                                return of(operand, layout);
                              }));
        });
  }

  Pieces countAlong(Type type, const Layout &layout) const {
    const Value first = thread.resize(thread.coordinate(layout, 0), type);
    Pieces pieces;
    for (int64_t number = 0; number < countOf(layout.registers); ++number)
      pieces.push_back(builder.createOrFold<arith::AddIOp>(
          first, thread.constant(coordinateOf(number, layout.registers, 0), type)));
    return pieces;
  }

  /// The thread's part of the position moves to the bound's side, and a constant is left.
  Pieces compare(const Threshold &threshold, const Layout &layout) const {
    Value bound = values.piecesOf(threshold.bound).front();
    bound = builder.createOrFold<arith::MaxSIOp>(bound, thread.i32(threshold.least));
    bound = builder.createOrFold<arith::MinSIOp>(bound, thread.i32(threshold.most + 1));
    for (auto [dim, slope] : llvm::enumerate(threshold.slopes))
      bound = builder.createOrFold<arith::SubIOp>(
          bound,
          builder.createOrFold<arith::MulIOp>(thread.coordinate(layout, dim), thread.i32(slope)));
    Pieces pieces;
    for (int64_t number = 0; number < countOf(layout.registers); ++number) {
      int64_t position = 0;
      for (auto [dim, slope] : llvm::enumerate(threshold.slopes))
        position += slope * coordinateOf(number, layout.registers, dim);
      pieces.push_back(builder.createOrFold<arith::CmpIOp>(
          threshold.holdsBelow ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::sle, bound,
          thread.i32(position)));
    }
    return pieces;
  }

  const Thread &thread;
  const Values &values;
  CodeBuilder &builder;
  DenseMap<Value, SmallVector<std::pair<Layout, Pieces>, 1>> known;
};

} // namespace

Pieces recompute(const Thread &thread, const Values &values, Value tile, const Layout &layout) {
  return Recomputer(thread, values).of(tile, layout);
}

DenseSet<Operation *> opsOnDemand(func::FuncOp function) {
  DenseSet<Operation *> found;
  auto recomputes = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tile::BroadcastOp, tile::GatherOp>(user) || found.contains(user))
      return true;
    if (auto select = dyn_cast<arith::SelectOp>(user))
      return use.getOperandNumber() == 0 && !thresholdsOf(select).empty();
    return isa<arith::CmpIOp>(user) && isRecomputable(user->getResult(0));
  };
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->getNumResults() == 1 && isTile(op->getResult(0)) &&
        llvm::all_of(op->getUses(), recomputes) && isRecomputable(op->getResult(0)))
      found.insert(op);
  });
  return found;
}

Pieces broadcast(tile::BroadcastOp op, const Layout &layout,
                 function_ref<Pieces(Value, const Layout &)> sourceIn) {
  const Layout needed = layout.keeping(op.getDims());
  return rearrange(sourceIn(op.getSource(), needed), needed.renamed(op.getDims()).registers,
                   layout.registers);
}

Pieces applyMask(const Thread &thread, const Values &values, arith::SelectOp op) {
  CodeBuilder &builder = thread.builder;
  const bool outcome = keepsIfTrue(op);
  Value keepsAll;
  for (const Threshold &threshold : thresholdsOf(op)) {
    const bool wantsBelow = threshold.holdsBelow == outcome;
    keepsAll = thread.both(
        keepsAll, arith::CmpIOp::create(
                      builder, wantsBelow ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::sle,
                      values.piecesOf(threshold.bound).front(),
                      thread.i32(wantsBelow ? threshold.most : threshold.least)));
  }
  if (!keepsAll)
    return {};
  const Pieces ifTrue = values.piecesOf(op.getTrueValue());
  const Pieces ifFalse = values.piecesOf(op.getFalseValue());
  auto keep = [&](OpBuilder &, Location) {
    scf::YieldOp::create(builder, outcome ? ifTrue : ifFalse);
  };
  auto choose = [&](OpBuilder &, Location) {
    const Pieces mask = recompute(thread, values, op.getCondition(), values.layoutOf(op));
    scf::YieldOp::create(builder, values.apply(op, {mask, ifTrue, ifFalse}));
  };
  return scf::IfOp::create(builder, keepsAll, keep, choose).getResults();
}

} // namespace tw::simt
