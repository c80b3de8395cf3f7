#include "backend/nvidia/warpgroup/ResultStore.h"

#include "backend/nvidia/warpgroup/AsyncInstructions.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::nvidia {

std::optional<Tensor> ResultStore::tensorOf(tile::StoreOp store, int64_t warpColumns) {
  std::optional<Tensor> tensor = Tensor::of(Access(store));
  if (!tensor || tensor->fastDim != 1 || !tensor->hasWholeChunks ||
      (tensor->elementBytes != 2 && tensor->elementBytes != 4))
    return std::nullopt;
  tensor->boxLines = kRowsPerWarp;
  tensor->widestLine = std::min(tensor->widestLine, warpColumns * tensor->elementBytes);
  return tensor;
}

void ResultStore::emit(tile::StoreOp store, const Layout &layout) const {
  const Thread &thread = host.thread;
  CodeBuilder &builder = thread.builder;
  const AsyncInstructions async(builder);
  const Pieces pieces = host.piecesIn(store.getValue(), layout);
  Pieces corner = tensor.corner(thread, [&](Value old) { return host.piecesOf(old).front(); });
  const auto add = [&](Value a, Value b) { return builder.createOrFold<arith::AddIOp>(a, b); };
  const auto offsetOf = [&](Digit digit) {
    return tensor.swizzled(tensor.offsetOf(digit.dim, digit.step));
  };

  // stmatrix takes 16 x 16 elements, with the address of half a row from each lane.
  const bool takesMatrices = tensor.elementBytes == 2;
  const auto firstWarpDigit = layout.threads.begin() + thread.block.laneBits();
  const Digits moved =
      takesMatrices ? Digits{{kColumn, 1}, {kRow, 8}, {kColumn, 8}} : Digits{{kColumn, 1}};
  const Digits lanes = takesMatrices ? digitsBetween(kRow, 1, kRowsPerWarp) + Digits{{kColumn, 8}}
                                     : Digits(layout.threads.begin(), firstWarpDigit);
  const Digits instructions =
      without(Digits{{kRow, 8}} + digitsBetween(kColumn, 8, tensor.panelWidth()), moved);
  const Digits boxes = without(layout.registers, moved + instructions);
  const Pieces ordered = rearrange(pieces, layout.registers, moved + instructions + boxes);

  const Value ownOffset = thread.xorOfBits(llvm::map_to_vector(lanes, offsetOf));
  const Value own =
      add(shared, arith::MulIOp::create(builder, warp, thread.i32(buffers * tensor.boxBytes())));
  const Thread wholeWarp{builder, thread.vendor, thread.block, warp};
  const Layout warps{{}, {firstWarpDigit, layout.threads.end()}};
  corner[0] = add(corner[0], wholeWarp.coordinate(warps, kColumn));
  corner[1] = add(corner[1], wholeWarp.coordinate(warps, kRow));

  ArrayRef<Value> rest = ordered;
  for (int64_t box = 0; box < countOf(boxes); ++box) {
    const int64_t buffer = start + box % buffers * tensor.boxBytes();
    async.awaitSourcesOfStores(buffers - 1);
    async.synchronizeWarp();
    for (int64_t instruction = 0; instruction < countOf(instructions); ++instruction) {
      int64_t offset = 0;
      for (const Digit digit : digitsOf(instruction, instructions))
        offset ^= offsetOf(digit);
      const Address to{add(own, builder.createOrFold<arith::XOrIOp>(ownOffset, thread.i32(offset))),
                       buffer};
      const Words words = thread.pack(rest.take_front(countOf(moved)));
      rest = rest.drop_front(countOf(moved));
      if (takesMatrices)
        async.storeMatrices(to, words);
      else
        thread.vendor.store(builder, to, words, {});
    }
    async.emit("fence.proxy.async.shared::cta;");
    async.synchronizeWarp();
    Pieces place = corner;
    place[0] = add(place[0], thread.i32(coordinateOf(box, boxes, kColumn)));
    place[1] = add(place[1], thread.i32(coordinateOf(box, boxes, kRow)));
    async.storeBox(map, place, {own, buffer}, async.elect());
  }
}

} // namespace tw::nvidia
