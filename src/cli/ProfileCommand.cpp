#include "cli/Invocation.h"
#include "cli/Progress.h"
#include "profile/Profile.h"
#include "support/Files.h"

#include <sstream>

namespace tw::cli {
namespace {

std::vector<std::string> splitAtCommas(const std::vector<std::string> &lists) {
  std::vector<std::string> names;
  for (const std::string &list : lists) {
    std::istringstream stream(list);
    for (std::string name; std::getline(stream >> std::ws, name, ',');)
      names.push_back(name);
  }
  return names;
}

struct Profile {
  Invocation invocation;
  std::vector<std::string> counters;
  double seconds = profile::Options().seconds;
  bool wantsList = false;
  bool wantsJson = false;
  std::string plot;
  std::string trace;

  std::vector<Option> options() {
    std::vector<Option> all = invocation.optionsAnd({
        {"--counters", &counters, "Count these too, such as cycles or gpu.cycles", "A,B"},
        {"--list-counters", &wantsList, "List the target's counters; it needs no FILE"},
        {"--seconds", &seconds, "Time calls for about this long; 0.3 by default", "S"},
        {"--json", &wantsJson, "Print the report as JSON"},
        {"--plot", &plot, "Draw the roofline", "OUT.svg"},
        {"--trace", &trace, "Write a trace that Perfetto opens", "OUT.json"},
    });
    all.front().names = "[FILE]";
    return all;
  }

  Status checkUsage() const {
    if (invocation.source.file.empty() && !wantsList)
      return fail(ErrorKind::Input, "FILE is required");
    if (!(seconds > 0))
      return fail(ErrorKind::Input, "--seconds must be above 0, not {}", seconds);
    for (const std::string &output : {plot, trace})
      if (std::error_code missing;
          std::filesystem::equivalent(invocation.source.file, output, missing))
        return fail(ErrorKind::Input, "the output would replace the input, {}", output);
    return invocation.checkUsage("profile");
  }

  Status run() {
    if (wantsList)
      return list();
    TW_TRY(const profile::Report report, measure());
    TW_CHECK(writeOutput("", wantsJson ? toJson(report) : toTable(report)));
    if (!plot.empty())
      TW_CHECK(writeFile(plot, toSvg(report)));
    return trace.empty() ? Status() : writeFile(trace, toTrace(report));
  }

private:
  Status list() const {
    const ProgramOptions &source = invocation.source;
    TW_TRY(
        const auto all,
        profile::listCounters(source.targets.empty() ? "" : source.targets.front(), source.device));
    return writeOutput("", profile::toText(all));
  }

  Result<profile::Report> measure() {
    TW_TRY(const runtime::Function function, invocation.open());
    TW_TRY(const auto executable, invocation.load(function));
    TW_TRY(const std::vector<HostArray> arguments, invocation.makeArguments(function.signature));
    const Progress progress("profiling on " + executable->device().name());
    return profile::profile(*executable, viewsOf(arguments), {splitAtCommas(counters), seconds});
  }
};

} // namespace

Command profileCommand() {
  auto profile = std::make_shared<Profile>();
  return {"profile", "Time each kernel, and compare it with what the machine can do",
          profile->options(), [profile] { return profile->run(); },
          [profile] { return profile->checkUsage(); }};
}

} // namespace tw::cli
