// Whether a tile function can run as a warpgroup kernel (see Kernel.h), and with which settings.
//
// It can if it is one dot of tiles of 8- or 16-bit floats that the copy engine can fetch, with or
// without a loop along the depth, and then an epilogue that ends in one store.
#pragma once

#include "backend/Backend.h"
#include "backend/nvidia/warpgroup/ResultStore.h"
#include "backend/nvidia/warpgroup/Ring.h"
#include "backend/nvidia/warpgroup/Wgmma.h"

namespace tw::nvidia {

inline constexpr const char *kTmaKnob = "tma";
inline constexpr const char *kWgmmaKnob = "wgmma";
inline constexpr const char *kTcgen05Knob = "tcgen05";
inline constexpr const char *kTeamsKnob = "teams";
inline constexpr const char *kClusterKnob = "cluster";
inline constexpr const char *kGroupKnob = "group";
inline constexpr const char *kPromoteKnob = "promote";

inline constexpr int64_t kNarrowestSide = 16; // of a tile
inline constexpr int64_t kMostStages = 16;
inline constexpr int64_t kLargestGroup = 1024;
/// Of shared memory, for the barriers of two stages of sums and for their address.
inline constexpr int64_t kBytesForTensorMemory = 5 * kMbarrierBytes;

/// What the consumers multiply with.
enum class Multiplier : uint8_t { Wgmma, MmaSync, TensorMemory };

/// The chip's best, unless a knob says otherwise. None stands for the ordinary path.
std::optional<Multiplier> multiplierFor(const NvidiaChip &chip, const Schedule &schedule = {});
int64_t mostSumsPerThread(Multiplier multiplier, int64_t consumerWarps);

Result<int64_t> knobWithin(const Schedule &schedule, const char *name, int64_t otherwise,
                           int64_t least, int64_t most);

template <typename Op>
llvm::SmallVector<Op> allOps(mlir::func::FuncOp function) {
  llvm::SmallVector<Op> found;
  function.walk([&](Op op) { found.push_back(op); });
  return found;
}

struct WarpgroupPlan {
  /// None if the kernel has to take the ordinary path.
  static Result<std::optional<WarpgroupPlan>> of(const TiledKernel &kernel, const NvidiaChip &chip);

  tile::DotOp dot;
  mlir::scf::ForOp loop; // null if the depth is one tile
  tile::StoreOp store;
  Tensor lhs;
  Tensor rhs;
  std::optional<Tensor> result; // if the copy engine can store it
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;

  Multiplier multiplier = Multiplier::Wgmma;
  /// Whether wgmma sums each stage apart, and threads add those sums.
  bool promotes = false;
  int64_t warps = 0; // of a team
  int64_t teams = 1;
  int64_t cluster = 1;
  int64_t group = 1;
  int64_t stages = 0;
  /// How many boxes of the result each warp can have on their way.
  int64_t resultBuffers = 0;

  int64_t consumerWarps() const { return warps * teams; }
  int64_t rowsPerWarpgroup() const { return rows * kWarpsPerWarpgroup / warps; }
  /// With mma.sync, the rows and columns of each warp.
  std::array<int64_t, 2> warpTile() const;

  // Shared memory holds the stages, the result's buffers, and two barriers for each stage.
  int64_t stageBytes() const { return lhs.tileBytes() + rhs.tileBytes(); }
  int64_t resultStart() const { return stages * stageBytes(); }
  int64_t resultBytesPerWarp() const { return result ? resultBuffers * result->boxBytes() : 0; }
  int64_t barrierStart() const { return resultStart() + consumerWarps() * resultBytesPerWarp(); }
  int64_t lastBytes() const {
    return multiplier == Multiplier::TensorMemory ? kBytesForTensorMemory : 0;
  }
  int64_t sharedBytes() const { return barrierStart() + 2 * stages * kMbarrierBytes + lastBytes(); }
};

} // namespace tw::nvidia
