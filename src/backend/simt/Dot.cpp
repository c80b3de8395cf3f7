#include "backend/simt/Dot.h"

#include "backend/simt/Reduction.h"

using namespace mlir;

namespace tw::simt {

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

Dot::Dot(const Thread &thread, SharedMemory &shared, tile::DotOp op, Values values)
    : thread(thread), shared(shared), op(op), values(std::move(values)),
      plan(op, thread.vendor, thread.block),
      operands{planOperand(op.getLhs(), kLhsDims, plan.lhs),
               planOperand(op.getRhs(), kRhsDims, plan.rhs)} {
  operands[1].offset = operands[0].bytes();
}

Dot::Operand Dot::planOperand(Value value, std::array<int64_t, 2> dims,
                              const Layout &fragment) const {
  Operand operand{value, stagedLoadOf(value), stagedTypeOf(value), dims, fragment};
  const int64_t bytes = bytesOf(operand.type);
  Layout source = values.layoutOf(value);
  int64_t inner = kDepth;
  int64_t width = kWidestAccess;
  if (operand.load) {
    const Access access(operand.load);
    source = access.coalesced(thread.block, access.edgeWidth);
    if (access.shape[access.fastDim] * bytes >= kWidestAccess || !plan.instruction)
      inner = dims[access.fastDim];
    width = inner == dims[access.fastDim] ? access.edgeWidth : 1;
  }

  SharedLayout &layout = operand.shared;
  layout.elementBytes = bytes;
  for (const int64_t dim : {inner, dims[0] + dims[1] - inner})
    layout.order = layout.order + digitsBetween(static_cast<int>(dim), 1, plan.shape[dim]);
  // A vector in shared memory may run on into the next row; one in global memory may not.
  operand.write = layout.vectorAccess(source.renamed(dims), std::min(width, plan.shape[inner]));
  operand.read = layout.vectorAccess(fragment);
  if (plan.instruction)
    operand.read = thread.vendor.matrixAccess(fragment, layout).value_or(operand.read);
  layout.avoidConflicts(operand.write, operand.read);
  operand.isAsync = operand.load && source.replicatedBits() == 0 &&
                    thread.vendor.canCopyAsync(operand.write.bytes);
  return operand;
}

SharedAddresses Dot::addresses(const Operand &operand, const SharedAccess &access,
                               Value slot) const {
  return {
      thread, operand.shared, access, {workspace.base, workspace.offset + operand.offset}, slot};
}

Words Dot::beginFetch(const Operand &operand, Value slot, Value enabled) const {
  const int64_t width = countOf(operand.write.moved);
  if (!operand.load) {
    const Layout layout = values.layoutOf(operand.value).renamed(operand.dims);
    return packAll(
        thread,
        rearrange(values.piecesOf(operand.value), layout.registers, operand.write.registers()),
        width);
  }
  const Access access(operand.load);
  Window window(thread, access, [&](Value old) { return values.piecesOf(old).front(); });
  if (enabled)
    window.requireAlong(operand.dims[0] == kDepth ? 0 : 1, enabled);
  SharedAddresses targets = addresses(operand, operand.write, slot);
  const Type wordType = thread.wordType(operand.type, width);
  Words words;
  int64_t instruction = 0;
  for (const Window::Place &place : window.places(operand.write.addresses.keeping(operand.dims))) {
    if (operand.isAsync)
      thread.vendor.copyAsync(thread.builder, targets.of(instruction++), place.address,
                              operand.write.bytes, place.inBounds);
    else
      words.append(
          thread.vendor.load(thread.builder, {.from = place.address,
                                              .wordType = wordType,
                                              .words = operand.write.bytes / bytesOf(wordType),
                                              .predicate = place.inBounds,
                                              .otherwise = thread.constant(0, wordType),
                                              .isReadOnly = true}));
  }
  return words;
}

Dot::Pair Dot::beginFetch(Value slot, Value enabled) const {
  Pair words{beginFetch(operands[0], slot, enabled), beginFetch(operands[1], slot, enabled)};
  if (copiesAsync())
    thread.vendor.commitCopies(thread.builder);
  return words;
}

void Dot::finishFetch(const Pair &words, Value slot) const {
  for (auto [operand, held] : llvm::zip(operands, words))
    if (!operand.isAsync)
      addresses(operand, operand.write, slot).write(held);
}

void Dot::awaitFetches(int64_t fetchesLeft) const {
  if (copiesAsync())
    thread.vendor.awaitCopies(thread.builder, fetchesLeft);
  thread.vendor.barrier(thread.builder);
}

Digits Dot::pieceDigits(const Digits &elements) const {
  if (!plan.instruction)
    return elements;
  return without(elements, digitsBetween(kDepth, 1, 4 / bytesOf(operands[0].type)));
}

Dot::Pair Dot::readFragments(Value slot, int64_t step) const {
  CodeBuilder &builder = thread.builder;
  const Type sumType = getElementTypeOrSelf(tile::DotOp(op).getType());
  Pair fragments;
  for (auto [operand, pieces] : llvm::zip(operands, fragments)) {
    pieces = addresses(operand, operand.read, slot).read(operand.type, digitsOf(step, plan.steps));
    if (!plan.instruction)
      pieces = thread.unpack(pieces, operand.type);
    for (Value &piece : pieces) {
      if (plan.instruction && operand.type.isF32())
        piece = thread.vendor.roundToTf32(builder, piece);
      else if (!plan.instruction && operand.type != sumType)
        piece = arith::ExtFOp::create(builder, sumType, piece);
    }
    pieces = rearrange(pieces, pieceDigits(operand.read.registers()),
                       pieceDigits(operand.fragment.registers));
  }
  return fragments;
}

void Dot::multiply(const Pair &fragments, Pieces &sums) const {
  const MatrixInstruction own = plan.instruction.value_or(MatrixInstruction());
  const Digits lhsDigits = pieceDigits(plan.lhs.registers);
  const Digits rhsDigits = pieceDigits(plan.rhs.registers);
  const Digits ownLhs = pieceDigits(own.lhs.registers);
  const Digits ownRhs = pieceDigits(own.rhs.registers);
  const Digits &ownSums = own.accumulator.registers;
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
    Pieces result = pick(sums, ownSums, plan.sums.registers);
    if (plan.instruction)
      result = thread.vendor.multiply(thread.builder, own, lhs, rhs, result);
    else
      result[0] = LLVM::FMAOp::create(thread.builder, lhs[0], rhs[0], result[0]);
    for (int64_t number = 0; number < countOf(ownSums); ++number)
      sums[placeOf(number, ownSums, plan.sums.registers)] = result[number];
  }
}

Dot::Pair Dot::multiplyUpToLast(Pair first, Value slot, Pieces &sums) const {
  for (int64_t step = 1; step < countOf(plan.steps); ++step)
    multiply(std::exchange(first, readFragments(slot, step)), sums);
  return first;
}

bool Dot::isSliced() const { return plan.sums.threads != plan.resultLayout().threads; }

Pieces Dot::startSums(const Pieces &accumulator) const {
  if (!isSliced())
    return shared.convert(accumulator, values.layoutOf(op->getResult(0)), plan.resultLayout());
  const TypedAttr zero = thread.builder.getZeroAttr(accumulator.front().getType());
  return Pieces(countOf(plan.sums.registers), arith::ConstantOp::create(thread.builder, zero));
}

Pieces Dot::finishSums(Pieces sums, const Pieces &accumulator) const {
  sums = reduce(thread, shared, kernel::Combiner::Add, sums, plan.sums, {kDepth});
  sums = shared.convert(sums, plan.resultLayout(), values.layoutOf(op->getResult(0)));
  if (isSliced())
    for (auto [sum, earlier] : llvm::zip(sums, accumulator))
      sum = arith::AddFOp::create(thread.builder, earlier, sum);
  return sums;
}

Pieces Dot::emit(const Pieces &accumulator) {
  Pieces sums = startSums(accumulator);
  workspace = shared.acquireWorkspace(stageBytes());
  finishFetch(beginFetch({}, {}), {});
  awaitFetches(0);
  multiply(multiplyUpToLast(readFragments({}, 0), {}, sums), sums);
  return finishSums(sums, accumulator);
}

Pieces Dot::emitPipeline(const Loop &loop, const Pieces &accumulator) {
  CodeBuilder &builder = thread.builder;
  auto index = [&](int64_t value) { return arith::ConstantIndexOp::create(builder, value); };
  auto beginFetchAhead = [&](Value position, int64_t tiles, Value slot) {
    position = builder.createOrFold<arith::AddIOp>(position, index(tiles * loop.step));
    loop.enterIteration(position);
    return beginFetch(
        slot, builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, position, loop.upper));
  };
  const int64_t ahead = loop.stages - 1;
  const int64_t lastSlot = ahead * stageBytes();
  auto cycle = [&](Value slot, int64_t end, int64_t step, int64_t restart) -> Value {
    const Value isAtEnd =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, slot, thread.i32(end));
    const Value moved = arith::AddIOp::create(builder, slot, thread.i32(step));
    return arith::SelectOp::create(builder, isAtEnd, thread.i32(restart), moved);
  };

  Pieces sums = startSums(accumulator);
  workspace = shared.acquireWorkspace(loop.stages * stageBytes());
  for (int64_t stage = 0; stage < ahead; ++stage) {
    const Value slot = thread.i32(stage * stageBytes());
    finishFetch(beginFetchAhead(loop.lower, stage, slot), slot);
  }
  awaitFetches(ahead - 1);

  // Matrix instructions would idle while the first fragments of a tile are read, so that is done
  // before the last step of the tile before. FMA steps are long, and their fragments large.
  const bool readsAhead = plan.instruction.has_value();
  Pair fragments = readsAhead ? readFragments({}, 0) : Pair();
  auto carry = [&](Value readSlot) {
    Pieces carried{readSlot};
    for (const Pieces *pieces : {&sums, &fragments[0], &fragments[1]})
      carried.append(*pieces);
    return carried;
  };
  auto body = [&](OpBuilder &, Location, Value position, ValueRange carried) {
    const Value readSlot = carried.front();
    const Value writeSlot = cycle(readSlot, 0, -stageBytes(), lastSlot);
    carried = carried.drop_front();
    for (Pieces *pieces : {&sums, &fragments[0], &fragments[1]}) {
      *pieces = carried.take_front(pieces->size());
      carried = carried.drop_front(pieces->size());
    }
    const Pair held = beginFetchAhead(position, ahead, writeSlot);
    const Pair last =
        multiplyUpToLast(readsAhead ? fragments : readFragments(readSlot, 0), readSlot, sums);
    if (!readsAhead)
      multiply(last, sums);
    finishFetch(held, writeSlot);
    awaitFetches(ahead - 1);
    const Value nextSlot = cycle(readSlot, lastSlot, stageBytes(), 0);
    if (readsAhead) {
      fragments = readFragments(nextSlot, 0);
      multiply(last, sums);
    }
    scf::YieldOp::create(builder, carry(nextSlot));
  };
  auto emitted = scf::ForOp::create(builder, loop.lower, loop.upper, index(loop.step),
                                    carry(thread.i32(0)), body);
  if (copiesAsync())
    thread.vendor.awaitCopies(builder, 0);
  return finishSums(emitted.getResults().slice(1, sums.size()), accumulator);
}

} // namespace tw::simt
