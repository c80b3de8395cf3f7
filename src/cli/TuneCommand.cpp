#include "cli/Arguments.h"
#include "cli/ProgramOptions.h"
#include "cli/Progress.h"
#include "graph/FixSymbols.h"
#include "support/Files.h"
#include "tune/Tuner.h"

#include <csignal>
#include <future>
#include <random>

namespace tw::cli {
namespace {

constexpr std::chrono::milliseconds kRefresh{100};
/// For an option that was not given.
constexpr int64_t kUnset = INT64_MIN;

volatile std::sig_atomic_t isInterrupted = 0;

/// Ctrl-C stops it in good order.
Status runWithProgress(tune::Tuner &tuner) {
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { isInterrupted = 1; });
  std::future<Status> done = std::async(std::launch::async, [&] { return tuner.run(); });
  while (true) {
    const Progress progress(tuner.progress());
    if (done.wait_for(kRefresh) == std::future_status::ready)
      return done.get();
    if (isInterrupted != 0)
      tuner.cancel();
  }
}

struct Tune {
  ProgramOptions source;
  std::vector<std::string> inputs;
  int64_t trials = kUnset;
  double seconds = kUnset;
  double timeLimit = kUnset;
  int64_t seed = std::random_device()();
  bool wantsJson = false;
  std::string plot;

  Status checkUsage() const {
    if (source.isModule())
      return fail(ErrorKind::Input, "tuning needs the program's source, which a .twm lacks");
    for (const auto &[name, value] : {std::pair("--trials", static_cast<double>(trials)),
                                      {"--seconds", seconds},
                                      {"--time-limit", timeLimit}})
      if (value != kUnset && !(value > 0))
        return fail(ErrorKind::Input, "{} must be above 0, not {}", name, value);
    return source.checkUsage();
  }

  Status run() const {
    TW_TRY(const graph::Program program, source.loadEntry());
    TW_TRY(const CompileOptions compileOptions, source.compileOptions());
    tune::TuneOptions options{.device = source.device,
                              .trials = std::max<int64_t>(trials, 0),
                              .seconds = std::max(seconds, 0.0),
                              .timeLimit = std::max(timeLimit, 0.0),
                              .seed = static_cast<uint64_t>(seed)};
    TW_TRY(options.symbols, symbolsOf(program, compileOptions));
    TW_TRY(const auto tuner, tune::Tuner::create(program, compileOptions, std::move(options)));
    TW_CHECK(runWithProgress(*tuner));

    const tune::Report report = tuner->report();
    TW_CHECK(writeOutput("", wantsJson ? toJson(report) : toText(report)));
    if (!plot.empty())
      TW_CHECK(writeFile(plot, toSvg(report)));
    for (const tune::KernelReport &kernel : report.kernels)
      if (kernel.hasFailed)
        return fail(ErrorKind::Internal, "{} could not be tuned: {}", kernel.names.front(),
                    kernel.note);
    return {};
  }

private:
  /// The sizes that `run` would have, with the same options.
  Result<std::map<std::string, int64_t>> symbolsOf(const graph::Program &program,
                                                   const CompileOptions &options) const {
    TW_TRY(const graph::Program fixed, graph::fixSymbols(program, options.dims));
    const Signature &signature = fixed.signature;
    if (inputs.empty() && signature.symbols.empty())
      return {};
    TW_TRY(const std::vector<HostArray> arguments,
           inputs.empty() ? randomArguments(signature, {}) : readArguments(signature, inputs));
    return tune::symbolsFor(signature, viewsOf(arguments));
  }
};

} // namespace

Command tuneCommand() {
  auto tune = std::make_shared<Tune>();
  return {"tune", "Search for faster schedules, which later compiles then use",
          tune->source.optionsAnd({
              {"-i,--input", &tune->inputs, "An argument, for its sizes", "[NAME=]X.npy"},
              {"--trials", &tune->trials, "Stop at N trials in all; 100 for each kernel by default",
               "N"},
              {"--seconds", &tune->seconds, "Start no trial after S seconds", "S"},
              {"--time-limit", &tune->timeLimit, "A candidate that takes longer has hung", "S"},
              {"--seed", &tune->seed, "For the search's random choices", "N"},
              {"--json", &tune->wantsJson, "Print the result, with every trial, as JSON"},
              {"--plot", &tune->plot, "Draw the best time against trials", "OUT.svg"},
          }),
          [tune] { return tune->run(); }, [tune] { return tune->checkUsage(); }};
}

} // namespace tw::cli
