#include "runtime/Timer.h"

#include "runtime/gpu/GpuDevice.h"

#include <algorithm>
#include <chrono>

namespace tw::runtime {
namespace {

/// Twice the largest cache of any GPU that we know.
constexpr int64_t kRotatedBytes = int64_t{256} << 20;
constexpr int64_t kMostCopies = 256;

/// Where the memory of `array` starts, in a copy whose first element is that of `view`.
std::byte *memoryOf(const ArrayView &view, const TimedArray &array) {
  return static_cast<std::byte *>(view.data) -
         (static_cast<std::byte *>(array.view.data) - array.memory.data());
}

} // namespace

Result<double> DeviceClock::time(const std::function<Status()> &queue) {
  const Status queued = mark().and_then(queue).and_then([&] { return mark(); });
  TW_TRY(const std::vector<double> marks, takeMarks());
  return queued.map([&] { return marks.back(); });
}

Result<Timer> Timer::create(Device &device, std::vector<TimedArray> arguments,
                            std::vector<TimedArray> results) {
  Timer timer;
  timer.argumentCount = arguments.size();
  timer.arrays = std::move(arguments);
  timer.arrays.insert(timer.arrays.end(), results.begin(), results.end());
  if (device.target().backend != BackendKind::Cpu) {
    TW_TRY(timer.clock, openClock(device));
  }
  int64_t bytes = 1;
  for (const TimedArray &array : timer.arrays)
    bytes += std::ssize(array.memory);
  const int64_t copies =
      device.gpuOrdinal() ? std::min(ceilDiv(kRotatedBytes, bytes), kMostCopies) : 1;
  while (std::ssize(timer.copies) < copies)
    TW_CHECK(timer.addCopy());
  return timer;
}

Status Timer::addCopy() {
  std::vector<ArrayView> &views = copies.emplace_back();
  for (const TimedArray &array : arrays) {
    ArrayView &view = views.emplace_back(array.view);
    if (!clock || array.memory.empty())
      continue;
    TW_TRY(std::byte *const memory, clock->allocateLike(array.memory));
    TW_CHECK(clock->upload(memory, array.memory));
    view.data = memory + (static_cast<std::byte *>(array.view.data) - array.memory.data());
  }
  return {};
}

Result<double> Timer::run(const Executable &executable) {
  turn = 0;
  for (size_t index = argumentCount; clock && index < arrays.size(); ++index)
    TW_CHECK(clock->upload(memoryOf(copies[0][index], arrays[index]), arrays[index].memory));
  TW_TRY(const double seconds, timeCalls(executable, 1));
  for (size_t index = argumentCount; clock && index < arrays.size(); ++index)
    TW_CHECK(clock->download(arrays[index].memory, memoryOf(copies[0][index], arrays[index])));
  return seconds;
}

Status Timer::observe(const Executable &executable, StepObserver &observer) {
  const Status called =
      callNext(executable, {.arraysOnDevice = clock != nullptr, .observer = &observer});
  const Status finished = executable.device().synchronize(nullptr);
  return called ? finished : called;
}

Status Timer::callNext(const Executable &executable, const CallOptions &options) {
  const std::span<const ArrayView> views = copies[turn++ % copies.size()];
  return executable.call(views.first(argumentCount), views.subspan(argumentCount), options);
}

Result<double> Timer::timeCalls(const Executable &executable, int64_t calls) {
  const CallOptions options{.arraysOnDevice = clock != nullptr};
  const auto callAll = [&]() -> Status {
    for (int64_t call = 0; call < calls; ++call)
      TW_CHECK(callNext(executable, options));
    return {};
  };
  if (clock)
    return clock->time(callAll);
  const auto start = std::chrono::steady_clock::now();
  TW_CHECK(callAll());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Result<double> Timer::sample(const Executable &executable, double duration) {
  // The shorter runs on the way wake the threads and fill the caches.
  for (int64_t calls = 1;;) {
    TW_TRY(const double seconds, timeCalls(executable, calls));
    if (seconds >= duration / 2)
      return seconds / static_cast<double>(calls);
    calls *= static_cast<int64_t>(std::min(duration / seconds, 16.0));
  }
}

} // namespace tw::runtime
