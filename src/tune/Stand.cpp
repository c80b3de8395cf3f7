#include "tune/Stand.h"

#include "runtime/Layout.h"

#include <chrono>
#include <cstring>

namespace tw::tune {
namespace {

/// The reference takes about 10 ms for this, once.
constexpr int64_t kReferenceWork = int64_t{1} << 21;

constexpr double kBriefSampleSeconds = 300e-6;
constexpr double kBriefSeconds = 4e-3;
constexpr size_t kFewestSamples = 3;
/// After so many samples, a candidate that takes this many times the best time is stopped.
constexpr std::array<double, kFewestSamples> kTooSlow{5, 1.6, 1.2};
/// A first call pays for faults and for waking threads, but not this much.
constexpr double kColdSeconds = 20e-3;

constexpr double kRaceSampleSeconds = 1e-3;
constexpr double kRaceSeconds = 0.2;
constexpr int kFewestRounds = 7;
constexpr int kMostRounds = 41;

class Stopwatch {
public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

private:
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

Status require(const Result<reference::Verdict> &verdict) {
  if (!verdict)
    return Failure(verdict.error());
  return verdict->passed ? Status() : fail(ErrorKind::Internal, "{}", verdict->message);
}

Finding findingFor(const Error &error) {
  return {error.kind == ErrorKind::Device ? Outcome::Crashed : Outcome::Wrong, {}, error.message};
}

} // namespace

Result<std::unique_ptr<Stand>> Stand::open(LoneKernel &lone, const Candidate &first) {
  std::unique_ptr<Stand> stand(new Stand);
  TW_CHECK(stand->prepare(lone, first));
  return stand;
}

Status Stand::prepare(LoneKernel &lone, const Candidate &first) {
  TW_TRY(const Target target, Target::parse(first.target));
  TW_TRY(device, runtime::openDevice(lone.task().device, target));
  std::vector<runtime::TimedArray> arguments;
  for (size_t index = 0; index < lone.task().buffers.size(); ++index) {
    TW_TRY(buffers.emplace_back(), lone.makeBuffer(index));
    if (lone.isPassed(index))
      arguments.push_back(buffers.back().array());
  }
  const Buffer &result = buffers[lone.resultIndex()];
  output = result.memory;
  blank.assign(output.begin(), output.end());
  TW_TRY(timer, runtime::Timer::create(*device, arguments, {result.array()}));

  graph = std::make_unique<KernelGraph>(graphOf(lone, buffers));
  reference::CheckOptions options{.allowTf32 = lone.task().allowTf32, .workLimit = kReferenceWork};
  TW_TRY(expectation,
         reference::Expectation::of(graph->program, graph->arguments, graph->result, options));

  TW_TRY(const std::string module, lone.compile({first.target}));
  TW_TRY(const auto executable, load(module));
  TW_CHECK(timer->run(*executable));
  peer.assign(output.begin(), output.end());
  const Result<reference::Verdict> sampled = expectation->check(graph->result, resultIn(peer));
  TW_CHECK(require(sampled));
  if (sampled->compared == sampled->total)
    return {};
  options.workLimit = 0; // It looks for elements that were never written all the same.
  return require(reference::check(graph->program, graph->arguments, {&graph->result, 1}, options));
}

Result<std::unique_ptr<runtime::Executable>> Stand::load(std::string_view module) const {
  TW_TRY(const runtime::Module opened, runtime::Module::fromBytes(module));
  return runtime::Executable::load(opened.functions().front(), *device);
}

ArrayView Stand::resultIn(std::vector<std::byte> &copy) const {
  ArrayView view = graph->result;
  view.data = copy.data() + (static_cast<std::byte *>(view.data) - output.data());
  return view;
}

Result<double> Stand::runAndCheck(const runtime::Executable &executable) {
  std::ranges::copy(blank, output.begin());
  TW_TRY(const double seconds, timer->run(executable));
  TW_CHECK(require(expectation->check(graph->result, resultIn(peer))));
  runtime::copyOnHost(graph->result, resultIn(blank));
  if (std::memcmp(output.data(), blank.data(), blank.size()) != 0)
    return fail(ErrorKind::Internal, "it wrote outside its result");
  return seconds;
}

Stand::Runner Stand::admit(std::string_view module) {
  auto executable = load(module);
  if (!executable) // such as for more registers than the GPU has
    return {.finding = {Outcome::Refused, {}, executable.error().message}};
  const Result<double> seconds = runAndCheck(**executable);
  if (!seconds)
    return {.finding = findingFor(seconds.error())};
  return {std::move(*executable), {}, *seconds};
}

void Stand::addSample(Runner &runner, double duration) {
  if (!runner.executable)
    return;
  if (const Result<double> seconds = timer->sample(*runner.executable, duration))
    runner.finding.samples.push_back(*seconds);
  else
    runner = {.finding = findingFor(seconds.error())};
}

void Stand::timeBriefly(Runner &runner, double bestSeconds) {
  std::vector<double> &samples = runner.finding.samples;
  for (const Stopwatch watch;
       runner.executable && (samples.size() < kFewestSamples || watch.seconds() < kBriefSeconds);) {
    const double least =
        samples.empty() ? runner.firstSeconds - kColdSeconds : *std::ranges::min_element(samples);
    if (bestSeconds > 0 &&
        least > bestSeconds * kTooSlow[std::min(samples.size(), kTooSlow.size() - 1)]) {
      samples.push_back(runner.firstSeconds);
      runner.finding.outcome = Outcome::Slow;
      return;
    }
    addSample(runner, kBriefSampleSeconds);
  }
}

void Stand::race(std::span<Runner> runners) {
  const Stopwatch watch;
  for (int round = 0;
       round < kFewestRounds || (round < kMostRounds && watch.seconds() < kRaceSeconds); ++round)
    for (size_t turn = 0; turn < runners.size(); ++turn)
      addSample(runners[(round + turn) % runners.size()], kRaceSampleSeconds);
  // A mistake that comes and goes, as a race between threads does, gets one more chance to show.
  for (Runner &runner : runners)
    if (runner.executable)
      if (const Result<double> again = runAndCheck(*runner.executable); !again)
        runner = {.finding = findingFor(again.error())};
}

std::vector<Finding> Stand::measure(const Job &job, std::span<const std::string> modules) {
  std::vector<Runner> runners;
  for (const std::string &module : modules) {
    Runner &runner = runners.emplace_back(admit(module));
    if (runner.executable && job.task.isSimulated())
      runner = {.finding = {Outcome::Simulated}};
    else if (!job.isRace)
      timeBriefly(runner, job.bestSeconds);
  }
  if (job.isRace)
    race(runners);
  std::vector<Finding> findings;
  findings.reserve(runners.size());
  for (Runner &runner : runners)
    findings.push_back(std::move(runner.finding));
  return findings;
}

} // namespace tw::tune
