// ldmatrix, stmatrix and movmatrix, which move 8 x 8 tiles of 16-bit elements. In registers, lane l
// has row l / 4 of a tile, from column 2 (l % 4). In memory, lane 8 t + r names row r of tile t.
#include "sim/exec/WarpAccess.h"
#include "sim/isa/Collectives.h"
#include "sim/isa/Opcodes.h"

namespace tw::sim {
namespace {

constexpr int kTileSide = 8;

using TileRow = std::array<uint16_t, kTileSide>;
using Tile = std::array<TileRow, kTileSide>;

// A tile's bytes in row order are exactly a register's bytes in lane order.
Tile readTile(Registers registers, Slot slot) {
  return std::bit_cast<Tile>(registers.row<uint32_t>(slot));
}

void writeTile(Registers registers, Slot slot, const Tile &tile) {
  registers.row<uint32_t>(slot) = std::bit_cast<Row<uint32_t>>(tile);
}

Tile transposed(const Tile &tile) {
  Tile result;
  for (int row = 0; row < kTileSide; ++row)
    for (int column = 0; column < kTileSide; ++column)
      result[column][row] = tile[row][column];
  return result;
}

template <bool IsStore>
void decodeTransfer(Decoder &d) {
  d.require("m8n8");
  d.type({Type::B16});
  const int count = 1 << d.requireOneOf({"x1", "x2", "x4"});
  const bool transposes = d.take("trans");
  const AddressOperand address = d.address(IsStore ? 0 : 1, d.space());
  const std::vector<Slot> slots =
      IsStore ? d.sources(1, Type::B32, count) : d.results(0, Type::B32, count);
  emitForWholeWarp(d, [=](Warp &warp) {
    const auto orient = [=](const Tile &tile) { return transposes ? transposed(tile) : tile; };
    std::array<Tile, 4> tiles;
    for (int tile = 0; IsStore && tile < count; ++tile)
      tiles[tile] = orient(readTile(warp.registers, slots[tile]));
    WarpAccess access(warp, address.space, IsStore ? AccessKind::Write : AccessKind::Read,
                      sizeof(TileRow));
    for (int lane = 0; lane < count * kTileSide; ++lane) {
      TileRow &row = tiles[lane / kTileSide][lane % kTileSide];
      const Address at = address.at(warp.registers, lane);
      if (!(IsStore ? access.store(lane, at, &row) : access.load(lane, at, &row)))
        return;
      if (access.place.space != Space::Shared)
        return warp.block.fault(warp, lane, "matrix access outside shared memory");
    }
    for (int tile = 0; !IsStore && tile < count; ++tile)
      writeTile(warp.registers, slots[tile], orient(tiles[tile]));
  });
}

void decodeMovmatrix(Decoder &d) {
  d.require("m8n8");
  d.require("trans");
  d.type({Type::B16});
  emitForWholeWarp(d, [to = d.result(0, Type::B32), from = d.source(1, Type::B32)](Warp &warp) {
    writeTile(warp.registers, to, transposed(readTile(warp.registers, from)));
  });
}

} // namespace

Opcodes matrixMoveOpcodes() {
  return {{"ldmatrix", decodeTransfer<false>},
          {"stmatrix", decodeTransfer<true>},
          {"movmatrix", decodeMovmatrix}};
}

} // namespace tw::sim
