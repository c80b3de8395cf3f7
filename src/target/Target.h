// A target is BACKEND[:CHIP][+OPTION]. Chips are constant records: the compiler reads their fields
// and never tests their names.
#pragma once

#include "support/Error.h"

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tw {

struct CpuChip {
  std::string_view name;
  std::string_view triple;
  /// LLVM's names for the processor to tune for, and for the features that code may use.
  std::string_view tuning;
  std::string_view features; // "+avx2,+fma"
  int vectorBytes;
  int vectorRegisters;
  int64_t level1Bytes; // of data, for each core
  int64_t level2Bytes; // for each core
};

/// What the code that all GPU vendors share needs to know.
struct GpuLimits {
  int lanesPerSubgroup;
  int maxThreadsPerGroup;
  std::array<int, 3> maxGroupShape; // threads along x, y and z
  int maxGroupsPerCluster;          // 1 without clusters; NVIDIA's launches must opt in above 8
  int64_t sharedBytesPerGroup;
  int64_t staticSharedBytes; // how much of that the code may declare; a launch asks for the rest
  int64_t sharedBytesPerCore;
  int typicalCores; // of the best-known product with this chip; a hint for grid sizes
};

struct NvidiaChip {
  std::string_view name; // "sm_90a"
  int sm;                // 90
  /// Where its code runs: on any later chip (as PTX), on later chips of its family, or on it alone.
  enum class Reach : uint8_t { Later, Family, Exact } reach;
  int lowestPtx; // 80 for PTX ISA 8.0
  GpuLimits limits;
  bool hasAsyncCopy;  // cp.async
  bool hasWideMma;    // mma.sync with m16n8k16 for f16 and bf16, and m16n8k8 for TF32
  bool hasFp8Mma;     // mma.sync with e4m3 and e5m2, from PTX 8.4
  bool hasTma;        // cp.async.bulk.tensor, and mbarriers that count bytes
  bool hasClusters;   // and distributed shared memory
  bool hasMulticast;  // of TMA loads to the blocks of a cluster, at full speed
  bool hasWgmma;      // wgmma.mma_async
  bool hasTcgen05;    // and tensor memory
  bool hasSetMaxNreg; // setmaxnreg

  /// The `sm` of the first chip of its family: 100 for sm_103.
  int family() const;
  /// Whether its code runs on a GPU of this compute capability, from PTX if need be.
  bool runsOn(int deviceSm) const;
  /// Whether its cubin does.
  bool cubinRunsOn(int deviceSm) const;
};

/// Its code runs on it alone.
struct AmdChip {
  std::string_view name; // "gfx942"
  /// Chips of one architecture have the same matrix instructions.
  enum class Architecture : uint8_t { Cdna2, Cdna3, Cdna4, Rdna3, Rdna4, Gfx1250 } architecture;
  GpuLimits limits;
};

/// Its code is SPIR-V, which the driver compiles for the GPU at hand.
struct IntelChip {
  std::string_view name; // "pvc"
  GpuLimits limits;
  bool hasDpas; // and 2D block loads. Code for the chip without them runs on any device
};

enum class BackendKind : uint8_t { Cpu, Cuda, CuTile, Rocm, Xe };

struct Target {
  BackendKind backend = BackendKind::Cpu;
  /// The record of the backend's kind. Null until a target without a chip has been resolved.
  const CpuChip *cpu = nullptr;
  const NvidiaChip *nvidia = nullptr; // for cuda and cutile
  const AmdChip *amd = nullptr;
  const IntelChip *intel = nullptr;
  int ptxVersion = 0; // from +ptxNN; 0 leaves the choice to the back end

  static Result<Target> parse(std::string_view text);
  std::string str() const;
  /// Empty without a chip.
  std::string_view chipName() const;
  bool hasChip() const { return !chipName().empty(); }
  /// Null for a CPU, and without a chip.
  const GpuLimits *gpuLimits() const;

  bool operator==(const Target &) const = default;
};

std::span<const CpuChip> cpuChips();
std::span<const NvidiaChip> nvidiaChips();
std::span<const AmdChip> amdChips();
std::span<const IntelChip> intelChips();
/// A target for each chip of a back end, from the oldest to the newest.
std::vector<Target> targetsOf(BackendKind backend);

std::string_view nameOf(BackendKind backend);

/// The record that gets the most from a GPU of this compute capability; null if it is too old.
const NvidiaChip *bestNvidiaChip(int deviceSm);

/// The record that fits the processor we are running on best, among those that it can run.
Result<const CpuChip *> hostCpuChip();
/// How well code for `chip` suits that processor: higher is better, and 0 cannot run.
int hostSuitability(const CpuChip &chip);

} // namespace tw
