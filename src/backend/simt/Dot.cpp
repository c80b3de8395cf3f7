#include "backend/simt/Dot.h"

#include "backend/simt/Reduction.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// Narrow integers are summed in whole registers, and wrap at the end.
Type sumTypeFor(Type type) {
  return type.getIntOrFloatBitWidth() < 32 ? IntegerType::get(type.getContext(), 32) : type;
}

Value multiplyAdd(CodeBuilder &builder, Value a, Value b, Value sum) {
  if (isa<FloatType>(sum.getType()))
    return LLVM::FMAOp::create(builder, a, b, sum);
  return arith::AddIOp::create(builder, sum, arith::MulIOp::create(builder, a, b));
}

/// As `factor` is widened from what is stored.
Value widen(CodeBuilder &builder, Value element, Value factor, Type type) {
  if (element.getType() == type)
    return element;
  if (isa<FloatType>(type))
    return arith::ExtFOp::create(builder, type, element);
  if (factor.getDefiningOp<arith::ExtUIOp>())
    return arith::ExtUIOp::create(builder, type, element);
  return arith::ExtSIOp::create(builder, type, element);
}

} // namespace

tile::DotOp pipelinedDotOf(scf::ForOp loop) {
  if (loop.getNumResults() != 1)
    return {};
  auto dot = loop.getYieldedValues().front().getDefiningOp<tile::DotOp>();
  if (!dot || dot.getAccumulator() != loop.getRegionIterArg(0) || !stagedLoadOf(dot.getLhs()) ||
      !stagedLoadOf(dot.getRhs()))
    return {};
  const bool hasOtherWork = llvm::any_of(loop.getBody()->without_terminator(), [](Operation &op) {
    return op.getNumRegions() > 0 || isa<tile::StoreOp>(op);
  });
  return hasOtherWork ? tile::DotOp() : dot;
}

Dot::Dot(const Thread &thread, SharedMemory &shared, tile::DotOp op, const Values &values,
         DotPlan chosen)
    : thread(thread), shared(shared), values(values), result(op),
      sumType(sumTypeFor(getElementTypeOrSelf(result))), plan(std::move(chosen)),
      instruction(plan.instruction.value_or(MatrixInstruction())),
      operands{describe(op.getLhs(), kLhsDims, plan.lhs, instruction.lhs),
               describe(op.getRhs(), kRhsDims, plan.rhs, instruction.rhs)} {
  const bool loadsBlocks = plan.instruction && planBlocks();
  for (Operand &operand : operands) {
    if (!loadsBlocks)
      operand.blocks.reset();
    if (!operand.blocks)
      planStaging(operand);
  }
}

Dot::Operand Dot::describe(Value factor, std::array<int64_t, 2> dims, const Layout &fragment,
                           const Layout &own) const {
  const Value load = stagedLoadOf(factor);
  const Value stored = load ? load : factor;
  const int64_t perWord = ceilDiv(4, bytesOf(getElementTypeOrSelf(stored)));
  return {factor, stored, dims, fragment,
          ArrayRef(own.registers).take_front(llvm::Log2_64(perWord)).vec()};
}

/// One operand that is fetched into shared memory needs the pipeline that both would have.
bool Dot::planBlocks() {
  for (Operand &operand : operands) {
    if (!stagedLoadOf(operand.factor))
      continue;
    const std::optional<BlockOperand> blocks = BlockOperand::plan(
        thread, values, operand.stored, operand.dims, operand.fragment, operand.packed);
    if (!blocks)
      return false;
    operand.blocks.emplace(*blocks);
  }
  return true;
}

void Dot::planStaging(Operand &operand) const {
  const bool isFetched = stagedLoadOf(operand.factor) != nullptr;
  if (isFetched ||
      values.layoutOf(operand.factor).renamed(operand.dims).threads != operand.fragment.threads)
    operand.staged.emplace(
        thread, values, operand.stored, isFetched,
        StagedTile::Reader{operand.dims, operand.fragment, plan.instruction.has_value()});
}

SmallVector<const BlockOperand *, 2> Dot::blockOperands() const {
  SmallVector<const BlockOperand *, 2> found;
  for (const Operand &operand : operands)
    if (operand.blocks)
      found.push_back(&*operand.blocks);
  return found;
}

SmallVector<StagedTile *, 2> Dot::stagedOperands() {
  SmallVector<StagedTile *, 2> tiles;
  for (Operand &operand : operands)
    if (operand.staged)
      tiles.push_back(&*operand.staged);
  return tiles;
}

TileGroup Dot::ownOperands() {
  TileGroup own(thread);
  for (StagedTile *tile : stagedOperands())
    if (!tile->isPlaced())
      own.add(*tile);
  return own;
}

Pieces Dot::elementsOf(const Operand &operand, int64_t step) const {
  if (operand.staged)
    return operand.staged->readElements(digitsOf(step, plan.steps));
  const Digits &registers = operand.fragment.registers;
  const Pieces all = rearrange(values.piecesOf(operand.stored),
                               values.layoutOf(operand.stored).renamed(operand.dims).registers,
                               registers + plan.steps);
  return Pieces(ArrayRef(all).slice(step * countOf(registers), countOf(registers)));
}

Pieces Dot::widened(const Operand &operand, const Pieces &elements) const {
  return llvm::map_to_vector(elements, [&](Value element) {
    return widen(thread.builder, element, operand.factor, sumType);
  });
}

Pieces Dot::fragmentOf(const Operand &operand, int64_t step) const {
  if (!plan.instruction)
    return widened(operand, elementsOf(operand, step));

  const Digits further = digitsOf(step, plan.steps);
  Words words;
  if (operand.blocks)
    words = operand.blocks->read(further);
  else if (operand.staged)
    words = operand.staged->readPacked(operand.packed, further);
  else
    words =
        packFirst(thread, elementsOf(operand, step), operand.fragment.registers, operand.packed);
  if (instruction.takesTf32)
    for (Value &word : words)
      word = thread.vendor.roundToTf32(thread.builder, word);
  return words;
}

Dot::Pair Dot::readFragments(int64_t step) const {
  return {fragmentOf(operands[0], step), fragmentOf(operands[1], step)};
}

void Dot::multiply(const Pair &fragments, Pieces &sums) const {
  const auto &[left, right] = operands;
  const Digits lhsDigits = without(plan.lhs.registers, left.packed);
  const Digits rhsDigits = without(plan.rhs.registers, right.packed);
  const Digits ownLhs = without(instruction.lhs.registers, left.packed);
  const Digits ownRhs = without(instruction.rhs.registers, right.packed);
  const Digits &ownSums = instruction.accumulator.registers;
  for (int64_t repeat = 0; repeat < countOf(plan.repeats); ++repeat) {
    auto placeOf = [&](int64_t number, const Digits &part, const Digits &all) {
      return rewrite(repeat, plan.repeats, all) + rewrite(number, part, all);
    };
    auto pick = [&](const Pieces &pieces, const Digits &part, const Digits &all) {
      Pieces picked;
      for (int64_t number = 0; number < countOf(part); ++number)
        picked.push_back(pieces[placeOf(number, part, all)]);
      return picked;
    };
    const Pieces lhs = pick(fragments[0], ownLhs, lhsDigits);
    const Pieces rhs = pick(fragments[1], ownRhs, rhsDigits);
    Pieces next = pick(sums, ownSums, plan.sums.registers);
    if (plan.instruction)
      next = thread.vendor.multiply(thread.builder, instruction, lhs, rhs, next);
    else
      next[0] = multiplyAdd(thread.builder, lhs[0], rhs[0], next[0]);
    for (int64_t number = 0; number < countOf(ownSums); ++number)
      sums[placeOf(number, ownSums, plan.sums.registers)] = next[number];
  }
}

Dot::Pair Dot::multiplyUpToLast(Pair first, Pieces &sums) const {
  for (int64_t step = 1; step < countOf(plan.steps); ++step)
    multiply(std::exchange(first, readFragments(step)), sums);
  return first;
}

/// With few registers one step's reads cannot overlap the step before, so copies would gain
/// nothing.
bool Dot::walksStepsInLoop() const {
  constexpr int64_t kFewRegisters = 64;
  return !plan.instruction && !plan.steps.empty() && operands[0].staged && operands[1].staged &&
         thread.vendor.registersForSums() <= kFewRegisters;
}

void Dot::multiplyAll(Pieces &sums) const {
  if (!walksStepsInLoop())
    return multiply(multiplyUpToLast(readFragments(0), sums), sums);
  auto body = [&](OpBuilder &, Location, Value step, ValueRange carried) {
    Pair fragments;
    for (auto [fragment, operand] : llvm::zip(fragments, operands))
      fragment = widened(operand, operand.staged->readElements(plan.steps, step));
    Pieces next = carried;
    multiply(fragments, next);
    scf::YieldOp::create(thread.builder, next);
  };
  const std::array range{thread.i32(0), thread.i32(countOf(plan.steps)), thread.i32(1)};
  sums = scf::ForOp::create(thread.builder, range[0], range[1], range[2], sums, body).getResults();
}

bool Dot::isSliced() const { return plan.sums.threads != plan.resultLayout().threads; }

Pieces Dot::startSums(const Pieces &accumulator) const {
  if (isSliced()) {
    const TypedAttr zero = thread.builder.getZeroAttr(sumType);
    return Pieces(countOf(plan.sums.registers), arith::ConstantOp::create(thread.builder, zero));
  }
  return llvm::map_to_vector(
      shared.convert(accumulator, values.layoutOf(result), plan.resultLayout()),
      [&](Value sum) { return thread.resize(sum, sumType); });
}

Pieces Dot::finishSums(Pieces sums, const Pieces &accumulator) const {
  CodeBuilder &builder = thread.builder;
  for (Value &sum : sums)
    sum = thread.resize(sum, getElementTypeOrSelf(result));
  sums = reduce(thread, shared, kernel::Combiner::Add, sums, plan.sums, {kDepth});
  sums = shared.convert(sums, plan.resultLayout(), values.layoutOf(result));
  if (isSliced())
    for (auto [sum, earlier] : llvm::zip(sums, accumulator))
      sum = kernel::combine(builder, builder.getLoc(), kernel::Combiner::Add, earlier, sum);
  return sums;
}

Pieces Dot::emit(const Pieces &accumulator) {
  Pieces sums = startSums(accumulator);
  const TileGroup own = ownOperands();
  if (!own.empty()) {
    own.placeAt(shared.acquireWorkspace(own.bytes()));
    own.finishFetch(own.beginFetch());
    own.await(0);
  }
  multiplyAll(sums);
  own.placeAt({}); // An unrolled loop emits the dot again.
  return finishSums(sums, accumulator);
}

Pieces Dot::emitPipeline(const Pipeline::Loop &loop, const Pieces &accumulator) {
  CodeBuilder &builder = thread.builder;
  Pieces sums = startSums(accumulator);
  const TileGroup tiles = ownOperands();
  const Pipeline pipeline(thread, tiles, loop,
                          shared.acquireWorkspace(loop.stages * tiles.bytes()));
  pipeline.await();

  // Matrix instructions would idle while the first fragments of a tile are read, so that is done
  // before the last step of the tile before. FMA steps are long, and their fragments large.
  const bool readsAhead = plan.instruction.has_value();
  Pair fragments = readsAhead ? readFragments(0) : Pair();
  auto carry = [&](Value readSlot) {
    Pieces carried{readSlot};
    for (const Pieces *pieces : {&sums, &fragments[0], &fragments[1]})
      carried.append(*pieces);
    return carried;
  };
  auto body = [&](OpBuilder &, Location, Value position, ValueRange carried) {
    const Value readSlot = carried.front();
    const Value writeSlot = pipeline.slotBefore(readSlot);
    carried = carried.drop_front();
    for (Pieces *pieces : {&sums, &fragments[0], &fragments[1]}) {
      *pieces = carried.take_front(pieces->size());
      carried = carried.drop_front(pieces->size());
    }
    const TileGroup::Held held = pipeline.beginFetchAhead(position, writeSlot);
    tiles.selectSlot(readSlot);
    Pair last;
    if (readsAhead)
      last = multiplyUpToLast(fragments, sums);
    else
      multiplyAll(sums);
    tiles.finishFetch(held, writeSlot);
    pipeline.await();
    const Value nextSlot = pipeline.slotAfter(readSlot);
    if (readsAhead) {
      tiles.selectSlot(nextSlot);
      fragments = readFragments(0);
      multiply(last, sums);
    }
    scf::YieldOp::create(builder, carry(nextSlot));
  };
  auto emitted = scf::ForOp::create(builder, loop.lower, loop.upper,
                                    arith::ConstantIndexOp::create(builder, loop.step),
                                    carry(thread.i32(0)), body);
  pipeline.drain();
  return finishSums(emitted.getResults().slice(1, sums.size()), accumulator);
}

} // namespace tw::simt
