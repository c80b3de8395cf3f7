// A target is BACKEND[:CHIP][+OPTION]. Chips are constant records: the compiler reads their fields
// and never tests their names.
#pragma once

#include "support/Error.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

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
  int64_t sharedBytesPerGroup;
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
  bool hasAsyncCopy; // cp.async
  bool hasWideMma;   // mma.sync with m16n8k16 for f16 and bf16, and m16n8k8 for TF32

  /// Whether its code runs on a GPU of this compute capability, from PTX if need be.
  bool runsOn(int deviceSm) const;
  /// Whether its cubin does.
  bool cubinRunsOn(int deviceSm) const;
};

enum class BackendKind : uint8_t { Cpu, Cuda };

struct Target {
  BackendKind backend = BackendKind::Cpu;
  /// The record of the backend's kind. Null until a target without a chip has been resolved.
  const CpuChip *cpu = nullptr;
  const NvidiaChip *nvidia = nullptr;
  int ptxVersion = 0; // from +ptxNN; 0 leaves the choice to the back end

  static Result<Target> parse(std::string_view text);
  std::string str() const;
  bool hasChip() const { return cpu != nullptr || nvidia != nullptr; }
};

std::span<const CpuChip> cpuChips();
std::span<const NvidiaChip> nvidiaChips();

std::string_view nameOf(BackendKind backend);

/// The record that gets the most from a GPU of this compute capability; null if it is too old.
const NvidiaChip *bestNvidiaChip(int deviceSm);

/// The record that fits the processor we are running on best, among those that it can run.
Result<const CpuChip *> hostCpuChip();
/// How well code for `chip` suits that processor: higher is better, and 0 cannot run.
int hostSuitability(const CpuChip &chip);

} // namespace tw
