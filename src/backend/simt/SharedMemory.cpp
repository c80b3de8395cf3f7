#include "backend/simt/SharedMemory.h"

using namespace mlir;

namespace tw::simt {
namespace {

/// A conversion that takes more than this leaves room for fewer blocks on a core.
constexpr int64_t kPreferredExchangeBytes = 16 << 10;

bool isInLoop(const CodeBuilder &builder) {
  Operation *around = builder.getInsertionBlock()->getParentOp();
  // An op that is still being built has no regions yet, and may be a loop.
  return around == nullptr || isa<scf::ForOp>(around) || around->getParentOfType<scf::ForOp>();
}

} // namespace

SharedAddresses::SharedAddresses(const Thread &thread, const SharedLayout &shared,
                                 const SharedAccess &access, Address start, Value moving)
    : thread(thread), shared(shared), access(access), start(start), moving(moving) {
  SmallVector<int64_t> terms;
  for (const Digit digit : access.addresses.threads) {
    terms.push_back(shared.offsetOf({digit}));
    threadBits |= terms.back();
  }
  threadOffset = thread.xorOfBits(terms);
}

Address SharedAddresses::of(int64_t instruction, const Digits &further) {
  const int64_t offset =
      shared.offsetOf(digitsOf(instruction, access.addresses.registers) + further);
  Value &base = bases[offset & threadBits];
  if (!base) {
    CodeBuilder &builder = thread.builder;
    base = builder.createOrFold<arith::XOrIOp>(threadOffset, thread.i32(offset & threadBits));
    base = builder.createOrFold<arith::AddIOp>(start.base, base);
    if (moving)
      base = builder.createOrFold<arith::AddIOp>(base, moving);
  }
  return {base, start.offset + (offset & ~threadBits)};
}

Words SharedAddresses::read(Type elementType, const Digits &further) {
  const Type wordType = thread.wordType(elementType, countOf(access.moved));
  const int64_t count = countOf(access.moved) * shared.elementBytes / bytesOf(wordType);
  Words words;
  for (int64_t instruction = 0; instruction < countOf(access.addresses.registers); ++instruction) {
    const Address from = of(instruction, further);
    words.append(access.kind == SharedAccess::Kind::Vector
                     ? thread.vendor.load(thread.builder, {from, wordType, count})
                     : thread.vendor.loadMatrices(thread.builder, from, access.kind, count));
  }
  return words;
}

void SharedAddresses::write(ArrayRef<Value> words) {
  const Value predicate = thread.isFirstReplica(access.addresses.replicatedBits());
  const int64_t instructions = countOf(access.addresses.registers);
  const int64_t each = std::ssize(words) / instructions;
  for (int64_t instruction = 0; instruction < instructions; ++instruction)
    thread.vendor.store(thread.builder, of(instruction),
                        Words(words.slice(instruction * each, each)), predicate);
}

Value SharedMemory::allocateScratch(int64_t bytes) {
  const int64_t offset = std::exchange(keptBytes, keptBytes + roundUp(bytes, kBankRowBytes));
  return thread.builder.createOrFold<arith::AddIOp>(base, thread.i32(offset));
}

Address SharedMemory::acquireWorkspace(int64_t bytes) {
  if (workspaceEnd > keptBytes || isInLoop(thread.builder))
    thread.vendor.barrier(thread.builder);
  workspaceEnd = std::max(workspaceEnd, keptBytes + bytes);
  return {base, keptBytes};
}

Address SharedMemory::keep(int64_t bytes) {
  const Address start = acquireWorkspace(bytes);
  keptBytes += bytes;
  return start;
}

Pieces SharedMemory::convert(const Pieces &pieces, const Layout &from, const Layout &to) {
  if (from.threads == to.threads)
    return rearrange(pieces, from.registers, to.registers);
  if (llvm::all_equal(pieces) && matchPattern(pieces.front(), m_Constant()))
    return Pieces(countOf(to.registers), pieces.front());

  const Type type = pieces.front().getType();
  const Exchange exchange =
      Exchange::plan(from, to, bytesOf(type),
                     std::max(workspaceEnd - keptBytes, std::min(room(), kPreferredExchangeBytes)),
                     thread.vendor.lanesOfWidestRead());
  const Pieces ordered =
      rearrange(pieces, from.registers, exchange.write.registers() + exchange.rounds);
  const int64_t perRound = countOf(exchange.write.registers());
  Pieces converted;
  for (int64_t round = 0; round < countOf(exchange.rounds); ++round) {
    const Words words = packAll(thread, ArrayRef(ordered).slice(round * perRound, perRound),
                                countOf(exchange.write.moved));
    const Address start = acquireWorkspace(exchange.shared.bytes());
    SharedAddresses(thread, exchange.shared, exchange.write, start).write(words);
    thread.vendor.barrier(thread.builder);
    converted.append(thread.unpack(
        SharedAddresses(thread, exchange.shared, exchange.read, start).read(type), type));
  }
  return rearrange(converted, exchange.read.registers() + exchange.rounds, to.registers);
}

Words packAll(const Thread &thread, ArrayRef<Value> pieces, int64_t width) {
  Words words;
  for (; !pieces.empty(); pieces = pieces.drop_front(width))
    words.append(thread.pack(pieces.take_front(width)));
  return words;
}

} // namespace tw::simt
