#include "frontend/linalg/Extremes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using tw::kernel::Combiner;

namespace tw::frontend {
namespace {

//===--- Matching ---===//

/// How an output changes: to its term, if a condition says so or if the term is more extreme.
struct Update {
  Value total;
  Value term;
  arith::SelectOp select; // or null
};

std::optional<Update> updateOf(linalg::LinalgOp op, OpOperand &output) {
  const Value total = op.getMatchingBlockArgument(&output);
  Operation *last = op.getMatchingYieldValue(&output)->get().getDefiningOp();
  if (last == nullptr || (!isa<arith::SelectOp>(last) && !kernel::combinerOf(last)))
    return std::nullopt;
  const ValueRange choices = last->getOperands().take_back(2);
  if (!llvm::is_contained(choices, total))
    return std::nullopt;
  return Update{total, choices[choices[0] == total ? 1 : 0], dyn_cast<arith::SelectOp>(last)};
}

/// Numbers that stand for an output and its term.
struct Sample {
  Update update;
  double term;
  double total = 1;
};
constexpr double kLess = 0;
constexpr double kEqual = 1;
constexpr double kGreater = 2;
constexpr double kGreaterIfUnsigned = -1;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Nothing, unless both operands are from one sample.
std::optional<bool> compare(Operation *op, ArrayRef<Sample> samples) {
  for (const Sample &sample : samples) {
    SmallVector<double> numbers;
    for (const Value operand : op->getOperands())
      if (operand == sample.update.term || operand == sample.update.total)
        numbers.push_back(operand == sample.update.term ? sample.term : sample.total);
    if (numbers.size() != 2)
      continue;
    if (auto floats = dyn_cast<arith::CmpFOp>(op))
      return applyCmpPredicate(floats.getPredicate(), APFloat(numbers[0]), APFloat(numbers[1]));
    const auto integer = [](double number) {
      return APInt(64, static_cast<int64_t>(number), true);
    };
    return applyCmpPredicate(cast<arith::CmpIOp>(op).getPredicate(), integer(numbers[0]),
                             integer(numbers[1]));
  }
  return std::nullopt;
}

std::optional<bool> decide(Value condition, ArrayRef<Sample> samples, int depth = 0) {
  constexpr int kMaxDepth = 6;
  Operation *op = condition.getDefiningOp();
  if (APInt constant; matchPattern(condition, m_ConstantInt(&constant)))
    return !constant.isZero();
  if (isa_and_present<arith::CmpFOp, arith::CmpIOp>(op))
    return compare(op, samples);
  if (depth == kMaxDepth ||
      !isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op))
    return std::nullopt;
  SmallVector<bool> given;
  for (const Value operand : op->getOperands()) {
    const std::optional<bool> holds = decide(operand, samples, depth + 1);
    if (!holds)
      return std::nullopt;
    given.push_back(*holds);
  }
  if (isa<arith::SelectOp>(op))
    return given[given[0] ? 1 : 2];
  if (isa<arith::XOrIOp>(op))
    return given[0] != given[1];
  return isa<arith::AndIOp>(op) ? given[0] && given[1] : given[0] || given[1];
}

/// Tries out the select of `chooser`, which may compare `leader` and `others` with their terms.
struct Trial {
  Update chooser;
  Update leader;
  SmallVector<Update> others;

  std::optional<bool> takesTerm(double term, double otherTerms, double total = 1) const {
    SmallVector<Sample> samples{{leader, term, total}};
    for (const Update &other : others)
      samples.push_back({other, otherTerms});
    arith::SelectOp select = chooser.select;
    const std::optional<bool> holds = decide(select.getCondition(), samples);
    return holds ? std::optional(*holds == (select.getTrueValue() == chooser.term)) : holds;
  }

  /// The order in which the select follows the leader, leaving NaN aside.
  std::optional<Combiner> order() const {
    const std::optional<bool> isMax = takesTerm(kGreater, kEqual);
    for (const double other : {kLess, kEqual, kGreater})
      if (!isMax || takesTerm(kGreater, other) != isMax || takesTerm(kLess, other) == isMax)
        return std::nullopt;
    return combinerFor(*isMax, takesTerm(kGreaterIfUnsigned, kEqual) == isMax);
  }

  static Combiner combinerFor(bool isMax, bool isUnsigned) {
    if (isUnsigned)
      return isMax ? Combiner::MaxUnsigned : Combiner::MinUnsigned;
    return isMax ? Combiner::Max : Combiner::Min;
  }
};

Combiner leavingNanAside(Combiner combiner) {
  if (combiner == Combiner::MaxNumber)
    return Combiner::Max;
  return combiner == Combiner::MinNumber ? Combiner::Min : combiner;
}

/// Sets how a companion that follows its leader picks among equals.
void findTieBreak(const Trial &trial, Companion &companion) {
  const bool takesLess = *trial.takesTerm(kEqual, kLess);
  const bool takesGreater = *trial.takesTerm(kEqual, kGreater);
  companion.breaksTiesByOrder = takesLess == takesGreater;
  companion.tieBreak = Trial::combinerFor(
      takesGreater,
      takesLess != takesGreater && trial.takesTerm(kEqual, kGreaterIfUnsigned) == takesGreater);
}

//===--- Emitting ---===//

Value isNan(GenericWriter &writer, Value value) {
  return arith::CmpFOp::create(writer.body, CmpFPredicate::UNE, value, value);
}

Value isEqual(GenericWriter &writer, Value a, Value b) {
  if (isa<FloatType>(a.getType()))
    return arith::CmpFOp::create(writer.body, CmpFPredicate::OEQ, a, b);
  return arith::CmpIOp::create(writer.body, CmpIPredicate::eq, a, b);
}

/// Counts all NaNs as the same.
Value isSame(GenericWriter &writer, Value a, Value b) {
  const Value equal = isEqual(writer, a, b);
  if (!isa<FloatType>(a.getType()))
    return equal;
  const Value aIsNan = isNan(writer, a);
  const Value bothNan = arith::AndIOp::create(writer.body, aIsNan, isNan(writer, b));
  return arith::OrIOp::create(writer.body, equal, bothNan);
}

/// Finds the extreme of the terms alone, then the key of its place, then the companion's term
/// there.
class CompanionWriter {
public:
  CompanionWriter(ImplicitLocOpBuilder &builder, Body &body, const Companion &companion,
                  AffineMap map)
      : builder(builder), body(body), companion(companion), extreme(companion.extreme), map(map) {
    for (auto [loop, size] : llvm::enumerate(body.loopSizes()))
      if (!map.isFunctionOfDim(loop)) {
        reducedLoops.push_back(loop);
        count = count * size;
      }
  }

  Result<Value> run(Value old, Value oldLeader) {
    TW_TRY(const Value best, emitBest());
    TW_TRY(const Value key, emitKey(best));
    const bool keyIsTerm = !companion.breaksTiesByOrder || termIsPosition();
    TW_TRY(const Value found, keyIsTerm ? key : emitTermAt(key));

    GenericWriter writer(builder);
    const AffineMap identity = builder.getMultiDimIdentityMap(map.getNumResults());
    const auto read = [&](Value tensor) { return writer.read(tensor, identity); };
    const std::array elements{read(best), read(key), read(oldLeader), read(old), read(found)};
    const Value wins = emitWins(writer, elements[0], elements[1], elements[2], elements[3]);
    const Value term = castPosition(writer, elements[4], elements[3].getType());
    return writer.map(arith::SelectOp::create(writer.body, wins, term, elements[3]),
                      graph::shapeOf(old.getType()), identity);
  }

private:
  bool termIsPosition() const {
    Value term = companion.term;
    if (isa_and_present<arith::IndexCastOp, arith::IndexCastUIOp>(term.getDefiningOp()))
      term = term.getDefiningOp()->getOperand(0);
    auto index = term.getDefiningOp<linalg::IndexOp>();
    return index && reducedLoops.size() == 1 && reducedLoops[0] == index.getDim();
  }

  /// In the row-major order of the reduced loops.
  Value emitPosition(GenericWriter &writer) {
    Value position = writer.index(reducedLoops[0]);
    for (const size_t loop : llvm::drop_begin(reducedLoops)) {
      position = arith::MulIOp::create(writer.body, position, writer.size(body.loopSizes()[loop]));
      position = arith::AddIOp::create(writer.body, position, writer.index(loop));
    }
    const bool isShort = count.constant().value_or(INT64_MAX) <= INT32_MAX;
    return arith::IndexCastOp::create(writer.body, builder.getIntegerType(isShort ? 32 : 64),
                                      position);
  }

  static Value castPosition(GenericWriter &writer, Value position, Type type) {
    if (position.getType() == type)
      return position;
    if (position.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
      return arith::ExtSIOp::create(writer.body, type, position);
    return arith::TruncIOp::create(writer.body, type, position);
  }

  Value reduceWhere(GenericWriter &writer, Combiner combiner, Value condition, Value term) {
    const Value nothing = writer.constant(kernel::identityOf(combiner, term.getType()));
    return writer.reduceAfresh(combiner,
                               arith::SelectOp::create(writer.body, condition, term, nothing),
                               body.loopSizes(), map);
  }

  Result<Value> emitBest() {
    GenericWriter writer(builder);
    TW_TRY(const auto copies, body.copy(extreme.term, writer));
    return writer.reduceAfresh(extreme.combiner, emitTerm(extreme, copies[0], writer),
                               body.loopSizes(), map);
  }

  Result<Value> emitKey(Value best) {
    GenericWriter writer(builder);
    TW_TRY(const auto copies, body.copy({extreme.term, companion.term}, writer));
    const bool keepsNan = isa<FloatType>(extreme.term.getType()) && !extreme.skipsNan &&
                          extreme.combiner == leavingNanAside(extreme.combiner);
    Value isBest = isEqual(writer, copies[0], writer.read(best, map));
    if (keepsNan)
      isBest = arith::OrIOp::create(writer.body, isBest, isNan(writer, copies[0]));
    return reduceWhere(writer, companion.tieBreak, isBest,
                       companion.breaksTiesByOrder ? emitPosition(writer) : copies[1]);
  }

  Result<Value> emitTermAt(Value key) {
    GenericWriter writer(builder);
    TW_TRY(const auto copies, body.copy(companion.term, writer));
    const Value position = emitPosition(writer);
    return reduceWhere(writer, Combiner::Max, isEqual(writer, position, writer.read(key, map)),
                       copies[0]);
  }

  /// Whether the terms' extreme takes the place of what the outputs held before.
  Value emitWins(GenericWriter &writer, Value best, Value key, Value oldBest, Value old) {
    // The old values come before all terms, so only a search for the last gives them up.
    if (companion.breaksTiesByOrder)
      old = writer.constant(kernel::identityOf(Combiner::Max, key.getType()));
    const auto keeps = [&](Combiner combiner, Value before, Value next) {
      return isSame(writer, kernel::combine(writer.body, builder.getLoc(), combiner, before, next),
                    before);
    };
    const Value yes = writer.constant(builder.getBoolAttr(true));
    const Value isBetter =
        arith::XOrIOp::create(writer.body, keeps(extreme.combiner, oldBest, best), yes);
    const Value winsTies =
        arith::XOrIOp::create(writer.body, keeps(companion.tieBreak, old, key), yes);
    return arith::SelectOp::create(writer.body, isSame(writer, best, oldBest), winsTies, isBetter);
  }

  ImplicitLocOpBuilder &builder;
  Body &body;
  const Companion &companion;
  const Extreme &extreme;
  AffineMap map;
  SmallVector<size_t> reducedLoops;
  SizeExpr count = 1;
};

} // namespace

std::optional<Extreme> matchExtreme(linalg::LinalgOp op, OpOperand &output) {
  const std::optional<Update> update = updateOf(op, output);
  if (!update)
    return std::nullopt;
  if (!update->select)
    return Extreme{*kernel::combinerOf(op.getMatchingYieldValue(&output)->get().getDefiningOp()),
                   update->term};
  Trial trial{*update, *update};
  for (OpOperand &other : op.getDpsInitsMutable())
    if (const std::optional<Update> another = updateOf(op, other))
      trial.others.push_back(*another);
  const std::optional<Combiner> order = trial.order();
  if (!order)
    return std::nullopt;
  if (!isa<FloatType>(update->term.getType()) || *trial.takesTerm(kNan, kEqual))
    return Extreme{*order, update->term};
  if (*trial.takesTerm(kEqual, kEqual, kNan))
    return Extreme{*order == Combiner::Max ? Combiner::MaxNumber : Combiner::MinNumber,
                   update->term};
  return Extreme{*order, update->term, /*skipsNan=*/true};
}

Value emitTerm(const Extreme &extreme, Value term, GenericWriter &writer) {
  if (!extreme.skipsNan)
    return term;
  const Value nothing = writer.constant(kernel::identityOf(extreme.combiner, term.getType()));
  return arith::SelectOp::create(writer.body, isNan(writer, term), nothing, term);
}

std::optional<Companion> matchCompanion(linalg::LinalgOp op, OpOperand &output) {
  const std::optional<Update> update = updateOf(op, output);
  if (!update || !update->select)
    return std::nullopt;
  for (OpOperand &leader : op.getDpsInitsMutable()) {
    const std::optional<Extreme> extreme = matchExtreme(op, leader);
    if (!extreme || op.getMatchingIndexingMap(&leader) != op.getMatchingIndexingMap(&output))
      continue;
    const Trial trial{*update, *updateOf(op, leader), {*update}};
    if (trial.order() != leavingNanAside(extreme->combiner))
      continue;
    Companion companion{&leader, *extreme, update->term};
    findTieBreak(trial, companion);
    return companion;
  }
  return std::nullopt;
}

Result<Value> emitCompanion(ImplicitLocOpBuilder &builder, Body &body, const Companion &companion,
                            Value old, Value oldLeader, AffineMap map) {
  return CompanionWriter(builder, body, companion, map).run(old, oldLeader);
}

} // namespace tw::frontend
