// Counters come from three sources, and a name says which:
//
//   sim.global_load_bytes                  the simulator
//   dram__bytes_read.sum, gpu.cycles       CUPTI
//   cycles, mem_load_retired.l1_miss       the Linux kernel
#pragma once

#include "runtime/StepObserver.h"

#include <functional>

namespace tw::profile {

struct CounterInfo {
  std::string name;
  std::string description;
};

/// What is counted.
struct Subject {
  /// Makes one whole call, and waits for it. Each has the same arguments and does the same.
  std::function<Status(runtime::StepObserver &)> call;
  size_t kernels = 0;
  /// How many calls a mean is to be taken over, where counts vary.
  int64_t repeats = 1;
};

/// A value for each kernel, for one call. An error says why there are none, and its notes what to
/// do about that.
using Reading = Result<std::vector<double>>;

class CounterSource {
public:
  virtual ~CounterSource() = default;
  virtual Result<std::vector<CounterInfo>> list() = 0;
  /// Fails only if there is surely no such counter.
  virtual Status check(const std::string &name) = 0;
  /// A reading for each of the names, which have been checked.
  virtual std::vector<Reading> read(std::span<const std::string> names, const Subject &subject) = 0;
};

/// Of the calling thread and the pool's workers together.
std::unique_ptr<CounterSource> cpuCounters();
std::unique_ptr<CounterSource> simCounters();
/// Those of the simulator that a report has unless others are asked for.
std::vector<std::string> usualSimCounters();

/// Names those of `known` that are nearest to `name`.
Failure unknownCounter(std::string_view name, std::span<const CounterInfo> known);

} // namespace tw::profile
