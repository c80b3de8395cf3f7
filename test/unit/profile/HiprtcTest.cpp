// AMD's own HIPRTC needs no GPU, so it can check the C of the runtime's kernels.
#include "profile/ProbeKernels.h"
#include "runtime/gpu/GpuDevice.h"
#include "runtime/hip/HipDriver.h"

#include <gtest/gtest.h>

namespace tw::profile {
namespace {

/// In one source, since each compilation takes seconds.
std::string allKernels() {
  const ProbeKernels probes = portableProbes();
  std::vector texts{probes.fill, probes.copy, probes.stall};
  for (const auto &[arithmetic, loop] : probes.loops)
    texts.push_back(loop.text);
  std::string source = runtime::gpuOf(**runtime::openDevice("sim")).Gpu::copyKernel(3, 2);
  for (int number = 0; const std::string &text : texts)
    source += fmt::format("#define probe probe{}\n{}#undef probe\n", number++, text);
  return source;
}

[[noreturn]] void compileAndExit() {
  unsetenv("ROCM_PATH"); // which names the mock
  const Result<std::string> code = hip::compileSource(allKernels(), "gfx90a:xnack-");
  fmt::print(stderr, "{}", code ? "" : code.error().str());
  _exit(code && code->find("amdhsa--gfx90a") != code->npos && code->find("probe4.kd") != code->npos
            ? 0
            : 1);
}

TEST(Hiprtc, CompilesTheProbesAndTheCopy) {
  GTEST_FLAG_SET(death_test_style, "threadsafe"); // A process keeps the first HIP that it opens.
  EXPECT_EXIT(compileAndExit(), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace tw::profile
