#include "target/Requirement.h"
#include "target/Target.h"

#include <algorithm>

namespace tw {
namespace {

using Reach = NvidiaChip::Reach;

constexpr int64_t kKiB = 1024;

/// CUDA 13 renamed Jetson Thor from sm_101 to sm_110.
constexpr int currentNumberOf(int sm) { return sm == 101 ? 110 : sm; }
constexpr int familyOf(int sm) { return currentNumberOf(sm) / 10 * 10; }

constexpr GpuLimits limitsOf(int sm, Reach reach, int64_t sharedBytesPerCore, int typicalCores) {
  // From sm_80 the system keeps 1 KiB of each block.
  const int64_t shared = sm < 70 ? 48 * kKiB : sharedBytesPerCore - (sm >= 80 ? kKiB : 0);
  const bool isForServers = familyOf(sm) == 90 || familyOf(sm) == 100;
  return {.lanesPerSubgroup = 32,
          .maxThreadsPerGroup = 1024,
          .maxGroupShape = {1024, 1024, 64},
          .maxGroupsPerCluster = isForServers ? 16
                                 : sm >= 90   ? 8
                                              : 1,
          .sharedBytesPerGroup = shared,
          .staticSharedBytes = reach == Reach::Exact ? shared : 48 * kKiB,
          .sharedBytesPerCore = sharedBytesPerCore,
          .typicalCores = typicalCores};
}

constexpr NvidiaChip chip(std::string_view name, int lowestPtx, int sharedKiBPerCore,
                          int typicalCores) {
  int sm = 0;
  for (const char digit : name)
    if (digit >= '0' && digit <= '9')
      sm = sm * 10 + (digit - '0');
  const Reach reach = name.ends_with('a')   ? Reach::Exact
                      : name.ends_with('f') ? Reach::Family
                                            : Reach::Later;
  const bool isSpecific = reach != Reach::Later;
  return {.name = name,
          .sm = sm,
          .reach = reach,
          .lowestPtx = lowestPtx,
          .limits = limitsOf(sm, reach, sharedKiBPerCore * kKiB, typicalCores),
          .hasAsyncCopy = sm >= 80,
          .hasWideMma = sm >= 80,
          .hasFp8Mma = sm >= 89,
          .hasTma = sm >= 90,
          .hasClusters = sm >= 90,
          .hasMulticast = isSpecific && familyOf(sm) != 120,
          .hasWgmma = isSpecific && sm == 90,
          .hasTcgen05 = isSpecific && (familyOf(sm) == 100 || familyOf(sm) == 110),
          .hasSetMaxNreg = isSpecific};
}

// From the oldest to the newest, and within a chip from the widest reach to the narrowest.
// The name, its lowest PTX version, KiB of shared memory on each core, and a product's cores.
constexpr std::array kChips{
    chip("sm_50", 40, 64, 5),      // GTX 750 Ti
    chip("sm_52", 41, 96, 24),     // M40
    chip("sm_53", 42, 64, 2),      // Jetson TX1
    chip("sm_60", 50, 64, 56),     // P100
    chip("sm_61", 50, 96, 28),     // GTX 1080 Ti
    chip("sm_62", 50, 64, 2),      // Jetson TX2
    chip("sm_70", 60, 96, 80),     // V100
    chip("sm_72", 61, 96, 8),      // Jetson AGX Xavier
    chip("sm_75", 63, 64, 40),     // T4
    chip("sm_80", 70, 164, 108),   // A100
    chip("sm_86", 71, 100, 82),    // RTX 3090
    chip("sm_87", 74, 164, 16),    // Jetson AGX Orin
    chip("sm_88", 90, 100, 12),    //
    chip("sm_89", 78, 100, 128),   // RTX 4090
    chip("sm_90", 78, 228, 132),   // H100
    chip("sm_90a", 80, 228, 132),  //
    chip("sm_100", 86, 228, 148),  // B200
    chip("sm_100f", 88, 228, 148), //
    chip("sm_100a", 86, 228, 148), //
    chip("sm_101", 86, 228, 20),   // Jetson Thor, before CUDA 13
    chip("sm_101f", 88, 228, 20),  //
    chip("sm_101a", 86, 228, 20),  //
    chip("sm_103", 88, 228, 148),  // B300
    chip("sm_103f", 88, 228, 148), //
    chip("sm_103a", 88, 228, 148), //
    chip("sm_110", 90, 228, 20),   // Jetson Thor
    chip("sm_110f", 90, 228, 20),  //
    chip("sm_110a", 90, 228, 20),  //
    chip("sm_120", 87, 100, 170),  // RTX 5090
    chip("sm_120f", 88, 100, 170), //
    chip("sm_120a", 87, 100, 170), //
    chip("sm_121", 88, 100, 48),   // DGX Spark
    chip("sm_121f", 88, 100, 48),  //
    chip("sm_121a", 88, 100, 48),  //
};

} // namespace

std::span<const NvidiaChip> nvidiaChips() { return kChips; }

int NvidiaChip::family() const { return familyOf(sm); }

const NvidiaChip &underCurrentName(const NvidiaChip &chip) {
  return *std::ranges::find_if(kChips, [&](const NvidiaChip &other) {
    return other.sm == currentNumberOf(chip.sm) && other.reach == chip.reach;
  });
}

bool NvidiaChip::runsOn(int deviceSm) const {
  return reach == Reach::Later ? deviceSm >= sm : cubinRunsOn(deviceSm);
}

bool NvidiaChip::cubinRunsOn(int deviceSm) const {
  const int own = currentNumberOf(sm);
  const int device = currentNumberOf(deviceSm);
  return reach == Reach::Exact ? device == own : device >= own && familyOf(device) == family();
}

const NvidiaChip *bestNvidiaChip(int deviceSm) {
  const NvidiaChip *best = nullptr;
  for (const NvidiaChip &candidate : kChips)
    if (candidate.sm <= deviceSm && candidate.runsOn(deviceSm))
      best = &candidate;
  return best;
}

} // namespace tw
