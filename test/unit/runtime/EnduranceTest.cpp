// What a server does to a function: many threads, and many calls.
#include "Fixture.h"

#include <malloc.h>

#include <thread>

/// Null without a sanitizer, whose allocator takes the place of the C library's.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes(); // NOLINT

namespace tw::test {
namespace {

size_t bytesOnHeap() {
  if (&__sanitizer_get_current_allocated_bytes != nullptr)
    return __sanitizer_get_current_allocated_bytes();
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

struct Setting {
  const char *target;
  const char *device;
  int calls;
};

class Endurance : public testing::TestWithParam<Setting> {
protected:
  /// Calls take turns with sizes, with arrays that need a copy, and with being refused.
  void call(int number) const {
    const int64_t rows = 1 + number % 3;
    std::vector<float> from = ramp(rows * 4);
    std::vector<float> to(from.size());
    const Matrix x = number % 5 == 0 ? Matrix{from.data(), {rows, 4}, {1, rows}}
                                     : Matrix{from.data(), {rows, 4}};
    const auto factor = static_cast<float>(number % 11);
    if (number % 7 == 0) {
      ASSERT_FALSE(callScale(*function, x, factor, {{to.data(), {rows, 3}}}));
      ASSERT_FALSE(callScale(*refusing, x, factor, {{to.data(), {rows, 4}}}));
      return;
    }
    ASSERT_EQ(outcome(callScale(*function, x, factor, {{to.data(), {rows, 4}}})), "ok");
    ASSERT_EQ(to, scaled(scaled(x.values(), factor), factor));
  }

  void callOften(int calls) const {
    for (int number = 0; number < calls && !HasFailure(); ++number)
      call(number);
  }

  std::unique_ptr<runtime::Executable> loadAnother() const {
    return load(scaleModule(scaleSignature(), GetParam().target, true), GetParam().device).value();
  }

  const std::unique_ptr<runtime::Executable> function = loadAnother();
  const std::unique_ptr<runtime::Executable> refusing =
      load(refusingModule(GetParam().target), GetParam().device).value();
};

TEST_P(Endurance, ManyThreadsCallOneFunctionWhileOthersAreLoaded) {
  std::array<std::jthread, 8> callers;
  for (std::jthread &caller : callers)
    caller = std::jthread([&] { callOften(GetParam().calls / 100); });
  for (int round = 0; round < 10; ++round)
    loadAnother();
}

TEST_P(Endurance, CallsDoNotGrowMemory) {
  callOften(200);
  const size_t before = bytesOnHeap();
  callOften(GetParam().calls);
  EXPECT_LE(bytesOnHeap(), before + 4096); // A worker may have only now got its scratch.
}

TEST_P(Endurance, ThreadsAndLoadsLeaveNothingBehind) {
  const auto comeAndGo = [&](int threads) {
    for (int thread = 0; thread < threads; ++thread)
      std::jthread([&] {
        loadAnother();
        callOften(2);
      }).join();
  };
  comeAndGo(10);
  const size_t before = bytesOnHeap();
  comeAndGo(200);
  EXPECT_LE(bytesOnHeap(), before + 4096);
}

INSTANTIATE_TEST_SUITE_P(Devices, Endurance,
                         testing::Values(Setting{"cpu", "cpu", 100'000},
                                         Setting{"rocm:gfx90a", "hip", 100'000},
                                         Setting{"cuda:sm_80", "sim", 2'000}),
                         [](const auto &info) { return info.param.device; });

} // namespace
} // namespace tw::test
