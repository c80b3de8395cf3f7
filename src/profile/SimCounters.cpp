#include "profile/Counters.h"

#include "runtime/cuda/CudaDriver.h"
#include "sim/isa/Opcodes.h"

#include <algorithm>
#include <set>

namespace tw::profile {
namespace {

constexpr std::string_view kPrefix = "sim.";

struct SimCounter {
  std::string_view name;
  std::string_view description;
  std::string_view key = name; // in the simulator
};

constexpr std::array<SimCounter, 10> kCounters{{
    {"global_load_bytes", "Bytes that threads loaded from global memory"},
    {"global_store_bytes", "Bytes that threads stored to global memory"},
    {"global_load_sectors", "Distinct 32-byte sectors in each warp's loads"},
    {"global_store_sectors", "Distinct 32-byte sectors in each warp's stores"},
    {"shared_load_bytes", "Bytes that threads loaded from shared memory"},
    {"shared_store_bytes", "Bytes that threads stored to shared memory"},
    {"bank_conflicts", "Extra passes over the banks of shared memory", "shared_bank_conflicts"},
    {"instructions", "Warp instructions"},
    {"shared_bank_conflicts", "The same as sim.bank_conflicts"},
    {"uninitialized_reads", "Reads of unwritten bytes that made no difference"},
}};
constexpr size_t kUsualCount = 8;

/// The simulator has run a kernel by the time that it is launched.
struct Collector final : runtime::StepObserver {
  Status begin(const runtime::Step &, const runtime::Alternative &,
               std::span<const int64_t>) override {
    cuda::linkedSimulator->takeCounters();
    return {};
  }
  Status end() override {
    kernels.push_back(cuda::linkedSimulator->takeCounters());
    return {};
  }

  std::vector<std::map<std::string, int64_t>> kernels;
};

class SimCounters final : public CounterSource {
public:
  Result<std::vector<CounterInfo>> list() override {
    std::vector<CounterInfo> all;
    all.reserve(kCounters.size());
    for (const SimCounter &counter : kCounters)
      all.push_back({fmt::format("{}{}", kPrefix, counter.name), std::string(counter.description)});
    std::set<std::string_view> opcodes;
    for (const sim::Opcode &opcode : sim::opcodes())
      opcodes.insert(opcode.name);
    for (const std::string_view opcode : opcodes)
      all.push_back({fmt::format("{}instructions.{}", kPrefix, opcode),
                     fmt::format("Warp instructions that are {}", opcode)});
    return all;
  }

  Status check(const std::string &name) override {
    const std::vector<CounterInfo> all = *list();
    return std::ranges::count(all, name, &CounterInfo::name) > 0 ? Status()
                                                                 : unknownCounter(name, all);
  }

  std::vector<Reading> read(std::span<const std::string> names, const Subject &subject) override {
    Collector collector;
    if (const Status called = subject.call(collector); !called)
      return {names.size(), Failure(called.error())};
    std::vector<Reading> readings;
    for (const std::string_view name : names) {
      const std::string_view own = name.substr(kPrefix.size());
      const auto *listed = std::ranges::find(kCounters, own, &SimCounter::name);
      std::vector<double> &values = *readings.emplace_back();
      for (auto &counted : collector.kernels)
        values.push_back(counted[std::string(listed != kCounters.end() ? listed->key : own)]);
    }
    return readings;
  }
};

} // namespace

std::unique_ptr<CounterSource> simCounters() { return std::make_unique<SimCounters>(); }

std::vector<std::string> usualSimCounters() {
  std::vector<std::string> names;
  for (const SimCounter &counter : std::span(kCounters).first(kUsualCount))
    names.push_back(fmt::format("{}{}", kPrefix, counter.name));
  return names;
}

} // namespace tw::profile
