#include "target/Target.h"

namespace tw {
namespace {

constexpr IntelChip chip(std::string_view name, int64_t sharedKiB, int typicalCores) {
  return {.name = name,
          .limits = {.lanesPerSubgroup = 16,
                     .maxThreadsPerGroup = 1024,
                     .maxGroupShape = {1024, 1024, 1024},
                     .maxGroupsPerCluster = 1,
                     .sharedBytesPerGroup = sharedKiB * 1024,
                     .staticSharedBytes = sharedKiB * 1024,
                     .sharedBytesPerCore = sharedKiB * 1024,
                     .typicalCores = typicalCores}};
}

// KiB of shared local memory, and a product's Xe cores.
constexpr std::array kChips{
    chip("pvc", 128, 56), // Data Center GPU Max 1100
    chip("bmg", 128, 20), // Arc B580
};

} // namespace

std::span<const IntelChip> intelChips() { return kChips; }

} // namespace tw
