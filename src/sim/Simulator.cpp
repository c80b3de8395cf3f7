#include "sim/Simulator.h"

#include "runtime/Device.h"
#include "runtime/cpu/ThreadPool.h"
#include "sim/exec/Cluster.h"
#include "sim/ptx/Parser.h"
#include "support/Forks.h"

#include <algorithm>
#include <cfenv>
#include <charconv>
#include <cstdio>
#include <ranges>

namespace tw::sim {
namespace {

constexpr Dim3 kLargestGrid{0x7FFFFFFF, 65535, 65535};
constexpr Dim3 kLargestBlock{1024, 1024, 64};
constexpr Dim3 kLargestCluster{8, 8, 8};

/// On first use, since the work for one kernel grows with the size of its whole module.
const Kernel *linked(Kernel &kernel) {
  const NoForks noForks;
  static std::mutex mutex;
  if (const std::scoped_lock lock(mutex); kernel.dynamicSharedStart == 0)
    kernel.program->link(kernel);
  return &kernel;
}

bool isWithin(Dim3 sizes, Dim3 largest) {
  return sizes.x - 1 < largest.x && sizes.y - 1 < largest.y && sizes.z - 1 < largest.z;
}

std::vector<std::byte> packParameters(const Function &entry, const void *const *values) {
  std::vector<std::byte> bytes(entry.parameters.empty() ? 0 : entry.parameters.back().end());
  for (const Extent &parameter : entry.parameters)
    std::memcpy(bytes.data() + parameter.start, *values++, parameter.size);
  return bytes;
}

/// One try at running all blocks. It ends early if the ledger asks for another.
class Attempt {
public:
  explicit Attempt(Launch &launch) : launch(launch) {}

  Result<Counters> run(int threads) && {
    const uint64_t self = reinterpret_cast<uintptr_t>(this);
    const auto work = [](const uint64_t *attempt, int64_t, int64_t, void *) {
      reinterpret_cast<Attempt *>(*attempt)->runBlocks();
    };
    if (launch.ledger.isSerial())
      runBlocks();
    else
      runtime::ThreadPool::shared().run({work, &self, threads}, nullptr);
    if (error)
      return Failure(std::move(*error));
    return std::move(counters);
  }

private:
  /// Blocks are taken in order, so one may wait for an earlier one, as on a GPU.
  void runBlocks() {
    const uint64_t count = launch.options.grid.count() / launch.cluster().count();
    uint64_t number = nextCluster++;
    if (number >= count)
      return;
    std::fenv_t callers; // which may flush subnormals, or round in another direction
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
    Cluster cluster(launch);
    for (; number < count && !cluster.isStopped; number = nextCluster++)
      cluster.run(number);
    cluster.races.finishLaunch();
    std::fesetenv(&callers);

    const std::scoped_lock lock(mutex);
    cluster.tally.addTo(counters);
    if (cluster.error && !launch.ledger.isSerial())
      launch.ledger.requestSerial();
    else if (cluster.error)
      error = std::move(cluster.error);
  }

  Launch &launch;
  std::atomic<uint64_t> nextCluster = 0;
  std::mutex mutex;
  Counters counters;
  std::optional<Error> error;
};

/// Runs the launch from its start, and leaves its writes in memory even if it faults.
Result<Counters> runAfresh(Launch &launch, int threads) {
  while (true) {
    launch.ledger.rollBack();
    launch.uninitialized.count = 0;
    launch.printed.clear();
    Result<Counters> outcome = Attempt(launch).run(threads);
    if (!launch.ledger.mustRestart())
      return outcome;
  }
}

/// All that can be seen of a run.
std::string describeEnd(const Launch &launch, const Result<Counters> &outcome) {
  if (!outcome)
    return fmt::format("{} {}", outcome.error().message, fmt::join(outcome.error().notes, " "));
  std::string end = std::to_string(launch.ledger.digest());
  for (const auto &[block, text] : launch.printed)
    end += text;
  return end;
}

/// Does what UninitializedReads.h describes, for a launch that has just ended with `outcome`.
Result<Counters> judgeUninitializedReads(Launch &launch, int threads, Result<Counters> outcome) {
  UninitializedReads &reads = launch.uninitialized;
  if (outcome)
    (*outcome)["uninitialized_reads"] = reads.count;
  const std::string end = describeEnd(launch, outcome);
  const auto matter = [&](int64_t count) {
    reads.replaced = count;
    return describeEnd(launch, runAfresh(launch, threads)) != end;
  };
  // Beside poison, which is negative or NaN, these are zero and large in every type.
  for (const std::byte filler : {std::byte{0}, std::byte{0x5A}}) {
    reads.filler = filler;
    if (!matter(INT64_MAX))
      continue;
    launch.ledger.requestSerial(); // which numbers the reads
    int64_t enough = 1;
    while (!matter(enough))
      enough *= 2;
    const auto counts = std::views::iota(enough / 2 + 1, enough);
    const auto fewest = std::ranges::partition_point(counts, std::not_fn(matter));
    reads.reported = reads.replaced = enough / 2 + (fewest - counts.begin());
    return runAfresh(launch, threads);
  }
  return outcome;
}

} // namespace

Module::Module() : program(std::make_unique<Program>()) {}

Module::~Module() {
  for (Address variable : program->globalVariables)
    program->memory->release(variable);
}

Result<std::unique_ptr<Module>> Module::load(std::string text, std::string name,
                                             DeviceMemory &memory) {
  std::unique_ptr<Module> module(new Module);
  module->program->text = std::move(text);
  module->program->name = std::move(name);
  module->program->memory = &memory;
  TW_CHECK(parse(*module->program));
  return module;
}

Result<const Kernel *> Module::kernel(std::string_view name) const {
  std::vector<std::string_view> names;
  for (Kernel &kernel : program->kernels) {
    if (kernel.entry->name == name)
      return linked(kernel);
    names.push_back(kernel.entry->name);
  }
  return fail(ErrorKind::Input, "there is no kernel '{}'", name)
      .at({program->name})
      .note("its kernels are: {}", fmt::join(names, ", "));
}

int Module::sm() const {
  const std::string_view target = program->target;
  int number = 0;
  std::from_chars(target.data() + (target.find('_') + 1), target.data() + target.size(), number);
  return number;
}

Status checkLaunch(const Kernel &kernel, const LaunchOptions &options, const GpuLimits &limits) {
  const auto refuse = [&](const std::string &why) {
    return fail(ErrorKind::Simulation, "cannot launch '{}': {}", kernel.entry->name, why)
        .at(kernel.program->locate(kernel.entry->line));
  };
  const Dim3 block = options.block;
  if (!isWithin(options.grid, kLargestGrid))
    return refuse(fmt::format("the grid {} is not between (1,1,1) and {}", options.grid.str(),
                              kLargestGrid.str()));
  if (!isWithin(block, kLargestBlock) || block.count() > uint64_t(limits.maxThreadsPerGroup))
    return refuse(fmt::format("the block {} is not between (1,1,1) and {} with at most {} threads",
                              block.str(), kLargestBlock.str(), limits.maxThreadsPerGroup));
  const Dim3 cluster = options.cluster.value_or(kernel.cluster);
  if (kernel.cluster.count() > 1 && cluster != kernel.cluster)
    return refuse(fmt::format("the cluster is {}, but its .reqnctapercluster asks for {}",
                              cluster.str(), kernel.cluster.str()));
  if (!isWithin(cluster, kLargestCluster) || cluster.count() > kLargestCluster.x)
    return refuse(fmt::format("the cluster {} does not have 1 to {} blocks", cluster.str(),
                              kLargestCluster.x));
  if (options.grid.x % cluster.x || options.grid.y % cluster.y || options.grid.z % cluster.z)
    return refuse(fmt::format("the grid {} is not made of whole clusters of {}", options.grid.str(),
                              cluster.str()));
  if (kernel.requiredBlock && block != *kernel.requiredBlock)
    return refuse(fmt::format("the block is {}, but its .reqntid asks for {}", block.str(),
                              kernel.requiredBlock->str()));
  if (kernel.largestBlock && block.count() > kernel.largestBlock->count())
    return refuse(fmt::format("the block has {} threads, but its .maxntid allows {}", block.count(),
                              kernel.largestBlock->count()));
  if (options.dynamicSharedBytes < 0 ||
      options.dynamicSharedBytes > limits.sharedBytesPerGroup - kernel.staticSharedBytes())
    return refuse(fmt::format("it asks for {} static and {} dynamic bytes of shared memory, and a "
                              "block may have {}",
                              kernel.staticSharedBytes(), options.dynamicSharedBytes,
                              limits.sharedBytesPerGroup));
  if (options.stepLimit < 1)
    return refuse("the step limit must be at least 1");
  return {};
}

Result<Counters> launch(const Kernel &kernel, const LaunchOptions &options,
                        const void *const *parameters) {
  static const uint64_t cores = runtime::defaultThreadCount();
  const int threads =
      std::min(cores, options.grid.count() / options.cluster.value_or(kernel.cluster).count());
  Launch launch{kernel, options, packParameters(*kernel.entry, parameters),
                GlobalLedger(*kernel.program->memory, threads == 1)};
  Result<Counters> outcome = runAfresh(launch, threads);
  if (launch.uninitialized.count > 0)
    outcome = judgeUninitializedReads(launch, threads, std::move(outcome));
  if (outcome)
    launch.ledger.commit();
  else
    launch.ledger.rollBack();
  for (const auto &[block, text] : launch.printed) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
  return outcome;
}

} // namespace tw::sim
