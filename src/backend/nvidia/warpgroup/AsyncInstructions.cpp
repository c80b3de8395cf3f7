#include "backend/nvidia/warpgroup/AsyncInstructions.h"

#include "backend/nvidia/Ptx.h"

using namespace mlir;

namespace tw::nvidia {
namespace {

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

void AsyncInstructions::synchronize(Value barrier, int64_t threads) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("bar.sync {}, {};", ptx.input(barrier), threads));
}

void AsyncInstructions::arriveWithoutWaiting(Value barrier, int64_t threads) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("bar.arrive {}, {};", ptx.input(barrier), threads));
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
                                int64_t blocks) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global"
                       ".mbarrier::complete_tx::bytes{} {}, {}, {}{};",
                       corner.size(), blocks > 1 ? ".multicast::cluster" : "", ptx.address(to),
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

Pieces AsyncInstructions::multiply(Type type, SharedFactor lhs, SharedFactor rhs,
                                   ArrayRef<Value> sums) const {
  Ptx ptx(builder);
  const std::string results = ptx.updated(sums);
  return ptx.emit(fmt::format(
      "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, {4}, 1, 1, 1, {5:d}, {6:d};",
      2 * sums.size(), type.isF16() ? "f16" : "bf16", results, ptx.input(lhs.descriptor),
      ptx.input(rhs.descriptor), lhs.isTransposed, rhs.isTransposed));
}

Pieces AsyncInstructions::awaitProducts(ArrayRef<Value> sums) const {
  Ptx ptx(builder);
  ptx.updated(sums);
  return ptx.emit("wgmma.wait_group.sync.aligned 0;");
}

} // namespace tw::nvidia
