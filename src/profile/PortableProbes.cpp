#include "profile/ProbeKernels.h"

namespace tw::profile {
namespace {

constexpr std::string_view kKernel = R"(
KERNEL void probe(GLOBAL char *memory, long count) {{
  GLOBAL char *own = memory + THREAD_INDEX * 16;
{}
}}
)";

constexpr std::string_view kFill =
    "  ((GLOBAL long *)own)[0] = ((GLOBAL long *)own)[1] = THREAD_INDEX;";
constexpr std::string_view kCopy = "  *(GLOBAL uint4 *)(own + count) = *(GLOBAL uint4 *)own;";

// The value is never negative, which the compiler does not know.
constexpr std::string_view kStall = R"(  float value = count;
  for (long round = 0; round < count; ++round)
    value = value * 0.5f + 1;
  if (value < 0)
    *own = 0;)";

ProbeKernels::Loop fmaLoop(std::string_view type) {
  constexpr int kChains = 8;
  constexpr int kInstructions = 128;
  std::string body = fmt::format("  {0} factor = ({0})1 / (THREAD_INDEX + 2);\n", type);
  for (int chain = 0; chain < kChains; ++chain)
    body += fmt::format("  {0} sum{1} = factor + {1};\n", type, chain);
  body += "  for (long round = 0; round < count; ++round) {\n";
  for (int index = 0; index < kInstructions; ++index)
    body += fmt::format("    sum{0} = fma(sum{0}, factor, factor);\n", index % kChains);
  body += fmt::format("  }}\n  *(GLOBAL {} *)own = sum0", type);
  for (int chain = 1; chain < kChains; ++chain)
    body += fmt::format(" + sum{}", chain);
  return {fmt::format(kKernel, body + ";"), 2 * kInstructions};
}

} // namespace

ProbeKernels portableProbes() {
  using enum runtime::Arithmetic;
  return {.fill = fmt::format(kKernel, kFill),
          .copy = fmt::format(kKernel, kCopy),
          .stall = fmt::format(kKernel, kStall),
          .loops = {{F32, fmaLoop("float")}, {F64, fmaLoop("double")}}};
}

} // namespace tw::profile
