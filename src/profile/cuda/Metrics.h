// CUPTI's metrics for one chip. None of this needs a GPU.
//
// A metric is a base and a suffix that says how to roll it up: dram__bytes_read and .sum.
#pragma once

#include "profile/Counters.h"
#include "profile/cuda/Cupti.h"

namespace tw::profile {

/// CUPTI's own name for what may be spelled gpu.NAME, gpu.cycles or gpu.clocks.
std::string metricOf(std::string_view name);

class Metrics {
public:
  /// `chip` is CUPTI's name, such as GH100. `availability` comes from a GPU, or is empty.
  static Result<std::unique_ptr<Metrics>> open(const cupti::Cupti &cupti, const std::string &chip,
                                               std::vector<uint8_t> availability = {});
  Metrics(const Metrics &) = delete;
  ~Metrics();

  /// Each base, with its most usual suffix.
  Result<std::vector<CounterInfo>> list() const;
  Status check(const std::string &name) const;

  /// How the GPU is to count some metrics.
  struct Configuration {
    std::vector<uint8_t> image;
    size_t passes = 0;
  };
  /// Only once, since CUPTI adds to the metrics that it has.
  Result<Configuration> configure(std::span<const char *> names) const;
  /// A value for each of the names, from what a GPU has counted in a range.
  Result<std::vector<double>> evaluate(std::span<const uint8_t> data, size_t range,
                                       std::span<const char *> names) const;

private:
  explicit Metrics(const cupti::Cupti &cupti) : cupti(cupti) {}

  const cupti::Cupti &cupti;
  std::vector<uint8_t> availability;
  cupti::Host host = nullptr;
  std::map<std::string, cupti::MetricType> bases;
};

} // namespace tw::profile
