#include "target/Target.h"

#include <array>

namespace tw {
namespace {

constexpr int64_t kKiB = 1024;

#define TW_AVX2 "+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe,+popcnt"
#define TW_AVX512 TW_AVX2 ",+avx512f,+avx512vl,+avx512bw,+avx512dq,+avx512cd"
#define TW_AVX512_VNNI TW_AVX512 ",+avx512vnni"
#define TW_AVX512_VBMI TW_AVX512_VNNI ",+avx512vbmi"
// Not in Intel's records: there its dot does half the work of f32 multiply-adds in the same time.
#define TW_AVX512_BF16 TW_AVX512_VBMI ",+avx512bf16"
#define TW_NEON_DOT "+neon,+fullfp16,+dotprod"
#define TW_NEON_BF16 TW_NEON_DOT ",+bf16,+i8mm"

constexpr CpuChip avx2(std::string_view name, std::string_view tuning, int level1KiB, int level2KiB,
                       std::string_view features = TW_AVX2) {
  return {name, "x86_64-unknown-linux-gnu", tuning,          features, 32,
          16,   level1KiB * kKiB,           level2KiB * kKiB};
}

constexpr CpuChip avx512(std::string_view name, std::string_view tuning, int level1KiB,
                         int level2KiB, std::string_view features) {
  return {name, "x86_64-unknown-linux-gnu", tuning,          features, 64,
          32,   level1KiB * kKiB,           level2KiB * kKiB};
}

constexpr CpuChip neon(std::string_view name, std::string_view tuning, int level1KiB, int level2KiB,
                       std::string_view features) {
  return {name,
          "aarch64-unknown-linux-gnu",
          tuning,
          features,
          16,
          32,
          level1KiB * kKiB,
          level2KiB * kKiB};
}

constexpr std::array kChips{
    avx2("x86-64-v3", "x86-64-v3", 32, 256),
    avx512("x86-64-v4", "x86-64-v4", 32, 1024, TW_AVX512),

    avx2("znver2", "znver2", 32, 512),
    avx2("znver3", "znver3", 32, 512),
    avx512("znver4", "znver4", 32, 1024, TW_AVX512_BF16),
    avx512("znver5", "znver5", 48, 1024, TW_AVX512_BF16),

    avx2("haswell", "haswell", 32, 256),
    avx2("skylake", "skylake", 32, 256),
    avx512("icelake-client", "icelake-client", 48, 512, TW_AVX512_VBMI),
    avx512("tigerlake", "tigerlake", 48, 1280, TW_AVX512_VBMI),
    avx2("alderlake", "alderlake", 48, 1280, TW_AVX2 ",+avxvnni"),
    avx2("arrowlake", "arrowlake", 48, 3072, TW_AVX2 ",+avxvnni"),

    avx512("skylake-avx512", "skylake-avx512", 32, 1024, TW_AVX512),
    avx512("cascadelake", "cascadelake", 32, 1024, TW_AVX512_VNNI),
    avx512("icelake-server", "icelake-server", 48, 1280, TW_AVX512_VBMI),
    avx512("sapphirerapids", "sapphirerapids", 48, 2048, TW_AVX512_VBMI),
    avx512("graniterapids", "graniterapids", 48, 2048, TW_AVX512_VBMI),

    neon("armv8-a", "generic", 32, 512, "+neon"),
    neon("neoverse-n1", "neoverse-n1", 64, 1024, TW_NEON_DOT),
    neon("neoverse-v1", "neoverse-v1", 64, 1024, TW_NEON_BF16),
    neon("neoverse-v2", "neoverse-v2", 64, 1024, TW_NEON_BF16),
};

} // namespace

std::span<const CpuChip> cpuChips() { return kChips; }

} // namespace tw
