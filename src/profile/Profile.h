// Says of each kernel of a function how fast it is, how fast it could be, and what holds it back.
//
//   TW_TRY(const Report report, profile(*executable, arguments, {.counters = {"cycles"}}));
//   fmt::print("{}", toTable(report));
//
// Kernels are measured within whole calls, so each finds the caches as it would in use. Times come
// from calls without counters. It needs no compiler: the module has each kernel's work and lines.
#pragma once

#include "profile/Counters.h"
#include "profile/Report.h"
#include "runtime/Executable.h"

namespace tw::profile {

struct Options {
  /// With none, the simulator gives its usual ones.
  std::vector<std::string> counters;
  /// About how long the timed calls take in all.
  double seconds = 0.3;
  /// Where the arguments are, and the stream whose work produces them.
  runtime::CallOptions where;
};

/// Nothing of the caller's is written. A counter that does not exist is an error, and one that
/// cannot be read is reported with its obstacle.
Result<Report> profile(const runtime::Executable &executable, std::span<const ArrayView> arguments,
                       const Options &options);

Result<std::vector<CounterInfo>> listCounters(runtime::Device &device);
/// Either may be empty, as for resolveTarget. A target that names its chip needs no GPU.
Result<std::vector<CounterInfo>> listCounters(std::string_view target, std::string_view device);
/// A line for each.
std::string toText(std::span<const CounterInfo> counters);

} // namespace tw::profile
