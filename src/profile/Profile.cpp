#include "profile/Profile.h"

#include "profile/Probes.h"
#include "profile/Trial.h"
#include "profile/cuda/Cores.h"
#include "profile/cuda/GpuCounters.h"
#include "target/MatrixInstructions.h"

#include <bit>
#include <map>

namespace tw::profile {
namespace {

using namespace runtime;

constexpr double kSecondsForEachCounter = 0.05;
constexpr double kMostCountedCalls = 1000;

/// Of a device, and of the counters that it has.
enum class Kind { Cpu, NvidiaGpu, Sim, OtherGpu };

Kind kindOf(const Device &device) {
  if (device.target().nvidia != nullptr)
    return device.gpuOrdinal() ? Kind::NvidiaGpu : Kind::Sim;
  return device.gpuOrdinal() ? Kind::OtherGpu : Kind::Cpu;
}

Kind kindOf(std::string_view counter) {
  if (counter.starts_with("sim."))
    return Kind::Sim;
  return counter.starts_with("gpu.") || counter.find("__") != counter.npos ? Kind::NvidiaGpu
                                                                           : Kind::Cpu;
}

class NoCounters final : public CounterSource {
  Result<std::vector<CounterInfo>> list() override {
    return fail(ErrorKind::Unsupported, "counters are read only on cpu, cuda and sim")
        .note("this device gives times and rooflines");
  }
  Status check(const std::string &) override { return {}; }
  std::vector<Reading> read(std::span<const std::string>, const Subject &) override { return {}; }
};

std::unique_ptr<CounterSource> countersOf(Device &device) {
  const Kind kind = kindOf(device);
  return kind == Kind::Cpu         ? cpuCounters()
         : kind == Kind::Sim       ? simCounters()
         : kind == Kind::NvidiaGpu ? gpuCounters(device)
                                   : std::make_unique<NoCounters>();
}

/// Another device's counter is no error, so that one list serves everywhere. A misspelled one is.
Status checkName(const std::string &name, Device &device, CounterSource &own) {
  const Kind kind = kindOf(name);
  if (kind == kindOf(device))
    return own.check(name);
  if (kind == Kind::Sim)
    return simCounters()->check(name);
  if (const NvidiaChip *chip = device.target().nvidia; kind == Kind::NvidiaGpu)
    return chip != nullptr ? gpuCounters(*chip)->check(name) : Status();
  const Status onCpu = cpuCounters()->check(name);
  return onCpu || !own.list() ? onCpu : unknownCounter(name, *own.list());
}

Obstacle wrongDevice(Kind counter, const Device &device) {
  constexpr std::array kOwners{"the CPU", "a real NVIDIA GPU", "the simulator"};
  constexpr std::array kDevices{"cpu", "cuda", "sim"};
  return {fmt::format("only {} has it, and the kernels run on {}",
                      kOwners[static_cast<int>(counter)], device.name()),
          fmt::format("use the device {}", kDevices[static_cast<int>(counter)])};
}

/// Notes what each kernel of a call is, and passes the news on.
class Describer final : public StepObserver {
public:
  Describer(const Executable &executable, std::vector<KernelReport> &kernels, StepObserver *next)
      : executable(executable), kernels(kernels), next(next) {}

  Status begin(const Step &step, const Alternative &chosen,
               std::span<const int64_t> symbols) override {
    KernelReport &kernel = kernels.emplace_back(KernelReport{step.name, step.lines});
    std::ranges::sort(kernel.lines, {}, [](auto &it) { return std::tie(it.file, it.line); });
    if (step.work) {
      kernel.flops = step.work->flops.evaluate(symbols);
      kernel.bytes = step.work->bytes.evaluate(symbols);
      kernel.arithmetic = step.work->arithmetic;
    }
    const NvidiaChip *chip = executable.device().target().nvidia;
    const bool isCpu = executable.device().target().cpu != nullptr;
    if (!isCpu && chip == nullptr && matrixInstructionsOf(executable.variant().target).empty() &&
        kernel.arithmetic != Arithmetic::F64)
      kernel.arithmetic = Arithmetic::F32;
    if (chip != nullptr && !chosen.launches.empty()) // A second launch only joins the parts.
      kernel.resources = resourcesOf(chosen.launches.front(), executable.variant(), symbols, *chip);
    return next != nullptr ? next->begin(step, chosen, symbols) : Status();
  }
  Status end() override { return next != nullptr ? next->end() : Status(); }

private:
  const Executable &executable;
  std::vector<KernelReport> &kernels;
  StepObserver *next;
};

/// Rounded down to two bits, so that a model's many kernels need few measurements.
int64_t footprintOf(const KernelReport &kernel) {
  constexpr uint64_t kSmallest = 16 << 10;
  const uint64_t bytes = std::max(static_cast<uint64_t>(kernel.bytes), kSmallest);
  const uint64_t step = std::bit_floor(bytes) / 2;
  return bytes / step * step;
}

/// A peak that cannot be had leaves the other kernels theirs.
Status addRooflines(Limits &limits, std::span<KernelReport> kernels) {
  Status status;
  std::map<Arithmetic, double> peaks;
  std::map<int64_t, double> bandwidths;
  for (KernelReport &kernel : kernels) {
    if (!isKnown(kernel.bytes))
      continue;
    const int64_t footprint = footprintOf(kernel);
    if (!peaks.contains(kernel.arithmetic)) {
      const Result<double> peak = limits.peak(kernel.arithmetic);
      peaks[kernel.arithmetic] = peak.value_or(kUnknown);
      if (!peak)
        status = Failure(peak.error());
    }
    if (!bandwidths.contains(footprint)) {
      TW_TRY(bandwidths[footprint], limits.bandwidth(footprint));
    }
    kernel.peak = peaks[kernel.arithmetic];
    kernel.bandwidth = bandwidths[footprint];
  }
  return status;
}

class Profiler {
public:
  Profiler(const Executable &executable, const Options &options)
      : executable(executable), options(options), device(executable.device()),
        source(countersOf(device)), report{.function = executable.signature().name,
                                           .target = executable.variant().target.str(),
                                           .device = device.name(),
                                           .deviceDescription = device.description()} {}

  Result<Report> run(std::span<const ArrayView> arguments) {
    TW_CHECK(chooseCounters());
    TW_TRY(trial, Trial::prepare(executable, arguments, options.where));
    TW_CHECK(kindOf(device) == Kind::Sim ? simulate() : measure());
    return std::move(report);
  }

private:
  Status chooseCounters() {
    const bool takesUsual = options.counters.empty() && kindOf(device) == Kind::Sim;
    for (const std::string &name : takesUsual ? usualSimCounters() : options.counters) {
      if (std::ranges::count(report.counters, name, &CounterReport::name) > 0)
        continue;
      TW_CHECK(checkName(name, device, *source));
      CounterReport &counter = report.counters.emplace_back(CounterReport{name});
      if (kindOf(name) == kindOf(device))
        readable.push_back(name);
      else
        counter.obstacle = wrongDevice(kindOf(name), device);
    }
    return {};
  }

  /// Simulating is slow and exact, so one call gives everything.
  Status simulate() {
    Status outcome;
    const auto call = [&](StepObserver &counter) {
      Describer describer(executable, report.kernels, &counter);
      return outcome = trial->call(describer);
    };
    const std::vector<Reading> readings = source->read(readable, {call});
    return outcome.map([&] { addCounters(readings); });
  }

  Status measure() {
    Describer describer(executable, report.kernels, nullptr);
    TW_CHECK(trial->call(describer));
    TW_TRY(const std::unique_ptr<Limits> limits, time());
    const double repeats = kSecondsForEachCounter / report.times.median;
    const Subject subject{[&](StepObserver &counter) { return trial->call(counter); },
                          report.kernels.size(),
                          static_cast<int64_t>(std::clamp(repeats, 1.0, kMostCountedCalls))};
    addCounters(readable.empty() || report.kernels.empty() ? std::vector<Reading>(readable.size())
                                                           : source->read(readable, subject));
    trial.reset(); // The probes need memory too.
    if (const Status measured = addRooflines(*limits, report.kernels); !measured)
      report.noRoofline = Obstacle::of(measured.error());
    return {};
  }

  /// Gives the device's limits.
  Result<std::unique_ptr<Limits>> time() {
    if (kindOf(device) == Kind::Cpu) {
      TW_CHECK(trial->time(options.seconds, [] { return Status(); }, report));
      return cpuLimits(*device.target().cpu);
    }
    // A GPU that had caught up with the host would count its wait for a kernel as that one's time.
    constexpr double kSecondsToQueueKernel = 25e-6;
    const double lead = kSecondsToQueueKernel * (report.kernels.size() + 2);
    TW_TRY(std::unique_ptr<Probes> probes, Probes::open(device));
    TW_CHECK(trial->time(options.seconds, [&] { return probes->stall(lead); }, report));
    return probes;
  }

  /// `readings` has one for each readable counter.
  void addCounters(const std::vector<Reading> &readings) {
    auto next = readings.begin();
    for (CounterReport &counter : report.counters) {
      const Reading *reading = counter.obstacle ? nullptr : &*next++;
      if (reading != nullptr && !*reading)
        counter.obstacle = Obstacle::of(reading->error());
      for (size_t index = 0; index < report.kernels.size(); ++index)
        report.kernels[index].counters.push_back(counter.obstacle ? kUnknown : (**reading)[index]);
    }
  }

  const Executable &executable;
  const Options &options;
  Device &device;
  std::unique_ptr<CounterSource> source;
  std::vector<std::string> readable; // those of the report's counters that the device has
  std::unique_ptr<Trial> trial;
  Report report;
};

} // namespace

Result<Report> profile(const Executable &executable, std::span<const ArrayView> arguments,
                       const Options &options) {
  if (!(options.seconds > 0) || std::isinf(options.seconds))
    return fail(ErrorKind::Input, "the seconds to profile for must be above 0, not {}",
                options.seconds);
  return Profiler(executable, options).run(arguments);
}

Result<std::vector<CounterInfo>> listCounters(Device &device) { return countersOf(device)->list(); }

Result<std::vector<CounterInfo>> listCounters(std::string_view target, std::string_view device) {
  TW_TRY(const Target resolved, resolveTarget(target, device));
  if (device.empty() && resolved.nvidia != nullptr && target.find(':') != target.npos)
    return gpuCounters(*resolved.nvidia)->list();
  TW_TRY(Device *const opened, openDevice(device, resolved));
  return listCounters(*opened);
}

std::string toText(std::span<const CounterInfo> counters) {
  std::string text;
  for (const CounterInfo &counter : counters)
    text += fmt::format("{:<40}  {}\n", counter.name, counter.description);
  return text;
}

} // namespace tw::profile
