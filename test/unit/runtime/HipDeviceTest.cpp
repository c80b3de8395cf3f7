// The device hip, on the mock runtime of test/mock. Its GPUs are gfx90a, gfx942, and three more.
#include "Fixture.h"

#include "runtime/gpu/DriverLibrary.h"
#include "runtime/gpu/GpuDevice.h"
#include "runtime/hip/HipDriver.h"

namespace tw::test {
namespace {

using testing::HasSubstr;

class HipDevice : public testing::Test {
protected:
  static format::ModuleT module(bool twice = false) {
    return scaleModule(scaleSignature(), "rocm:gfx942", twice);
  }
  static format::LaunchT &launchOf(format::ModuleT &module) {
    return *module.functions[0]->variants[0]->steps[0]->alternatives[0]->launches[0];
  }

  /// The mock's memory is the host's, so the test can read it where it is.
  float *upload(const std::vector<float> &values) {
    const auto bytes = std::as_bytes(std::span(values));
    std::byte *const memory = clock->allocateLike(bytes).value();
    EXPECT_TRUE(clock->upload(memory, bytes));
    return reinterpret_cast<float *>(memory);
  }

  runtime::Device &device = *runtime::openDevice("hip:1").value();
  const std::unique_ptr<runtime::DeviceClock> clock = runtime::openClock(device).value();
  const hip::Driver &driver = *hip::installedDriver().value();
};

TEST_F(HipDevice, DetectsTheChip) {
  EXPECT_EQ(runtime::resolveTarget("rocm")->str(), "rocm:gfx90a");
  EXPECT_EQ(runtime::resolveTarget("", "hip:4")->str(), "rocm:gfx1201");
  EXPECT_EQ(device.name(), "hip:1");
  EXPECT_EQ(device.description(), "Mock GPU (gfx942), HIP 7.1");
  EXPECT_THAT(outcome(runtime::openDevice("hip:5")), HasSubstr("the last GPU is hip:4"));
  EXPECT_THAT(outcome(runtime::resolveTarget("cuda:sm_80", "hip")),
              HasSubstr("it runs rocm targets"));
}

TEST_F(HipDevice, TakesOnlyTheCodeOfItsChip) {
  format::ModuleT both = module();
  EXPECT_THAT(outcome(load(module(), "hip:3")), HasSubstr("compile it for rocm:gfx1100"));
  both.functions[0]->variants.push_back(scaleVariant(scaleSignature(), "rocm:gfx1100"));
  EXPECT_EQ(load(std::move(both), "hip:3").value()->variant().target.str(), "rocm:gfx1100");
}

TEST_F(HipDevice, IsTheDefaultOfAModuleWhoseEarlierTargetsHaveNoGpu) {
  if (runtime::openDevice("cuda"))
    GTEST_SKIP() << "this machine has an NVIDIA GPU";
  format::ModuleT both = scaleModule(scaleSignature(), "cuda:sm_80");
  both.functions[0]->variants.push_back(scaleVariant(scaleSignature(), "rocm:gfx90a"));
  EXPECT_EQ(load(std::move(both), "").value()->device().name(), "hip:0");
}

TEST_F(HipDevice, RunsOnHostArraysAndLeavesTheThreadItsGpu) {
  const auto function = load(module(true), "hip:1").value();
  driver.setDevice(2);
  std::vector<float> from = ramp(120);
  std::vector<float> to(120);
  ASSERT_EQ(outcome(callScale(*function, {from.data(), {3, 40}}, 2, {{to.data(), {3, 40}}})), "ok");
  EXPECT_EQ(to, scaled(scaled(from, 2), 2));
  int current = 0;
  driver.getDevice(&current);
  EXPECT_EQ(current, 2);
}

TEST_F(HipDevice, CopiesStridedAndOverlappingArraysOnTheDevice) {
  const auto function = load(module(), "hip:1").value();
  float *const data = upload(ramp(1400));
  const Matrix x{data + 1, {20, 30}, {1, 20}};
  const Matrix y{data + 1300, {20, 30}, {-64, 2}};
  const std::vector<float> expected = scaled(x.values(), 2);
  ASSERT_EQ(outcome(callScale(*function, x, 2, {y}, {.arraysOnDevice = true})), "ok");
  EXPECT_EQ(y.values(), expected);

  const Matrix same{data, {4, 8}};
  const std::vector<float> tripled = scaled(same.values(), 3);
  ASSERT_EQ(outcome(callScale(*function, same, 3, {same}, {.arraysOnDevice = true})), "ok");
  EXPECT_EQ(same.values(), tripled);
}

TEST_F(HipDevice, ReportsTheFaultOfAQueuedCallWhenItsStreamIsAwaited) {
  const auto function = load(refusingModule("rocm:gfx942"), "hip:1").value();
  int stream = 0;
  EXPECT_TRUE(callScale(*function, {upload({1}), {1, 1}}, 1, {{upload({1}), {1, 1}}},
                        {.arraysOnDevice = true, .stream = &stream}));
  EXPECT_EQ(outcome(device.synchronize(nullptr)), "ok");
  EXPECT_EQ(outcome(device.synchronize(&stream)), "error: refused");
  EXPECT_EQ(outcome(device.synchronize(&stream)), "ok");
}

TEST_F(HipDevice, NeverWaitsForACapturingStream) {
  const auto function = load(module(true), "hip:1").value();
  void *const capturing = reinterpret_cast<void *>(0xCA);
  const Matrix x{upload(ramp(8)), {2, 4}};
  const Matrix y{upload(ramp(8)), {2, 4}};
  EXPECT_EQ(outcome(callScale(*function, x, 2, {y}, {true, capturing})), "ok");
  EXPECT_THAT(outcome(callScale(*function, x, 2, {y}, {false, capturing})),
              HasSubstr("which is being captured"));
}

TEST_F(HipDevice, SaysWhatItCannotLoad) {
  format::ModuleT stored = module();
  launchOf(stored).scratch_bytes = 65 << 10;
  EXPECT_THAT(outcome(load(std::move(stored), "hip:1")),
              HasSubstr("needs 66560 bytes of shared memory, and the GPU has 65536"));
  stored = module();
  launchOf(stored).symbol = "absent";
  EXPECT_THAT(outcome(load(std::move(stored), "hip:1")), HasSubstr("find the kernel 'absent'"));
  EXPECT_THAT(outcome(hip::compileSource("KERNEL void f() { g(); }\n", "gfx942")),
              HasSubstr("g()"));
}

TEST_F(HipDevice, SaysWhatItCannotRunAndGoesOn) {
  const Matrix x{upload(ramp(4)), {1, 4}};
  const Matrix y{upload(ramp(4)), {1, 4}};
  const auto run = [&](format::ModuleT stored) {
    return outcome(callScale(*load(std::move(stored), "hip:1").value(), x, 2, {y}, {true}));
  };
  format::ModuleT stored = module();
  launchOf(stored).programs = "134217728";
  EXPECT_THAT(run(std::move(stored)), HasSubstr("a GPU launches at most 134217727"));
  stored = module(true);
  stored.functions[0]->variants[0]->workspace_bytes = "1099511627776";
  EXPECT_THAT(run(std::move(stored)), HasSubstr("1099511627776 bytes on the GPU: out of memory"));
  EXPECT_EQ(driver.getLastError(), hip::Code::Success);
  EXPECT_EQ(run(module(true)), "ok");
}

TEST_F(HipDevice, ReleasesWhatItLoads) {
  int (*liveHandles)() = nullptr;
  runtime::DriverLibrary::open({"libamdhip64.so.7"})->find(liveHandles, "mockLiveHandles");
  const auto loadAndRun = [] {
    std::vector<float> buffer = ramp(8);
    EXPECT_TRUE(callScale(*load(module(true), "hip:1").value(), {buffer.data(), {1, 4}}, 1,
                          {{buffer.data() + 4, {1, 4}}}));
  };
  loadAndRun();
  const int kept = liveHandles();
  loadAndRun();
  EXPECT_EQ(liveHandles(), kept);
}

} // namespace
} // namespace tw::test
