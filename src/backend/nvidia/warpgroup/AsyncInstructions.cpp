#include "backend/nvidia/warpgroup/AsyncInstructions.h"

#include "backend/nvidia/Instructions.h"
#include "backend/nvidia/Ptx.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw::nvidia {
namespace {

/// Barrier 0 is the whole block's.
constexpr int64_t kFirstTurnBarrier = 1;

std::string wgmma(int64_t columns, Type lhs, Type rhs) {
  return fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.f32.{}.{}", columns,
                     256 / lhs.getIntOrFloatBitWidth(), nameOfFactor(lhs), nameOfFactor(rhs));
}

std::string tensorAddress(Ptx &ptx, Value map, ArrayRef<Value> corner) {
  const std::string address = ptx.input(map);
  return fmt::format("[{}, {}]", address, ptx.inputs(corner));
}

} // namespace

void AsyncInstructions::emit(const std::string &text) const { Ptx(builder).emit(text); }

Value AsyncInstructions::elect() const {
  Ptx ptx(builder);
  ptx.outputs(builder.getI1Type(), 1);
  return ptx.emit("elect.sync _|$0, -1;").front();
}

Value AsyncInstructions::uniform(Value word) const {
  Ptx ptx(builder);
  ptx.outputs(word.getType(), 1);
  return ptx.emit(fmt::format("shfl.sync.idx.b32 $0, {}, 0, 31, -1;", ptx.input(word))).front();
}

void AsyncInstructions::awaitTurn(Value warpgroup) const {
  const Value barrier = arith::AddIOp::create(
      builder, warpgroup, arith::ConstantIntOp::create(builder, kFirstTurnBarrier, 32));
  Ptx ptx(builder);
  ptx.emit(fmt::format("bar.sync {}, {};", ptx.input(barrier), kMostConsumerWarps * kLanes));
}

void AsyncInstructions::passTurn(Value warpgroup) const {
  const Value barrier = arith::SubIOp::create(
      builder, arith::ConstantIntOp::create(builder, kFirstTurnBarrier + 1, 32), warpgroup);
  Ptx ptx(builder);
  ptx.emit(fmt::format("bar.arrive {}, {};", ptx.input(barrier), kMostConsumerWarps * kLanes));
}

void AsyncInstructions::initialize(Address barrier, int64_t arrivals) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("mbarrier.init.shared::cta.b64 {}, {};", ptx.address(barrier), arrivals));
}

void AsyncInstructions::wait(Address barrier, Value parity) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("{{ .reg .pred over; again:\n"
                       "\tmbarrier.try_wait.parity.shared::cta.b64 over, {}, {};\n"
                       "\t@!over bra again; }}",
                       ptx.address(barrier), ptx.input(parity)));
}

void AsyncInstructions::arriveAndExpect(Address barrier, int64_t bytes) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("mbarrier.arrive.expect_tx.shared::cta.b64 _, {}, {};", ptx.address(barrier),
                       bytes));
}

void AsyncInstructions::arrive(Address barrier, Value rank, Value predicate) const {
  Ptx ptx(builder);
  const std::string guard = ptx.guard(predicate);
  if (!rank) {
    ptx.emit(fmt::format("{}mbarrier.arrive.shared::cta.b64 _, {};", guard, ptx.address(barrier)));
    return;
  }
  ptx.emit(fmt::format("{{ .reg .b32 remote; {0}mapa.shared::cluster.u32 remote, {1}, {2};\n"
                       "\t{0}mbarrier.arrive.shared::cluster.b64 _, [remote+{3}]; }}",
                       guard, ptx.input(barrier.base), ptx.input(rank), barrier.offset));
}

void AsyncInstructions::prefetch(Value map) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("prefetch.tensormap [{}];", ptx.input(map)));
}

void AsyncInstructions::loadBox(Address to, Value map, ArrayRef<Value> corner, Address barrier,
                                int64_t blocks, const NvidiaChip &chip) const {
  // Without multicast, ptxas makes a call of a copy that may go to another block.
  constexpr int kPtxWithLocalCopies = 86;
  const bool isLocal = !chip.hasMulticast && chip.lowestPtx >= kPtxWithLocalCopies;
  Ptx ptx(builder);
  ptx.emit(fmt::format("cp.async.bulk.tensor.{}d.shared::{}.global"
                       ".mbarrier::complete_tx::bytes{} {}, {}, {}{};",
                       corner.size(), isLocal ? "cta" : "cluster",
                       blocks > 1 ? ".multicast::cluster" : "", ptx.address(to),
                       tensorAddress(ptx, map, corner), ptx.address(barrier),
                       blocks > 1 ? fmt::format(", {}", (1 << blocks) - 1) : ""));
}

void AsyncInstructions::storeBox(Value map, ArrayRef<Value> corner, Address from,
                                 Value predicate) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("{}cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, {};",
                       ptx.guard(predicate), corner.size(), tensorAddress(ptx, map, corner),
                       ptx.address(from)));
  emit("cp.async.bulk.commit_group;");
}

void AsyncInstructions::awaitSourcesOfStores(int64_t storesLeft) const {
  emit(fmt::format("cp.async.bulk.wait_group.read {};", storesLeft));
}

void AsyncInstructions::storeMatrices(Address to, ArrayRef<Value> words) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("stmatrix.sync.aligned.m8n8.x{}.shared.b16 {}, {};", words.size(),
                       ptx.address(to), ptx.inputs(words)));
}

Pieces AsyncInstructions::multiply(SharedFactor lhs, SharedFactor rhs, int64_t columns,
                                   ArrayRef<Value> sums) const {
  Ptx ptx(builder);
  const std::string results =
      sums.empty() ? ptx.outputs(builder.getF32Type(), columns / 2) : ptx.updated(sums);
  const std::array operands{results, ptx.input(lhs.descriptor), ptx.input(rhs.descriptor)};
  const std::string transpositions =
      lhs.elementType.isFloat(16) ? fmt::format(", {:d}, {:d}", lhs.isTransposed, rhs.isTransposed)
                                  : "";
  return ptx.emit(fmt::format("{} {}, {:d}, 1, 1{};",
                              wgmma(columns, lhs.elementType, rhs.elementType),
                              fmt::join(operands, ", "), !sums.empty(), transpositions));
}

Pieces AsyncInstructions::multiply(ArrayRef<Value> lhs, SharedFactor rhs,
                                   ArrayRef<Value> sums) const {
  Ptx ptx(builder);
  const std::array operands{ptx.updated(sums), ptx.inputs(lhs), ptx.input(rhs.descriptor)};
  return ptx.emit(fmt::format("{} {}, 1, 1, 1, {:d};",
                              wgmma(2 * std::ssize(sums), rhs.elementType, rhs.elementType),
                              fmt::join(operands, ", "), rhs.isTransposed));
}

Pieces AsyncInstructions::awaitProducts(ArrayRef<Value> sums, int64_t groupsLeft,
                                        ArrayRef<Value> factors) const {
  Ptx ptx(builder);
  if (!sums.empty())
    ptx.updated(sums);
  ptx.inputs(factors);
  return ptx.emit(fmt::format("wgmma.wait_group.sync.aligned {};", groupsLeft));
}

} // namespace tw::nvidia
