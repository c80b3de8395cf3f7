#include "profile/cuda/Metrics.h"

#include <algorithm>

namespace tw::profile {
namespace {

using cupti::MetricType;

const char *usualSuffixOf(MetricType type) {
  return type == MetricType::Counter ? ".sum"
         : type == MetricType::Ratio ? ".ratio"
                                     : ".avg.pct_of_peak_sustained_elapsed";
}

} // namespace

std::string metricOf(std::string_view name) {
  constexpr std::string_view kPrefix = "gpu.";
  if (name == "gpu.cycles")
    return "gpu__cycles_elapsed.sum";
  if (name == "gpu.clocks")
    return "gpu__time_duration.sum";
  return std::string(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0));
}

Result<std::unique_ptr<Metrics>> Metrics::open(const cupti::Cupti &cupti, const std::string &chip,
                                               std::vector<uint8_t> availability) {
  std::unique_ptr<Metrics> metrics(new Metrics(cupti));
  metrics->availability = std::move(availability);
  cupti::HostInitialize opened{.type = cupti::ProfilerType::Range,
                               .chip = chip.c_str(),
                               .availability = metrics->availability.data()};
  if (!cupti.call(opened))
    return fail(ErrorKind::Device, "the installed CUPTI does not know the chip {}", chip)
        .note("run `pip install --upgrade nvidia-cuda-cupti`");
  metrics->host = opened.host;
  for (const MetricType type : {MetricType::Counter, MetricType::Ratio, MetricType::Throughput}) {
    cupti::BaseMetrics found{.host = opened.host, .type = type};
    TW_CHECK(cupti.call(found));
    for (const char *name : std::span(found.names, found.count))
      metrics->bases.emplace(name, type);
  }
  return metrics;
}

Metrics::~Metrics() {
  if (host != nullptr)
    std::ignore = cupti.call(cupti::HostDeinitialize{.host = host});
}

Result<std::vector<CounterInfo>> Metrics::list() const {
  std::vector<CounterInfo> all{{"gpu.cycles", "The same as " + metricOf("gpu.cycles")},
                               {"gpu.clocks", "The same as " + metricOf("gpu.clocks")}};
  for (const auto &[base, type] : bases) {
    cupti::MetricProperties properties{.host = host, .metric = base.c_str()};
    if (cupti.call(properties)) // Release 12.9 lists names that it then does not know.
      all.push_back({base + usualSuffixOf(type), properties.description});
  }
  return all;
}

Status Metrics::check(const std::string &name) const {
  const std::string metric = metricOf(name);
  // A base may have dots of its own, but only before its unit's "__".
  const auto base = bases.find(metric.substr(0, metric.find('.', metric.find("__"))));
  if (base == bases.end()) {
    TW_TRY(const std::vector<CounterInfo> all, list());
    return unknownCounter(name, all);
  }
  cupti::SubMetrics found{.host = host, .type = base->second, .metric = base->first.c_str()};
  TW_CHECK(cupti.call(found));
  std::vector<CounterInfo> forms;
  for (const char *suffix : std::span(found.suffixes, found.count))
    forms.push_back({base->first + suffix});
  return std::ranges::count(forms, metric, &CounterInfo::name) > 0 ? Status()
                                                                   : unknownCounter(name, forms);
}

Result<Metrics::Configuration> Metrics::configure(std::span<const char *> names) const {
  TW_CHECK(
      cupti.call(cupti::AddMetrics{.host = host, .names = names.data(), .count = names.size()}));
  cupti::ConfigImageSize size{.host = host};
  TW_CHECK(cupti.call(size));
  std::vector<uint8_t> image(size.bytes);
  TW_CHECK(
      cupti.call(cupti::ConfigImage{.host = host, .bytes = size.bytes, .image = image.data()}));
  cupti::PassCount count{.bytes = size.bytes, .image = image.data()};
  TW_CHECK(cupti.call(count));
  return Configuration{std::move(image), count.passes};
}

Result<std::vector<double>> Metrics::evaluate(std::span<const uint8_t> data, size_t range,
                                              std::span<const char *> names) const {
  std::vector<double> values(names.size());
  TW_CHECK(cupti.call(cupti::Evaluate{.host = host,
                                      .data = data.data(),
                                      .bytes = data.size(),
                                      .range = range,
                                      .names = names.data(),
                                      .count = names.size(),
                                      .values = values.data()}));
  return values;
}

} // namespace tw::profile
