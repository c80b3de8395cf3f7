#include "profile/Trial.h"

#include "runtime/Layout.h"
#include "runtime/StepObserver.h"
#include "runtime/gpu/GpuDevice.h"

#include <chrono>

namespace tw::profile {
namespace {

using namespace runtime;
using Clock = std::chrono::steady_clock;

/// Whole calls and calls with timed kernels take turns, so that a slow moment hits both alike.
constexpr int kRounds = 5;
constexpr int kMostSamplesInRound = 1000;
/// Of whole calls in a row. Few such samples are interrupted, even on a busy machine.
constexpr double kSecondsOfSample = 0.5e-3;

double secondsOf(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// At least once.
Status repeatFor(double seconds, const std::function<Status()> &action) {
  const Clock::time_point start = Clock::now();
  int count = 0;
  do
    TW_CHECK(action());
  while (++count < kMostSamplesInRound && secondsOf(Clock::now() - start) < seconds);
  return {};
}

/// Marks the start and the end of each kernel, on the host or with a GPU's clock.
class Stopwatch final : public StepObserver {
public:
  Stopwatch(DeviceClock *gpu, size_t kernels) : gpu(gpu) { marks.reserve(2 * kernels); }

  Status begin(const Step &, const Alternative &, std::span<const int64_t>) override {
    return end();
  }
  Status end() override {
    if (gpu != nullptr)
      return gpu->mark();
    marks.push_back(Clock::now());
    return {};
  }

  /// Those of the last call, from its first kernel's start.
  Result<std::vector<Interval>> take() {
    TW_TRY(std::vector<double> times, gpu != nullptr ? gpu->takeMarks() : std::vector<double>());
    for (const Clock::time_point mark : marks)
      times.push_back(secondsOf(mark - marks.front()));
    marks.clear();
    std::vector<Interval> intervals;
    for (size_t index = 0; index < times.size(); index += 2)
      intervals.push_back({times[index], times[index + 1] - times[index]});
    return intervals;
  }

private:
  DeviceClock *gpu;
  std::vector<Clock::time_point> marks;
};

Times summarize(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t last = samples.size() - 1;
  return {.median = (samples[last / 2] + samples[last - last / 2]) / 2,
          .least = samples.front(),
          .lowerQuartile = samples[last / 4],
          .upperQuartile = samples[last - last / 4],
          .samples = std::ssize(samples)};
}

/// `calls` has an interval for each kernel in each call.
void summarize(const std::vector<std::vector<Interval>> &calls, std::span<KernelReport> kernels) {
  if (kernels.empty())
    return;
  const auto lengthOf = [](const auto &call) { return call.back().start + call.back().seconds; };
  std::vector<double> samples(calls.size());
  std::ranges::transform(calls, samples.begin(), lengthOf);
  const double median = summarize(samples).median;
  const std::vector<Interval> &typical = *std::ranges::min_element(
      calls, {}, [&](const auto &call) { return std::abs(lengthOf(call) - median); });
  for (size_t index = 0; index < kernels.size(); ++index) {
    std::ranges::transform(calls, samples.begin(), [&](auto &call) { return call[index].seconds; });
    kernels[index].times = summarize(samples);
    kernels[index].typical = typical[index];
  }
}

} // namespace

Result<std::unique_ptr<Trial>> Trial::prepare(const Executable &executable,
                                              std::span<const ArrayView> arguments,
                                              const CallOptions &where) {
  const Signature &signature = executable.signature();
  auto trial = std::make_unique<Trial>(executable);
  TW_TRY(trial->resultShapes, runtime::resultShapes(signature, arguments));
  std::unique_ptr<DeviceClock> holder;
  if (where.arraysOnDevice) {
    TW_TRY(holder, openClock(executable.device()));
    TW_CHECK(executable.device().synchronize(where.stream));
  }
  std::vector<TimedArray> given(arguments.size());
  for (size_t index = 0; index < given.size(); ++index) {
    TW_TRY(given[index], signature.arguments[index].isScalar
                             ? TimedArray{arguments[index]}
                             : trial->argumentFor(arguments[index], holder.get()));
  }
  std::vector<TimedArray> results(signature.results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    TW_TRY(results[index],
           trial->resultFor(signature.results[index].type, trial->resultShapes[index]));
  }
  TW_TRY(trial->timer, Timer::create(executable.device(), std::move(given), std::move(results)));
  return trial;
}

/// One that a GPU holds comes to the host, with its alignment.
Result<TimedArray> Trial::argumentFor(const ArrayView &given, DeviceClock *holder) {
  const Extent extent = extentOf(given);
  TimedArray array{given,
                   {static_cast<std::byte *>(given.data) + extent.begin, size_t(extent.bytes())}};
  if (holder == nullptr || array.memory.empty())
    return array;
  const std::byte *const onDevice = array.memory.data();
  const size_t offset = reinterpret_cast<uintptr_t>(onDevice) % kBufferAlignment;
  TW_TRY(std::byte *const copy, memory.allocate(offset + extent.bytes()));
  array.memory = {copy + offset, array.memory.size()};
  array.view.data = array.memory.data() - extent.begin;
  TW_CHECK(holder->download(array.memory, onDevice));
  return array;
}

Result<TimedArray> Trial::resultFor(ElementType type, const std::vector<int64_t> &shape) {
  const Shape sizes(shape.begin(), shape.end());
  std::vector<int64_t> &strides = resultStrides.emplace_back();
  for (const SizeExpr &stride : rowMajorStrides(sizes))
    strides.push_back(*stride.constant());
  const size_t bytes = *(elementCount(sizes) * bytesOf(type)).constant();
  TW_TRY(std::byte *const data, memory.allocate(bytes));
  return TimedArray{{data, type, shape, strides}, {data, bytes}};
}

Status Trial::time(double seconds, const std::function<Status()> &beforeCall, Report &report) {
  Stopwatch stopwatch(timer->deviceClock(), report.kernels.size());
  std::vector<double> wholeCalls;
  std::vector<std::vector<Interval>> calls;
  const double turn = seconds / kRounds / 2;
  for (int round = 0; round < kRounds; ++round) {
    TW_CHECK(repeatFor(turn, [&] {
      return timer->sample(executable, std::min(turn, kSecondsOfSample)).map([&](double each) {
        wholeCalls.push_back(each);
      });
    }));
    TW_CHECK(repeatFor(turn, [&]() -> Status {
      TW_CHECK(beforeCall());
      TW_CHECK(call(stopwatch));
      TW_TRY(calls.emplace_back(), stopwatch.take());
      return {};
    }));
  }
  report.times = summarize(std::move(wholeCalls));
  summarize(calls, report.kernels);
  return {};
}

} // namespace tw::profile
