#include "target/Target.h"

namespace tw {
namespace {

using enum AmdChip::Architecture;

constexpr AmdChip chip(std::string_view name, AmdChip::Architecture architecture, int lanes,
                       int64_t sharedKiB, int typicalCores) {
  return {.name = name,
          .architecture = architecture,
          .limits = {.lanesPerSubgroup = lanes,
                     .maxThreadsPerGroup = 1024,
                     .maxGroupShape = {1024, 1024, 1024},
                     .maxGroupsPerCluster = architecture == Gfx1250 ? 16 : 1,
                     .sharedBytesPerGroup = sharedKiB * 1024,
                     .staticSharedBytes = sharedKiB * 1024,
                     .sharedBytesPerCore = sharedKiB * 1024,
                     .typicalCores = typicalCores}};
}

// The lanes of a wave, KiB of shared memory (LDS), and a product's compute units.
constexpr std::array kChips{
    chip("gfx90a", Cdna2, 64, 64, 104),     // MI210
    chip("gfx942", Cdna3, 64, 64, 304),     // MI300X
    chip("gfx950", Cdna4, 64, 160, 256),    // MI355X
    chip("gfx1100", Rdna3, 32, 64, 96),     // RX 7900 XTX
    chip("gfx1101", Rdna3, 32, 64, 60),     // RX 7800 XT
    chip("gfx1102", Rdna3, 32, 64, 32),     // RX 7600
    chip("gfx1103", Rdna3, 32, 64, 12),     // Radeon 780M
    chip("gfx1150", Rdna3, 32, 64, 16),     // Radeon 890M
    chip("gfx1151", Rdna3, 32, 64, 40),     // Radeon 8060S
    chip("gfx1152", Rdna3, 32, 64, 8),      // Radeon 860M
    chip("gfx1153", Rdna3, 32, 64, 2),      // Radeon 820M
    chip("gfx1200", Rdna4, 32, 64, 32),     // RX 9060 XT
    chip("gfx1201", Rdna4, 32, 64, 64),     // RX 9070 XT
    chip("gfx1250", Gfx1250, 32, 320, 256), //
};

} // namespace

std::span<const AmdChip> amdChips() { return kChips; }

} // namespace tw
