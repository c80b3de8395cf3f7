// Runs and times any number of executables that take the same arrays.
//
//   TW_TRY(Timer timer, Timer::create(device, arguments, results));
//   TW_CHECK(timer.run(*executable));                         // the results are now on the host
//   TW_TRY(double seconds, timer.sample(*executable, 1e-3));  // for one call, from about 1 ms of
//   them
//
// A CPU uses the arrays where they are, so they stay in its caches if they fit. A GPU is timed with
// events, and takes turns with as many copies of the arrays as push each other out of its cache.
#pragma once

#include "runtime/Executable.h"

namespace tw::runtime {

/// A host array, and the memory around it that a device's copy has too.
struct TimedArray {
  ArrayView view;
  std::span<std::byte> memory; // empty for a scalar
};

/// What timing needs of a device that has memory of its own.
class DeviceClock {
public:
  virtual ~DeviceClock() = default;
  /// It lasts as long as the clock, and is aligned as `host` is, up to kBufferAlignment.
  virtual Result<std::byte *> allocateLike(std::span<const std::byte> host) = 0;
  virtual Status upload(std::byte *to, std::span<const std::byte> from) = 0;
  virtual Status download(std::span<std::byte> to, const std::byte *from) = 0;
  /// Has the device note when it gets to this point of the default stream.
  virtual Status mark() = 0;
  /// Waits for the stream. Gives the seconds from the first mark to each, and forgets them.
  virtual Result<std::vector<double>> takeMarks() = 0;

  /// The seconds that the device takes for the work that `queue` puts on the default stream.
  Result<double> time(const std::function<Status()> &queue);
};

class Timer {
public:
  /// The arrays must outlive it. In the simulator, its times are those of simulating.
  static Result<Timer> create(Device &device, std::vector<TimedArray> arguments,
                              std::vector<TimedArray> results);

  /// One call, and its seconds. The results' memory goes to the device first, and then comes back.
  Result<double> run(const Executable &executable);
  /// The seconds for one call, from enough calls in a row to take about `duration`.
  Result<double> sample(const Executable &executable, double duration);
  /// One call, which is done when this returns.
  Status observe(const Executable &executable, StepObserver &observer);

  /// Null on the CPU.
  DeviceClock *deviceClock() const { return clock.get(); }

private:
  Timer() = default;
  Status addCopy();
  Status callNext(const Executable &executable, const CallOptions &options);
  Result<double> timeCalls(const Executable &executable, int64_t calls);

  std::unique_ptr<DeviceClock> clock; // null on the CPU
  std::vector<TimedArray> arrays;     // the arguments, then the results
  size_t argumentCount = 0;
  std::vector<std::vector<ArrayView>> copies; // of all arrays, as the device sees them
  size_t turn = 0;
};

} // namespace tw::runtime
