#include "target/Target.h"

#include <array>

namespace tw {
namespace {

using enum NvidiaChip::Reach;

constexpr int64_t kKiB = 1024;

constexpr NvidiaChip chip(std::string_view name, int sm, NvidiaChip::Reach reach, int lowestPtx,
                          int sharedKiBPerCore, int typicalCores) {
  const bool ampereOrLater = sm >= 80; // from which the system keeps 1 KiB of each block
  return {.name = name,
          .sm = sm,
          .reach = reach,
          .lowestPtx = lowestPtx,
          .limits = {.lanesPerSubgroup = 32,
                     .maxThreadsPerGroup = 1024,
                     .sharedBytesPerGroup = (sharedKiBPerCore - (ampereOrLater ? 1 : 0)) * kKiB,
                     .sharedBytesPerCore = sharedKiBPerCore * kKiB,
                     .typicalCores = typicalCores},
          .hasAsyncCopy = ampereOrLater,
          .hasWideMma = ampereOrLater};
}

// From the oldest to the newest, and within a chip from the widest reach to the narrowest.
constexpr std::array kChips{
    chip("sm_75", 75, Later, 63, 64, 40),     // T4
    chip("sm_80", 80, Later, 70, 164, 108),   // A100
    chip("sm_86", 86, Later, 71, 100, 82),    // RTX 3090
    chip("sm_87", 87, Later, 74, 164, 16),    // Jetson AGX Orin
    chip("sm_89", 89, Later, 78, 100, 128),   // RTX 4090
    chip("sm_90", 90, Later, 78, 228, 132),   // H100
    chip("sm_90a", 90, Exact, 80, 228, 132),  //
    chip("sm_100", 100, Later, 86, 228, 148), // B200
    chip("sm_100f", 100, Family, 88, 228, 148), chip("sm_100a", 100, Exact, 86, 228, 148),
    chip("sm_103", 103, Later, 88, 228, 148), // B300
    chip("sm_103f", 103, Family, 88, 228, 148), chip("sm_103a", 103, Exact, 88, 228, 148),
    chip("sm_110", 110, Later, 90, 228, 20), // Jetson Thor
    chip("sm_110f", 110, Family, 90, 228, 20),  chip("sm_110a", 110, Exact, 90, 228, 20),
    chip("sm_120", 120, Later, 87, 100, 170), // RTX 5090
    chip("sm_120f", 120, Family, 88, 100, 170), chip("sm_120a", 120, Exact, 87, 100, 170),
    chip("sm_121", 121, Later, 88, 100, 48), // DGX Spark
    chip("sm_121f", 121, Family, 88, 100, 48),  chip("sm_121a", 121, Exact, 88, 100, 48),
};

} // namespace

std::span<const NvidiaChip> nvidiaChips() { return kChips; }

bool NvidiaChip::runsOn(int deviceSm) const {
  return reach == Later ? deviceSm >= sm : cubinRunsOn(deviceSm);
}

bool NvidiaChip::cubinRunsOn(int deviceSm) const {
  return reach == Exact ? deviceSm == sm : deviceSm >= sm && deviceSm / 10 == sm / 10;
}

const NvidiaChip *bestNvidiaChip(int deviceSm) {
  const NvidiaChip *best = nullptr;
  for (const NvidiaChip &candidate : kChips)
    if (candidate.runsOn(deviceSm))
      best = &candidate;
  return best;
}

} // namespace tw
