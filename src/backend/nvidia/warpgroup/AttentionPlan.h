// Whether a tile function can run as attention on warpgroups, and with which settings.
//
// It can if it has one loop over the keys, with two dots of f16 or bf16 tiles. The first multiplies
// queries by keys, and the second multiplies what becomes of those scores by values. The copy
// engine has to be able to fetch all three. What lies between the dots, and after the loop, may be
// anything.
#pragma once

#include "backend/nvidia/warpgroup/Plan.h"

namespace tw::nvidia {

inline constexpr const char *kOverlapKnob = "overlap";
inline constexpr int64_t kMostOverlap = 2;

struct AttentionPlan {
  /// What runs beside a warpgroup's softmax.
  enum class Overlap : uint8_t {
    Nothing,
    OwnProducts, // of the tile of keys before
    AllProducts  // and those of the other warpgroup, with which it takes turns
  };

  /// A tile that the copy engine fetches into a ring of its own.
  struct Stream {
    mlir::Value tile;
    Tensor tensor;
    Ring::Place ring;
  };
  /// Their numbers. Masks, and whatever else is loaded for each score, follow.
  enum : int { kQueries, kKeys, kValues, kFirstMask };

  /// None if the kernel has to take the ordinary path.
  static Result<std::optional<AttentionPlan>> of(const TiledKernel &kernel, const NvidiaChip &chip);

  mlir::scf::ForOp loop;
  tile::DotOp scoresDot;
  tile::DotOp valuesDot;
  /// Multiplies the second dot's sums, which the loop carries, by the softmax's correction.
  mlir::arith::MulFOp correction;
  std::vector<Stream> streams;
  tile::StoreOp store;          // of the one result that is as wide as the values; may be null
  std::optional<Tensor> result; // if the copy engine stores it

  int64_t warps = 0;
  Overlap overlap = Overlap::Nothing;
  /// How many heads are walked together, if tiles of queries differ in length. With 0, enough for
  /// a few programs on each core.
  int64_t group = 0;

  // Shared memory holds the rings, the result's buffers, and the rings' barriers.
  int64_t resultBuffers = 0; // of each warp
  int64_t resultStart() const { return streams.back().ring.end(); }
  int64_t sharedBytes() const { return streams.back().ring.barrierEnd(); }
};

} // namespace tw::nvidia
