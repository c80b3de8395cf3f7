// What the processor we are running on can do. Its features decide which records it can run; its
// model only chooses among those, since a virtual machine may hide features of a known model.
#include "target/Target.h"

#include <algorithm>
#include <map>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace tw {
namespace {

using FeatureTable = std::map<std::string_view, bool>;

#ifdef __x86_64__

constexpr std::string_view kArchitecture = "x86_64";
constexpr std::string_view kBaseline = "AVX2 and FMA";

FeatureTable readFeatures() {
  // The builtin also checks that the operating system saves the wide registers.
#define TW_FEATURE(name) {"+" name, __builtin_cpu_supports(name) != 0}
  return {TW_FEATURE("avx2"),       TW_FEATURE("fma"),       TW_FEATURE("f16c"),
          TW_FEATURE("bmi"),        TW_FEATURE("bmi2"),      TW_FEATURE("lzcnt"),
          TW_FEATURE("movbe"),      TW_FEATURE("popcnt"),    TW_FEATURE("avxvnni"),
          TW_FEATURE("avx512f"),    TW_FEATURE("avx512vl"),  TW_FEATURE("avx512bw"),
          TW_FEATURE("avx512dq"),   TW_FEATURE("avx512cd"),  TW_FEATURE("avx512vnni"),
          TW_FEATURE("avx512vbmi"), TW_FEATURE("avx512bf16")};
}

std::string_view amdModel(unsigned family) {
  if (family >= 0x1a)
    return "znver5";
  if (family == 0x19)
    return __builtin_cpu_supports("avx512f") ? "znver4" : "znver3";
  return family == 0x17 ? "znver2" : "";
}

std::string_view intelModel(unsigned model) {
  const auto among = [model](auto... models) { return ((model == unsigned(models)) || ...); };
  if (among(0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56)) // and Broadwell
    return "haswell";
  if (among(0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6)) // to Comet Lake
    return "skylake";
  if (among(0x7d, 0x7e, 0xa7)) // and Rocket Lake
    return "icelake-client";
  if (among(0x8c, 0x8d))
    return "tigerlake";
  if (among(0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac)) // to Meteor Lake
    return "alderlake";
  if (among(0xc5, 0xc6, 0xbd)) // and Lunar Lake
    return "arrowlake";
  if (among(0x55))
    return __builtin_cpu_supports("avx512vnni") ? "cascadelake" : "skylake-avx512";
  if (among(0x6a, 0x6c))
    return "icelake-server";
  if (among(0x8f, 0xcf)) // and Emerald Rapids
    return "sapphirerapids";
  return among(0xad, 0xae) ? "graniterapids" : "";
}

std::string_view readModel() {
  unsigned signature = 0;
  unsigned unused = 0;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const unsigned model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  if (__builtin_cpu_is("amd"))
    return amdModel(family);
  return __builtin_cpu_is("intel") && family == 6 ? intelModel(model) : "";
}

#else

constexpr std::string_view kArchitecture = "aarch64";
constexpr std::string_view kBaseline = "NEON";

FeatureTable readFeatures() {
  const unsigned long first = getauxval(AT_HWCAP);
  const unsigned long second = getauxval(AT_HWCAP2);
  return {{"+neon", (first & HWCAP_ASIMD) != 0},
          {"+fullfp16", (first & HWCAP_ASIMDHP) != 0},
          {"+dotprod", (first & HWCAP_ASIMDDP) != 0},
          {"+bf16", (second & HWCAP2_BF16) != 0},
          {"+i8mm", (second & HWCAP2_I8MM) != 0}};
}

std::string_view readModel() {
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) == 0)
    return "";
  uint64_t id = 0;
  asm("mrs %0, MIDR_EL1" : "=r"(id));
  switch (id & 0xff00fff0) { // the implementer and the part
  case 0x4100d0c0:
    return "neoverse-n1";
  case 0x4100d400:
    return "neoverse-v1";
  case 0x4100d4f0:
    return "neoverse-v2";
  default:
    return "";
  }
}

#endif

} // namespace

int hostSuitability(const CpuChip &chip) {
  static const FeatureTable features = readFeatures();
  static const std::string_view model = readModel();
  constexpr int kOwnModel = 1000;

  if (!chip.triple.starts_with(kArchitecture))
    return 0;
  int used = 0;
  for (std::string_view rest = chip.features; !rest.empty(); ++used) {
    const std::string_view feature = rest.substr(0, rest.find(','));
    const auto found = features.find(feature);
    if (found == features.end() || !found->second)
      return 0;
    rest.remove_prefix(std::min(feature.size() + 1, rest.size()));
  }
  return chip.name == model ? kOwnModel : used;
}

Result<const CpuChip *> hostCpuChip() {
  // The generic records come first, so they win ties.
  const CpuChip &best = *std::ranges::max_element(cpuChips(), {}, hostSuitability);
  if (hostSuitability(best) == 0)
    return fail(ErrorKind::Device, "this processor lacks {}, which CPU kernels need", kBaseline)
        .note("in a virtual machine, pass the host's processor features through")
        .note("you can still compile for another machine, with a target such as cpu:{}", best.name);
  return &best;
}

} // namespace tw
