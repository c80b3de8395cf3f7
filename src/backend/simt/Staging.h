// Tiles that pass through shared memory, and the pipeline that fetches them ahead of a loop.
//
// Shared memory has `stages` slots, each for one iteration's tiles, and the iteration that is
// fetched is `stages - 1` ahead of the one that is computed:
//
//   fetch 0 and 1
//   for i:  wait for i;  barrier;  begin to fetch i + 2;  compute i
//
// A tile is copied asynchronously where the chip and its alignment allow, and otherwise through
// registers. Tiles past the end are zeros and cost no memory traffic.
#pragma once

#include "backend/simt/Access.h"
#include "backend/simt/SharedMemory.h"

namespace tw::simt {

/// Whether `op` is a load or a gather that can go straight to shared memory, at any time.
bool isStageable(mlir::Operation *op);

/// The words that each hold the elements with the digits `packed`, which `registers` may lack.
Words packFirst(const Thread &thread, const Pieces &elements, const Digits &registers,
                const Digits &packed);

/// A tile of two dimensions in shared memory.
class StagedTile {
public:
  /// Who takes the tile from there. Its layout calls the tile's dimensions `dims`.
  struct Reader {
    std::array<int64_t, 2> dims;
    Layout layout;
    bool feedsMatrixInstruction = false;
  };

  /// With `isFetched`, the load that defines `tile` is left to this class.
  StagedTile(const Thread &thread, const Values &values, mlir::Value tile, bool isFetched,
             const Reader &reader);

  int64_t bytes() const { return roundUp(shared.bytes(), kBankRowBytes); }
  bool isAsync() const { return copiesAsync; }
  mlir::Value value() const { return tile; }

  /// `slot` is added to `start`, and may be null. It is the part that a loop changes.
  void placeAt(Address address) { start = address; }
  /// For a tile that someone else writes there, in a layout of their own.
  void adopt(const SharedLayout &layout, Address address);
  void selectSlot(mlir::Value offset) { slot = offset; }
  bool isPlaced() const { return start.base != nullptr; }

  /// Gives the words that still have to be written. Unless `enabled` is null or true, it fetches
  /// zeros.
  Words beginFetch(mlir::Value toSlot, mlir::Value enabled) const;
  void finishFetch(const Words &words, mlir::Value toSlot) const;

  /// The reader's elements that have the digits `further` too: one by one, or in words that hold
  /// those with the first digits of its layout, `packed`.
  Pieces readElements(const Digits &further = {}) const;
  /// Here the further digits are those of `steps` that are set in `step`, an i32.
  Pieces readElements(const Digits &steps, mlir::Value step) const;
  Words readPacked(const Digits &packed, const Digits &further) const;

private:
  void orderAlong(int inner);
  void chooseReads();
  /// Whether the threads should transpose a fetched tile on its way to shared memory.
  bool isReadAcrossRows() const;
  Words read(const Digits &further) const;
  Pieces unpack(const Words &words) const;

  const Thread &thread;
  const Values &values;
  mlir::Value tile;
  std::optional<Access> access; // if the tile is fetched
  Reader reader;
  SharedLayout shared;
  SharedAccess fetches; // from global memory; the same as `writes` unless the tile is transposed
  SharedAccess writes;
  SharedAccess reads;
  bool copiesAsync = false;
  Address start;
  mlir::Value slot;
};

/// Tiles that are fetched together.
class TileGroup {
public:
  explicit TileGroup(const Thread &thread) : thread(&thread) {}

  void add(StagedTile &tile) { tiles.push_back(&tile); }
  bool empty() const { return tiles.empty(); }
  int64_t bytes() const;
  bool copiesAsync() const;
  void placeAt(Address start) const;
  void selectSlot(mlir::Value slot) const;

  using Held = llvm::SmallVector<Words, 2>;
  Held beginFetch(mlir::Value slot = {}, mlir::Value enabled = {}) const;
  void finishFetch(const Held &held, mlir::Value slot = {}) const;
  /// Makes all but the last `fetchesLeft` fetches visible to the block.
  void await(int64_t fetchesLeft) const;

private:
  const Thread *thread;
  llvm::SmallVector<StagedTile *, 2> tiles;
};

class Pipeline {
public:
  struct Loop {
    mlir::Value lower;
    mlir::Value upper;
    int64_t step;
    int64_t stages; // at least 2
    /// Emits the loop body's scalars for one value of the induction variable.
    std::function<void(mlir::Value)> enterIteration;
  };

  /// Begins to fetch the first iterations. `start` has room for all stages.
  Pipeline(const Thread &thread, TileGroup tiles, Loop loop, Address start);

  /// Begins to fetch, into `slot`, the iteration that lies furthest ahead of `position`.
  TileGroup::Held beginFetchAhead(mlir::Value position, mlir::Value slot) const;
  /// Makes the oldest iteration that is under way visible to the block.
  void await() const { tiles.await(loop.stages - 2); }
  mlir::Value slotBefore(mlir::Value slot) const;
  mlir::Value slotAfter(mlir::Value slot) const;
  /// All that a loop does at the start of an iteration, if each tile is copied asynchronously.
  void advanceTo(mlir::Value position) const;
  /// After the loop.
  void drain() const;

private:
  TileGroup::Held beginFetch(mlir::Value position, int64_t ahead, mlir::Value slot) const;
  mlir::Value cycle(mlir::Value slot, int64_t end, int64_t step, int64_t restart) const;
  int64_t lastSlot() const { return (loop.stages - 1) * tiles.bytes(); }

  const Thread &thread;
  TileGroup tiles;
  Loop loop;
};

} // namespace tw::simt
