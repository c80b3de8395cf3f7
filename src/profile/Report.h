// What a profile found, and the forms in which it is shown.
#pragma once

#include "runtime/Module.h"

#include <cmath>

namespace tw::profile {

/// A figure that could not be had. What is computed from it is unknown too.
inline constexpr double kUnknown = NAN;
inline bool isKnown(double figure) { return std::isfinite(figure); }

/// Of many samples, in seconds.
struct Times {
  double median = kUnknown;
  double least = kUnknown;
  double lowerQuartile = kUnknown;
  double upperQuartile = kUnknown;
  int64_t samples = 0;
};

struct Interval {
  double start = 0;
  double seconds = 0;
};

/// What a GPU kernel takes of a core.
struct Resources {
  int registers = 0; // for each thread
  int threads = 0;   // in each block
  int64_t sharedBytes = 0;
  /// The share of a core's warps that can be resident at once.
  double occupancy = kUnknown;
};

struct KernelReport {
  std::string name;
  std::vector<SourceLocation> lines;
  double flops = kUnknown;
  double bytes = kUnknown;
  runtime::Arithmetic arithmetic = runtime::Arithmetic::F32;
  Times times;
  /// The roofline, per second: the peak for its arithmetic, and the bandwidth at its footprint.
  double peak = kUnknown;
  double bandwidth = kUnknown;
  /// Within the call that took the median time.
  Interval typical;
  std::optional<Resources> resources;
  /// For one call, in the order of the report's counters.
  std::vector<double> counters;

  bool hasRoofline() const { return isKnown(flops / peak + bytes / bandwidth); }
  bool isComputeBound() const { return flops / peak > bytes / bandwidth; }
  /// "compute" or "memory"; null without a roofline.
  const char *bound() const;
  /// The least time that the roofline allows.
  double limitSeconds() const;
  double share() const { return limitSeconds() / times.median; }
  /// As "model.py:3-5,9 layers.py:12".
  std::string source() const;
};

/// Why something could not be measured.
struct Obstacle {
  std::string reason;
  std::string remedy;

  static Obstacle of(const Error &error);
};

struct CounterReport {
  std::string name; // as it was asked for
  std::optional<Obstacle> obstacle;
};

struct Report {
  std::string function;
  std::string target;
  std::string device;
  std::string deviceDescription;
  /// Of a whole call that nothing observes.
  Times times;
  std::vector<KernelReport> kernels;
  std::vector<CounterReport> counters;
  std::optional<Obstacle> noRoofline;
};

std::string toTable(const Report &report);
std::string toJson(const Report &report);
/// In the Trace Event Format, which Perfetto opens.
std::string toTrace(const Report &report);
/// The roofline.
std::string toSvg(const Report &report);

/// With three digits, or all of those before the point.
std::string formatFigure(double figure);

} // namespace tw::profile
