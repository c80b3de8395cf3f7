// Each event gets calls of its own, so events never compete for the processor's few counters.
#include "profile/cpu/Events.h"

#include "runtime/cpu/ThreadPool.h"

#include <unistd.h>

#include <cstring>

namespace tw::profile {
namespace {

Failure cannotOpen(int error, const perf_event_attr &event) {
  if (error == EACCES || error == EPERM)
    return fail(ErrorKind::Device, "this process has no permission to count it")
        .note("run `sysctl kernel.perf_event_paranoid={}`, or give the process or its container "
              "CAP_PERFMON",
              event.exclude_kernel ? 2 : 1);
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
    return fail(ErrorKind::Device, "the processor does not offer it here; a virtual machine often "
                                   "has no hardware counters")
        .note("use bare metal or a virtual machine with a PMU, or count software events such as "
              "task-clock");
  return fail(ErrorKind::Device, "perf_event_open failed: {}", std::strerror(error))
      .note("`perf stat -e NAME true` shows whether Linux can count it for a thread");
}

struct Count {
  uint64_t value = 0;
  uint64_t timeEnabled = 0;
  uint64_t timeRunning = 0; // less, while another program has the counter

  void add(const Count &other, int sign) {
    value += sign * other.value;
    timeEnabled += sign * other.timeEnabled;
    timeRunning += sign * other.timeRunning;
  }
};

/// One event on several threads, summed for each kernel over any number of calls.
class Tally final : public runtime::StepObserver {
public:
  explicit Tally(size_t kernels) : counts(kernels) {}
  Tally(const Tally &) = delete;
  ~Tally() override {
    for (const int descriptor : descriptors)
      close(descriptor);
  }

  Status open(perf_event_attr event, pid_t thread) {
    event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    const int descriptor = perf_event_open(&event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
      return cannotOpen(errno, event);
    descriptors.push_back(descriptor);
    return {};
  }

  /// The thread that was opened last is read nearest to the kernel.
  Status begin(const runtime::Step &, const runtime::Alternative &,
               std::span<const int64_t>) override {
    for (const int descriptor : descriptors)
      TW_CHECK(read(descriptor, -1));
    return {};
  }
  Status end() override {
    for (size_t index = descriptors.size(); index-- > 0;)
      TW_CHECK(read(descriptors[index], 1));
    kernel = (kernel + 1) % counts.size();
    return {};
  }

  Reading means(int64_t calls) const {
    std::vector<double> values;
    for (const Count &count : counts) {
      if (count.timeRunning == 0)
        return fail(ErrorKind::Device, "the processor's counters were all taken")
            .note("stop other profilers, or run `sysctl kernel.nmi_watchdog=0`");
      values.push_back(static_cast<double>(count.value) * count.timeEnabled / count.timeRunning /
                       calls);
    }
    return values;
  }

private:
  Status read(int descriptor, int sign) {
    Count now;
    if (::read(descriptor, &now, sizeof now) != sizeof now)
      return fail(ErrorKind::Device, "Linux has stopped counting it").note("stop other profilers");
    counts[kernel].add(now, sign);
    return {};
  }

  std::vector<int> descriptors;
  std::vector<Count> counts; // by kernel
  size_t kernel = 0;
};

Reading count(const std::string &name, const Subject &subject) {
  TW_TRY(const perf_event_attr event, findEvent(name));
  Tally tally(subject.kernels);
  for (const pid_t worker : runtime::ThreadPool::shared().workers())
    TW_CHECK(tally.open(event, worker));
  TW_CHECK(tally.open(event, gettid()));
  for (int64_t call = 0; call < subject.repeats; ++call)
    TW_CHECK(subject.call(tally));
  return tally.means(subject.repeats);
}

class CpuCounters final : public CounterSource {
public:
  Result<std::vector<CounterInfo>> list() override {
    std::vector<CounterInfo> events = commonEvents();
    for (CounterInfo &event : events)
      if (const Status opened = Tally(0).open(*findEvent(event.name), gettid()); !opened)
        event.description += " (unavailable here)";
    for (CounterInfo &event : modelEvents())
      events.push_back(std::move(event));
    return events;
  }

  Status check(const std::string &name) override {
    const Result<perf_event_attr> event = findEvent(name);
    if (event || event.error().kind != ErrorKind::Input)
      return {};
    return unknownCounter(name, *list());
  }

  std::vector<Reading> read(std::span<const std::string> names, const Subject &subject) override {
    std::vector<Reading> readings;
    for (const std::string &name : names)
      readings.push_back(count(name, subject));
    return readings;
  }
};

} // namespace

std::unique_ptr<CounterSource> cpuCounters() { return std::make_unique<CpuCounters>(); }

} // namespace tw::profile
