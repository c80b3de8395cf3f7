// Whether a tile function can run as a warpgroup kernel (see Kernel.h), and with which settings.
//
// It can if it is one dot of f16 or bf16 tiles that the copy engine can fetch, with or without a
// loop along the depth, and then an epilogue that ends in one store.
#pragma once

#include "backend/Backend.h"
#include "backend/nvidia/warpgroup/Tensor.h"

namespace tw::nvidia {

inline constexpr const char *kWgmmaKnob = "wgmma";
inline constexpr const char *kTeamsKnob = "teams";
inline constexpr const char *kClusterKnob = "cluster";
inline constexpr const char *kGroupKnob = "group";

inline constexpr int64_t kLanes = 32;
inline constexpr int64_t kWarpsPerWarpgroup = 4;
inline constexpr int64_t kMostConsumerWarps = 8;
/// One wgmma multiplies 64 x 16 by 16 x N, and each of its warps holds 16 rows of the sums.
inline constexpr int64_t kInstructionRows = 64;
inline constexpr int64_t kInstructionDepth = 16;
inline constexpr int64_t kRowsPerWarp = 16;
inline constexpr int64_t kMostSumsPerThread = 128;
inline constexpr int64_t kMbarrierBytes = 8;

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

  int64_t warps = 0; // of a team
  int64_t teams = 1;
  int64_t cluster = 1;
  int64_t group = 1;
  int64_t stages = 0;
  /// How many boxes of the result each warp can have on their way.
  int64_t resultBuffers = 0;

  int64_t consumerWarps() const { return warps * teams; }
  int64_t rowsPerWarpgroup() const { return rows * kWarpsPerWarpgroup / warps; }

  // Shared memory holds the stages, the result's buffers, and two barriers for each stage.
  int64_t stageBytes() const { return lhs.tileBytes() + rhs.tileBytes(); }
  int64_t resultStart() const { return stages * stageBytes(); }
  int64_t resultBytesPerWarp() const { return result ? resultBuffers * result->boxBytes() : 0; }
  int64_t barrierStart() const { return resultStart() + consumerWarps() * resultBytesPerWarp(); }
  int64_t sharedBytes() const { return barrierStart() + 2 * stages * kMbarrierBytes; }
};

} // namespace tw::nvidia
