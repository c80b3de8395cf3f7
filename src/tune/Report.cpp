#include "tune/Report.h"

#include "schedule/JsonNode.h"
#include "support/Places.h"
#include "support/Text.h"
#include "support/Units.h"
#include "tune/Subjects.h"

namespace tw::tune {
namespace {

constexpr int kFailuresShown = 5;

bool isFailure(const Trial &trial) {
  return trial.outcome == Outcome::Crashed || trial.outcome == Outcome::Hung ||
         trial.outcome == Outcome::Wrong;
}

/// What compiles use in a lane: its winner, or else its default.
Winner choiceOf(const Lane &lane) {
  const Trial *standard = lane.trialOf(lane.standard);
  const double seconds = standard != nullptr ? standard->seconds : 0;
  return lane.winner.value_or(Winner{lane.key, "", lane.standard, seconds, seconds});
}

std::string verdictOf(const KernelReport &kernel, bool isSimulated) {
  if (!kernel.note.empty())
    return (kernel.hasFailed ? "failed: " : "left alone: ") + kernel.note;
  if (kernel.trials.empty())
    return "not tried: the budget ran out";
  if (isSimulated)
    return fmt::format("{} of {} schedules are right in the simulator",
                       std::ranges::count(kernel.trials, Outcome::Simulated, &Trial::outcome),
                       kernel.trials.size());
  const std::string where = fmt::format("{} trial{}, {}", kernel.trials.size(),
                                        kernel.trials.size() == 1 ? "" : "s", kernel.target);
  if (!kernel.isImproved())
    return fmt::format("the default stays, at {} ({})", formatSeconds(kernel.defaultSeconds),
                       where);
  return fmt::format("{} -> {}, {:.2f} times as fast ({})", formatSeconds(kernel.defaultSeconds),
                     formatSeconds(kernel.bestSeconds), kernel.defaultSeconds / kernel.bestSeconds,
                     where);
}

std::string failuresOf(const KernelReport &kernel) {
  std::string text;
  int count = 0;
  for (size_t index = 0; index < kernel.trials.size(); ++index)
    if (const Trial &trial = kernel.trials[index]; isFailure(trial) && count++ < kFailuresShown)
      text += fmt::format("  trial {} {}{}: {}\n", index + 1,
                          trial.outcome == Outcome::Wrong ? "was " : "", nameOf(trial.outcome),
                          trial.detail);
  if (count > kFailuresShown)
    text += fmt::format("  and {} more trials failed\n", count - kFailuresShown);
  return text;
}

Json timeOrNull(double seconds) { return seconds > 0 ? Json(seconds) : Json(); }
Json scheduleOrNull(const std::string &text) {
  return Json::accept(text) ? Json::parse(text) : Json();
}

Json encode(const KernelReport &kernel) {
  Json trials = Json::array();
  for (const Trial &trial : kernel.trials)
    trials.push_back({{"target", trial.key.target},
                      {"outcome", nameOf(trial.outcome)},
                      {"seconds", timeOrNull(trial.seconds)},
                      {"detail", trial.detail},
                      {"schedule", scheduleOrNull(trial.schedule)}});
  Json keys = Json::array();
  for (const RecordKey &key : kernel.keys)
    keys.push_back(encodeKey(key));
  return {{"names", kernel.names},
          {"label", kernel.label},
          {"nodes", kernel.nodes},
          {"keys", keys},
          {"target", kernel.target},
          {"default_seconds", timeOrNull(kernel.defaultSeconds)},
          {"best_seconds", timeOrNull(kernel.bestSeconds)},
          {"improved", kernel.isImproved()},
          {"schedule", scheduleOrNull(kernel.schedule)},
          {"failed", kernel.hasFailed},
          {"note", kernel.note},
          {"trials", trials}};
}

} // namespace

int64_t Report::trialCount() const {
  int64_t count = 0;
  for (const KernelReport &kernel : kernels)
    count += std::ssize(kernel.trials);
  return count;
}

KernelReport reportOf(const Subject &subject) {
  KernelReport report{.names = subject.names,
                      .label = subject.label,
                      .nodes = nodeNamesOf(subject.places),
                      .note = subject.note,
                      .hasFailed = subject.hasFailed};
  for (const Lane &lane : subject.lanes) {
    std::ranges::copy_if(lane.trials, std::back_inserter(report.trials),
                         [](const Trial &trial) { return trial.outcome != Outcome::Refused; });
    report.keys.push_back(lane.key);
    const Winner choice = choiceOf(lane);
    // Without records, a device would run cuda's default.
    if (report.target.empty() || lane.key.target.starts_with("cuda"))
      report.defaultSeconds = choice.defaultSeconds;
    if (report.target.empty() || (lane.winner && choice.seconds < report.bestSeconds)) {
      report.target = lane.key.target;
      report.schedule = choice.schedule;
      report.bestSeconds = choice.seconds;
    }
  }
  return report;
}

std::string progressOf(std::span<const Subject> subjects, int64_t trials, double seconds) {
  int64_t done = 0;
  int64_t failed = 0;
  double before = 0;
  double after = 0;
  for (const Subject &subject : subjects) {
    for (const Lane &lane : subject.lanes) {
      done += lane.trialCount();
      failed += std::ranges::count_if(lane.trials, isFailure);
    }
    const auto uses = static_cast<double>(subject.names.size());
    before += subject.lanes.empty() ? 0 : uses * choiceOf(subject.lanes.front()).defaultSeconds;
    after += uses * subject.bestSeconds();
  }
  std::string line = fmt::format("tuning: {}{} trials in {:.0f} s", done,
                                 trials > 0 ? fmt::format(" of {}", trials) : "", seconds);
  if (after > 0)
    line += fmt::format(", {} -> {}", formatSeconds(before), formatSeconds(after));
  return failed > 0 ? fmt::format("{}, {} failed", line, failed) : line;
}

std::string toText(const Report &report) {
  std::string text;
  for (const KernelReport &kernel : report.kernels) {
    const size_t others = kernel.names.size() - 1;
    text +=
        fmt::format("{}{} ({}){}: {}\n{}", kernel.names.front(),
                    others > 0 ? fmt::format(" and {} more", others) : "",
                    printable(kernel.label.substr(kernel.label.find(' ') + 1)),
                    kernel.nodes.empty() ? "" : " for " + printable(abbreviateNodes(kernel.nodes)),
                    verdictOf(kernel, report.isSimulated), failuresOf(kernel));
  }
  for (const auto &[cause, count] : report.setbacks)
    text += fmt::format("jobs sent again: {}, because {}\n", count, cause);
  const int64_t fresh = report.trialCount() - report.resumed;
  text +=
      fmt::format("{} trial{} in {}", fresh, fresh == 1 ? "" : "s", formatSeconds(report.seconds));
  if (report.resumed > 0)
    text += fmt::format(", after {} from earlier runs", report.resumed);
  if (report.isSimulated)
    return text + "; the simulator gives no times, so nothing is stored\n";
  return text + (report.database.empty() ? "\n" : "; the records are in " + report.database + "\n");
}

std::string toJson(const Report &report) {
  Json json{{"trials", report.trialCount()}, {"resumed", report.resumed},
            {"seconds", report.seconds},     {"simulated", report.isSimulated},
            {"database", report.database},   {"setbacks", report.setbacks},
            {"kernels", Json::array()}};
  for (const KernelReport &kernel : report.kernels)
    json["kernels"].push_back(encode(kernel));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace tw::tune
