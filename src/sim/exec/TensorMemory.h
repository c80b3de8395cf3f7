// A block's tensor memory: 128 lanes of 512 words. An address has the lane in its upper half, and
// the column in its lower one.
//
// Every access to it is asynchronous. It is carried out at once, but in the name of an Actor, which
// owns the words until tcgen05.wait or the mbarrier of a tcgen05.commit shows that it has finished.
// Products run in the order of their issue, so they race with each other only if nothing orders
// the threads that issue them.
//
// Accesses cover whole groups of 16 lanes. So to an AccessHistory, a "byte" is one column of one
// such group.
#pragma once

#include "sim/exec/Block.h"

namespace tw::sim {

inline constexpr uint32_t kTensorLanes = 128;
inline constexpr uint32_t kTensorColumns = 512;
inline constexpr uint32_t kLanesPerBand = 16;

/// Some columns of 16 lanes.
struct Band {
  static Band at(uint32_t address, uint32_t columns) {
    return {address >> 16, address & 0xFFFF, columns};
  }

  uint32_t lane;
  uint32_t column;
  uint32_t columns;
};

class TensorMemory {
public:
  enum class Use : uint8_t { Load, Store, Factor, NewSums, MoreSums };

  static TensorMemory &of(Block &block);
  explicit TensorMemory(Block &block);

  /// The address; none if the block has stopped.
  std::optional<uint32_t> allocate(Warp &warp, uint32_t columns);
  void release(Warp &warp, uint32_t address, uint32_t columns);
  void relinquishPermit() { mayAllocate = false; }
  /// For a block that has ended.
  void checkAllIsReleased();

  /// Who carries out such uses for a warp of this block; for products, for one of its lanes.
  Actor &actorFor(const Warp &warp, int lane, Use use);
  /// Checks and records the use. Gives the band's first word, from which each further lane is
  /// kTensorColumns away, or null if the block has stopped. The warp may be of another block.
  uint32_t *reach(Warp &warp, int lane, Use use, Band band);

private:
  struct Allocated {
    uint32_t columns;
    Warp *warp;
    const Step *step;
  };
  /// 16 columns of a band.
  struct Patch {
    Cell accesses{};
    Cell issues{}; // of products, as accesses of the issuing threads
    ByteMask written = 0;
  };

  /// Calls `visit(patch, mask, its first column)`.
  template <typename Visit>
  void forEachPatch(Band band, Visit visit);
  bool isAllocated(Band band) const;
  void checkRaces(Warp &warp, int lane, Use use, Band band);
  void fillUnwritten(Warp &warp, int lane, Band band);

  Block &block;
  std::vector<uint32_t> words;
  std::vector<Patch> patches;
  AccessHistory history;
  std::map<uint32_t, Allocated> allocations; // by first column
  bool mayAllocate = true;
  std::map<std::tuple<int, int, Use>, Actor> actors;
};

} // namespace tw::sim
