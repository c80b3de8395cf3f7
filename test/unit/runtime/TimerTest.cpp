#include "runtime/Timer.h"
#include "Fixture.h"

namespace tw::test {
namespace {

class TimerOn : public testing::TestWithParam<std::pair<const char *, const char *>> {};

TEST_P(TimerOn, RunsOnTheArraysAndSamples) {
  const auto [target, device] = GetParam();
  const auto function =
      load(scaleModule(scaleSignature(), runtime::resolveTarget(target)->str()), device);
  ASSERT_EQ(outcome(function), "ok");
  std::vector<float> from = ramp(12);
  std::vector<float> to(20, -1); // with a margin on both sides
  const Matrix x{from.data(), {3, 4}};
  const Matrix y{to.data() + 4, {3, 4}};
  double factor = 2;
  auto timer = runtime::Timer::create(
      (*function)->device(),
      {{x, std::as_writable_bytes(std::span(from))}, {{&factor, ElementType::F64}}},
      {{y, std::as_writable_bytes(std::span(to))}});
  ASSERT_EQ(outcome(timer), "ok");

  to.front() = -2;
  ASSERT_EQ(outcome(timer->run(**function)), "ok");
  EXPECT_EQ(y.values(), scaled(from, 2));
  EXPECT_EQ(to.front(), -2);
  EXPECT_EQ(to.back(), -1);
  EXPECT_GT(timer->sample(**function, 1e-3).value_or(0), 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, TimerOn,
                         testing::Values(std::pair("cpu", "cpu"), std::pair("cuda:sm_80", "sim"),
                                         std::pair("rocm:gfx90a", "hip")));

} // namespace
} // namespace tw::test
