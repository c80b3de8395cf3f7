// The simulator through the table of driver functions, as the CUDA device uses it.
#include "runtime/cuda/CudaDriver.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

namespace tw::cuda {
namespace {

using testing::HasSubstr;

/// Reverses each block's part of an array through dynamic shared memory.
constexpr const char *kReverse = R"(.version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry reverse(.param .u64 data) {
  .reg .b32 %r<9>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd0, [data];
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %ctaid.x;
  mad.lo.u32 %r3, %r2, %r1, %r0;
  mad.wide.u32 %rd1, %r3, 4, %rd0;
  ld.global.u32 %r4, [%rd1];
  mov.u32 %r5, tile;
  mad.lo.u32 %r6, %r0, 4, %r5;
  st.shared.u32 [%r6], %r4;
  bar.sync 0;
  sub.u32 %r7, %r1, %r0;
  mad.lo.u32 %r8, %r7, 4, %r5;
  ld.shared.u32 %r4, [%r8+-4];
  st.global.u32 [%rd1], %r4;
})";

class DriverTest : public testing::Test {
protected:
  void SetUp() override {
    const auto chips = nvidiaChips();
    const int ordinal = std::ranges::find(chips, "sm_80", &NvidiaChip::name) - chips.begin();
    Context context = nullptr;
    ASSERT_EQ(driver.devicePrimaryCtxRetain(&context, ordinal), Code::Success);
    ASSERT_EQ(driver.ctxPushCurrent(context), Code::Success);
    ASSERT_EQ(load(kReverse, module), Code::Success) << fault();
    ASSERT_EQ(driver.moduleGetFunction(&function, module, "reverse"), Code::Success);
    std::iota(values.begin(), values.end(), 0);
    ASSERT_EQ(driver.memAlloc(&data, sizeof(values)), Code::Success);
    ASSERT_EQ(driver.memcpyHtoDAsync(data, &values, sizeof(values), nullptr), Code::Success);
    simulator.takeCounters();
  }

  void TearDown() override {
    driver.memFree(data);
    driver.moduleUnload(module);
    driver.ctxPopCurrent(nullptr);
  }

  Code load(const std::string &text, ModuleHandle &loaded) const {
    return driver.moduleLoadDataEx(&loaded, text.c_str(), 0, nullptr, nullptr);
  }

  Code launch(unsigned blocks, unsigned threads, unsigned sharedBytes, unsigned rows = 1) {
    void *parameters[] = {&data};
    return driver.launchKernel(function, blocks, rows, 1, threads, 1, 1, sharedBytes, nullptr,
                               parameters, nullptr);
  }

  std::string fault() const { return simulator.takeFault().value_or(Error{}).str(); }

  const Simulator &simulator = *linkedSimulator;
  const Driver &driver = simulator.driver;
  ModuleHandle module = nullptr;
  FunctionHandle function = nullptr;
  std::array<int, 300> values{};
  DevicePointer data = 0;
};

TEST_F(DriverTest, RunsAKernelAndCountsItsWork) {
  ASSERT_EQ(launch(3, 100, 400), Code::Success) << fault();
  ASSERT_EQ(driver.memcpyDtoHAsync(&values, data, sizeof(values), nullptr), Code::Success);
  for (int index = 0; index < 300; ++index)
    ASSERT_EQ(values[index], index / 100 * 100 + 99 - index % 100);
  auto counters = simulator.takeCounters();
  EXPECT_EQ(counters["global_load_bytes"], 1200);
  EXPECT_EQ(counters["instructions.bar"], 3 * 4);
}

TEST_F(DriverTest, AFaultIsReportedOnceAndIsNotSticky) {
  EXPECT_EQ(launch(4, 100, 400), Code::LaunchFailed);
  EXPECT_THAT(fault(), HasSubstr("<ptx>:14:3: error: out-of-bounds global read of 4 bytes in "
                                 "kernel 'reverse', thread (0,0,0) of block (3,0,0)"));
  EXPECT_FALSE(simulator.takeFault());
  EXPECT_EQ(launch(3, 100, 400), Code::Success);
}

TEST_F(DriverTest, KeepsCudasLaunchLimits) {
  EXPECT_EQ(launch(0, 100, 400), Code::InvalidValue);
  EXPECT_EQ(launch(1, 1025, 4100), Code::InvalidValue);
  EXPECT_EQ(launch(1, 100, 400, 65536), Code::InvalidValue);
  EXPECT_THAT(fault(), HasSubstr("the grid (1,65536,1)"));

  const auto optIn = [&](int bytes) {
    return driver.funcSetAttribute(function, FunctionAttribute::MaxDynamicSharedSizeBytes, bytes);
  };
  EXPECT_EQ(launch(1, 100, 64 * 1024), Code::InvalidValue);
  EXPECT_EQ(optIn(200 * 1024), Code::InvalidValue);
  EXPECT_EQ(optIn(64 * 1024), Code::Success);
  EXPECT_EQ(launch(1, 100, 64 * 1024), Code::Success);
}

TEST_F(DriverTest, ChecksCopiesAndUseAfterFree) {
  EXPECT_EQ(driver.memcpyDtoHAsync(&values, data + 4, sizeof(values), nullptr), Code::InvalidValue);
  EXPECT_EQ(driver.memFree(data + 4), Code::InvalidValue);
  EXPECT_EQ(driver.memFree(data), Code::Success);
  EXPECT_EQ(launch(1, 100, 400), Code::LaunchFailed);
  EXPECT_THAT(fault(), HasSubstr("near nothing that is allocated"));
}

TEST_F(DriverTest, FreshMemoryIsPoison) {
  driver.memFree(data);
  ASSERT_EQ(simulator.memAllocAtOffset(&data, sizeof(values), 6), Code::Success);
  EXPECT_EQ(data % 256, 6U);
  ASSERT_EQ(driver.memcpyDtoHAsync(&values, data, sizeof(values), nullptr), Code::Success);
  EXPECT_THAT(values, testing::Each(-1));
}

TEST_F(DriverTest, DamagedTextIsRefusedAtALineOrRunsSafely) {
  const std::string text = kReverse;
  for (size_t cut = 0; cut < text.size(); ++cut)
    for (const std::string &damaged : {text.substr(0, cut), std::string(text).erase(cut, 1)}) {
      ModuleHandle other = nullptr;
      if (load(damaged, other) != Code::Success) {
        ASSERT_GT(simulator.takeFault()->location.line, 0) << damaged;
        continue;
      }
      if (driver.moduleGetFunction(&function, other, "reverse") == Code::Success)
        launch(1, 40, 160);
      driver.moduleUnload(other);
    }
}

} // namespace
} // namespace tw::cuda
