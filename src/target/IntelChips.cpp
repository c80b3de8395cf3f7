#include "target/Target.h"

namespace tw {
namespace {

constexpr IntelChip chip(std::string_view name, int threads, int64_t sharedKiB, int typicalCores,
                         bool hasDpas) {
  return {.name = name,
          .limits = {.lanesPerSubgroup = 16,
                     .maxThreadsPerGroup = threads,
                     .maxGroupShape = {threads, threads, threads},
                     .maxGroupsPerCluster = 1,
                     .sharedBytesPerGroup = sharedKiB * 1024,
                     .staticSharedBytes = sharedKiB * 1024,
                     .sharedBytesPerCore = sharedKiB * 1024,
                     .typicalCores = typicalCores},
          .hasDpas = hasDpas};
}

// Work-items in a group, KiB of shared local memory, a product's Xe cores, and DPAS.
constexpr std::array kChips{
    chip("generic", 512, 64, 8, false), // any OpenCL device with SPIR-V and subgroups of 16
    chip("pvc", 1024, 128, 56, true),   // Data Center GPU Max 1100
    chip("bmg", 1024, 128, 20, true),   // Arc B580
};

} // namespace

std::span<const IntelChip> intelChips() { return kChips; }

} // namespace tw
