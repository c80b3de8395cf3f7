#include "profile/cuda/GpuCounters.h"

#include "profile/Report.h"
#include "profile/cuda/Cores.h"
#include "runtime/cuda/CudaDevice.h"

namespace tw::profile {
namespace {

using cupti::Cupti;

/// One use of the range profiler. Each range is named by its kernel's number.
class Session final : public runtime::StepObserver {
public:
  explicit Session(const Cupti &cupti) : cupti(cupti) {}
  Session(const Session &) = delete;
  ~Session() override {
    if (profiler != nullptr)
      std::ignore = cupti.call(cupti::Disable{.profiler = profiler});
  }

  Status open(cuda::Context context, Metrics::Configuration chosen, std::span<const char *> names,
              size_t ranges) {
    configuration = std::move(chosen);
    cupti::Enable enabled{.context = context};
    TW_CHECK(cupti.call(enabled));
    profiler = enabled.profiler;
    cupti::DataSize size{.profiler = profiler,
                         .names = names.data(),
                         .count = names.size(),
                         .mostRanges = ranges,
                         .mostNodes = static_cast<uint32_t>(ranges)};
    TW_CHECK(cupti.call(size));
    data.resize(size.bytes);
    TW_CHECK(cupti.call(
        cupti::DataInitialize{.profiler = profiler, .bytes = data.size(), .data = data.data()}));
    return cupti.call(cupti::SetConfig{.profiler = profiler,
                                       .imageBytes = configuration.image.size(),
                                       .image = configuration.image.data(),
                                       .dataBytes = data.size(),
                                       .data = data.data(),
                                       .mostRanges = ranges,
                                       .levels = 1,
                                       .lowestLevel = 1,
                                       .level = 1});
  }

  /// Gives what was counted.
  Result<std::span<const uint8_t>> replay(const Subject &subject) {
    for (size_t pass = 0; pass <= configuration.passes; ++pass) {
      kernel = 0;
      TW_CHECK(cupti.call(cupti::Start{.profiler = profiler}));
      const Status called = subject.call(*this);
      cupti::Stop stop{.profiler = profiler};
      const Status stopped = cupti.call(stop);
      TW_CHECK(Status(called ? stopped : called));
      if (stop.isLastPass != 0)
        return decode();
    }
    return fail(ErrorKind::Device, "CUPTI asks for more than the {} passes that it announced",
                configuration.passes)
        .note("count fewer metrics at once");
  }

  Status begin(const runtime::Step &, const runtime::Alternative &,
               std::span<const int64_t>) override {
    rangeName = std::to_string(kernel++);
    return cupti.call(cupti::PushRange{.profiler = profiler, .name = rangeName.c_str()});
  }
  Status end() override { return cupti.call(cupti::PopRange{.profiler = profiler}); }

private:
  Result<std::span<const uint8_t>> decode() {
    cupti::Decode decoded{.profiler = profiler};
    TW_CHECK(cupti.call(decoded));
    if (decoded.rangesDropped > 0)
      return fail(ErrorKind::Device, "CUPTI dropped the counts of {} kernels",
                  decoded.rangesDropped)
          .note("count fewer metrics at once");
    return data;
  }

  const Cupti &cupti;
  cupti::Profiler profiler = nullptr;
  Metrics::Configuration configuration;
  std::vector<uint8_t> data;
  size_t kernel = 0;
  std::string rangeName;
};

Result<std::unique_ptr<Metrics>> metricsOf(const NvidiaChip &chip) {
  TW_TRY(const Cupti *cupti, cupti::installed());
  const CoreRecord *core = coreRecordOf(chip);
  if (core == nullptr)
    return fail(ErrorKind::Device, "the counters of {} are not known", chip.name)
        .note("ask on a machine that has such a GPU, of sm_75 or later");
  return Metrics::open(*cupti, core->cuptiName);
}

class GpuCounters final : public CounterSource {
public:
  GpuCounters(const NvidiaChip &chip, runtime::Device *device) : chip(chip), device(device) {}

  Result<std::vector<CounterInfo>> list() override {
    TW_TRY(const Metrics *known, catalog());
    return known->list();
  }

  Status check(const std::string &name) override {
    const Result<const Metrics *> known = catalog();
    return known ? (*known)->check(name) : Status();
  }

  std::vector<Reading> read(std::span<const std::string> names, const Subject &subject) override {
    const auto kernels = count(names, subject);
    if (!kernels)
      return {names.size(), Failure(kernels.error())};
    std::vector<Reading> readings(names.size());
    for (const std::vector<double> &values : *kernels)
      for (size_t index = 0; index < names.size(); ++index)
        readings[index]->push_back(values[index]);
    return readings;
  }

private:
  /// The GPU's own, or else those of a typical chip of its kind.
  Result<const Metrics *> catalog() {
    if (!opened) {
      opened = device != nullptr ? metricsOfDevice(false) : metricsOf(chip);
      if (!*opened && device != nullptr)
        opened = metricsOf(chip);
    }
    return opened->map([](const auto &metrics) -> const Metrics * { return metrics.get(); });
  }

  /// Asking which counters are free takes the same permission as counting.
  Result<std::unique_ptr<Metrics>> metricsOfDevice(bool isForCounting) const {
    TW_TRY(const Cupti *cupti, cupti::installed());
    TW_CHECK(cupti->call(cupti::Initialize{}));
    cupti::ChipName named{.device = static_cast<size_t>(*device->gpuOrdinal())};
    TW_CHECK(cupti->call(named));
    std::vector<uint8_t> image;
    if (isForCounting) {
      cupti::CounterAvailability availability{}; // of the current context: its size, then itself
      TW_CHECK(cupti->call(availability));
      image.resize(availability.bytes);
      availability.image = image.data();
      TW_CHECK(cupti->call(availability));
    }
    return Metrics::open(*cupti, named.name, std::move(image));
  }

  Result<std::vector<std::vector<double>>> count(std::span<const std::string> names,
                                                 const Subject &subject) const {
    TW_TRY(const Cupti *cupti, cupti::installed());
    if (device == nullptr)
      return fail(ErrorKind::Device, "only a real GPU has it").note("use the device cuda");
    std::vector<std::string> spelled;
    spelled.reserve(names.size()); // so that the pointers last
    std::vector<const char *> pointers;
    for (const std::string &name : names)
      pointers.push_back(spelled.emplace_back(metricOf(name)).c_str());

    const cuda::Gpu &gpu = cuda::nvidiaGpuOf(*device);
    std::vector<std::vector<double>> kernels;
    TW_CHECK(gpu.within([&]() -> Status {
      TW_TRY(const auto metrics, metricsOfDevice(true));
      TW_TRY(kernels, countRanges(*cupti, gpu.primaryContext(), *metrics, pointers, subject));
      return {};
    }));
    return kernels;
  }

  const NvidiaChip &chip;
  runtime::Device *device;
  std::optional<Result<std::unique_ptr<Metrics>>> opened;
};

} // namespace

std::unique_ptr<CounterSource> gpuCounters(const NvidiaChip &chip) {
  return std::make_unique<GpuCounters>(chip, nullptr);
}

std::unique_ptr<CounterSource> gpuCounters(runtime::Device &gpu) {
  return std::make_unique<GpuCounters>(*gpu.target().nvidia, &gpu);
}

Result<std::vector<std::vector<double>>> countRanges(const Cupti &cupti, cuda::Context context,
                                                     const Metrics &metrics,
                                                     std::span<const char *> names,
                                                     const Subject &subject) {
  TW_TRY(Metrics::Configuration configuration, metrics.configure(names));
  Session session(cupti);
  TW_CHECK(session.open(context, std::move(configuration), names, subject.kernels));
  TW_TRY(const std::span<const uint8_t> data, session.replay(subject));

  cupti::DataInfo info{.data = data.data(), .bytes = data.size()};
  TW_CHECK(cupti.call(info));
  std::vector kernels(subject.kernels, std::vector(names.size(), kUnknown));
  for (size_t range = 0; range < info.ranges; ++range) {
    cupti::RangeInfo named{
        .data = data.data(), .bytes = data.size(), .range = range, .delimiter = "/"};
    TW_CHECK(cupti.call(named));
    if (const size_t kernel = std::strtoull(named.name, nullptr, 10); kernel < kernels.size()) {
      TW_TRY(kernels[kernel], metrics.evaluate(data, range, names));
    }
  }
  return kernels;
}

} // namespace tw::profile
