#include "backend/nvidia/tensormemory/Tcgen05.h"

#include "backend/nvidia/Ptx.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw::nvidia {
namespace {

/// A matrix descriptor is that of wgmma, with this bit.
constexpr int64_t kDescriptorVersion = int64_t{1} << 46;

/// Each kind of instruction numbers its types from 0.
uint32_t codeOf(Type type) { return isa<BFloat16Type, Float8E5M2Type>(type) ? 1 : 0; }

uint32_t instructionDescriptor(SharedFactor lhs, SharedFactor rhs, int64_t rows, int64_t columns) {
  constexpr uint32_t kSumsInF32 = 1 << 4;
  return kSumsInF32 | codeOf(lhs.elementType) << 7 | codeOf(rhs.elementType) << 10 |
         uint32_t{lhs.isTransposed} << 15 | uint32_t{rhs.isTransposed} << 16 | columns / 8 << 17 |
         rows / 16 << 24;
}

} // namespace

void Tcgen05::allocate(Address slot, int64_t columns) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 {}, {};",
                       ptx.address(slot), columns));
  Ptx(builder).emit("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
}

Value Tcgen05::addressIn(Address slot) const {
  Ptx ptx(builder);
  ptx.outputs(builder.getI32Type(), 1);
  return ptx.emit(fmt::format("ld.shared.b32 $0, {};", ptx.address(slot))).front();
}

void Tcgen05::deallocate(Value address, int64_t columns) const {
  Ptx ptx(builder);
  ptx.emit(fmt::format("tcgen05.dealloc.cta_group::1.sync.aligned.b32 {}, {};", ptx.input(address),
                       columns));
}

void Tcgen05::multiply(Address sums, SharedFactor lhs, SharedFactor rhs,
                       std::array<int64_t, 2> shape, Value adds) const {
  const Value version = arith::ConstantIntOp::create(builder, kDescriptorVersion, 64);
  Ptx ptx(builder);
  const std::array operands{
      ptx.address(sums), ptx.input(arith::OrIOp::create(builder, lhs.descriptor, version)),
      ptx.input(arith::OrIOp::create(builder, rhs.descriptor, version)),
      fmt::format("{:#x}", instructionDescriptor(lhs, rhs, shape[0], shape[1])), ptx.input(adds)};
  ptx.emit(fmt::format("tcgen05.mma.cta_group::1.kind::{} {};",
                       lhs.elementType.isFloat(16) ? "f16" : "f8f6f4", fmt::join(operands, ", ")));
}

void Tcgen05::arriveWhenDone(Address barrier, int64_t blocks) const {
  Ptx ptx(builder);
  std::string operands = ptx.address(barrier);
  if (blocks > 1)
    operands += ", " + ptx.input(arith::ConstantIntOp::create(builder, (1 << blocks) - 1, 16));
  ptx.emit(
      fmt::format("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster{}.b64 {};",
                  blocks > 1 ? ".multicast::cluster" : "", operands));
}

Pieces Tcgen05::load(Address from, int64_t columns) const {
  Ptx ptx(builder);
  const std::string sums = ptx.outputs(builder.getF32Type(), columns / 2);
  return ptx.emit(fmt::format("tcgen05.ld.sync.aligned.16x256b.x{}.b32 {}, {};", columns / 8, sums,
                              ptx.address(from)));
}

Pieces Tcgen05::awaitLoads(ArrayRef<Value> sums) const {
  Ptx ptx(builder);
  ptx.updated(sums);
  return ptx.emit("tcgen05.wait::ld.sync.aligned;");
}

void Tcgen05::fenceBeforeSignal() const { Ptx(builder).emit("tcgen05.fence::before_thread_sync;"); }

void Tcgen05::fenceAfterWait() const { Ptx(builder).emit("tcgen05.fence::after_thread_sync;"); }

} // namespace tw::nvidia
