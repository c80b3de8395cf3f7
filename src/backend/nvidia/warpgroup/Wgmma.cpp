#include "backend/nvidia/warpgroup/Wgmma.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {
namespace {

/// Of a descriptor's addresses and strides.
constexpr int64_t kUnitBytes = 16;
/// Above it lies the block's rank.
constexpr int64_t kAddressMask = 0x3FFFF;

} // namespace

Layout layoutOfSums(int64_t rows, int64_t columns, int64_t ownRows) {
  return {Digits{{kColumn, 1}, {kRow, 8}} + digitsBetween(kColumn, 8, columns) +
              digitsBetween(kRow, kInstructionRows, ownRows),
          digitsBetween(kColumn, 2, 8) + digitsBetween(kRow, 1, 8) +
              digitsBetween(kRow, kRowsPerWarp, kInstructionRows) +
              digitsBetween(kRow, ownRows, rows)};
}

DescribedTile::DescribedTile(const Thread &thread, const Tensor &tensor, int depthDim,
                             Address start)
    : thread(thread), tensor(tensor), depthDim(depthDim),
      base(arith::ShRUIOp::create(
          thread.builder,
          arith::AndIOp::create(thread.builder, start.base, thread.i32(kAddressMask)),
          thread.i32(std::countr_zero<uint64_t>(kUnitBytes)))),
      offset(start.offset) {}

void DescribedTile::advance(Value count, int64_t side) {
  const Value stride = thread.i32(tensor.offsetOf(1 - depthDim, side) / kUnitBytes);
  base = arith::AddIOp::create(thread.builder, base,
                               arith::MulIOp::create(thread.builder, count, stride));
}

Value DescribedTile::lowWordAt(int64_t side, int64_t depth) const {
  const int64_t bytes =
      offset + tensor.offsetOf(1 - depthDim, side) + tensor.offsetOf(depthDim, depth);
  return arith::AddIOp::create(
      thread.builder, base,
      thread.i32(bytes / kUnitBytes + (tensor.panelBytes() / kUnitBytes << 16)));
}

SharedFactor DescribedTile::at(int64_t side, int64_t depth) const {
  const uint64_t swizzle = std::countr_zero<uint64_t>(256 / tensor.lineBytes());
  const uint64_t eightLines = 8 * tensor.lineBytes() / kUnitBytes;
  const Value descriptor = arith::OrIOp::create(
      thread.builder, thread.resize(lowWordAt(side, depth), thread.builder.getI64Type()),
      thread.i64(static_cast<int64_t>(swizzle << 62 | eightLines << 32)));
  return {descriptor, tensor.elementType(), tensor.fastDim != depthDim};
}

} // namespace tw::nvidia
