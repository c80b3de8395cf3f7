#include "tune/Tuner.h"

#include "support/OutOfMemory.h"
#include "tune/Dispatcher.h"
#include "tune/Finals.h"

#include <thread>

namespace tw::tune {
namespace {

/// Workers take a while to change kernels, so a lane gets this many trials in a row.
constexpr int64_t kStint = 16;
/// The limits in seconds, unless the user sets one. A run also gets many times the best time.
constexpr double kCompileLimit = 60;
constexpr double kRunLimit = 10;
constexpr double kRunLimitInBestTimes = 100;
constexpr double kUnknownRunLimit = 600;
/// A lane is given up when its back end has refused this many more schedules than it took.
constexpr int64_t kMostRefusals = 64;

class Session final : public Tuner {
public:
  Session(std::vector<Subject> all, TuneOptions given)
      : subjects(std::move(all)), options(std::move(given)),
        dispatcher(options.executor, isCancelled) {
    for (Subject &subject : subjects)
      for (Lane &lane : subject.lanes)
        places.push_back({&subject, &lane});
    if (options.trials == 0 && options.seconds == 0)
      options.trials = kDefaultTrials * std::ssize(places);
  }

  /// What the simulator finds says nothing about a GPU, so it never meets the records.
  Status openRecords() {
    if (options.device == "sim" || places.empty())
      return {};
    TW_TRY(records, Records::open(Records::standardPath(), Records::Access::Write));
    for (Place &place : places) {
      TW_CHECK(catchUp(*place.lane));
      for (const Trial &trial : place.lane->trials)
        if (trial.outcome == Outcome::Hung)
          place.retries.push_back(trial.schedule);
    }
    resumed = trialCount();
    return {};
  }

  Status run() override {
    size_t next = 0;
    TW_CHECK(inParallel([&](Lock &lock) { return timeDefault(next, lock); }));
    TW_CHECK(inParallel([&](Lock &lock) { return tryMore(lock); }));
    next = 0;
    return inParallel([&](Lock &lock) { return chooseWinners(next, lock); });
  }

  void cancel() override { isCancelled = true; }

  std::string progress() const override {
    const std::scoped_lock lock(mutex);
    return progressOf(subjects, options.trials, seconds());
  }

  Report report() const override {
    const std::scoped_lock lock(mutex);
    Report report{.resumed = resumed,
                  .seconds = seconds(),
                  .isSimulated = options.device == "sim",
                  .database = records ? Records::standardPath().string() : "",
                  .setbacks = dispatcher.setbacks()};
    for (const Subject &subject : subjects)
      report.kernels.push_back(reportOf(subject));
    return report;
  }

private:
  using Lock = std::unique_lock<std::mutex>;
  struct Place {
    Subject *subject = nullptr;
    Lane *lane = nullptr;
    bool isExhausted = false;
    /// They hung in earlier runs, perhaps only for a shorter limit or a busy machine.
    std::vector<std::string> retries;
  };

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  int64_t trialCount() const {
    int64_t count = 0;
    for (const Place &place : places)
      count += place.lane->trialCount() + place.lane->pending;
    return count;
  }

  int64_t trialsLeft() const {
    if (options.seconds > 0 && seconds() >= options.seconds)
      return 0;
    return options.trials == 0 ? INT64_MAX : options.trials - trialCount();
  }

  /// Takes in what earlier runs, and tuners that run beside this one, have found.
  Status catchUp(Lane &lane) {
    if (!records)
      return {};
    TW_TRY(const std::vector<Trial> trials, records->trialsOf(lane.key));
    for (const Trial &trial : trials)
      lane.add(trial);
    TW_TRY(const std::vector<Winner> winners, records->winnersOf(lane.key.kernel));
    for (const Winner &winner : winners)
      if (winner.key == lane.key)
        lane.winner = winner;
    return {};
  }

  /// Calls `step` on several threads until it gives false. It holds the lock but for its jobs.
  Status inParallel(const std::function<Result<bool>(Lock &)> &step) {
    {
      std::vector<std::jthread> threads;
      while (std::ssize(threads) < (options.executor ? options.jobsAtOnce : 1))
        threads.emplace_back([&] {
          Lock lock(mutex);
          Result<bool> goesOn = true;
          try {
            while (!isCancelled && goesOn && *goesOn)
              goesOn = step(lock);
          } catch (const std::bad_alloc &) {
            if (!lock)
              lock.lock();
            goesOn = fail(ErrorKind::Device, "{}", kOutOfMemory);
          }
          if (!goesOn)
            stopWith(goesOn.error());
        });
    }
    const Lock lock(mutex);
    if (fault)
      return Failure(*fault);
    if (!isCancelled)
      return {};
    Failure interrupted = fail(ErrorKind::Input, "tuning was interrupted");
    if (!records)
      return interrupted;
    return std::move(interrupted)
        .note("{} trials are stored, and the same command goes on from there", trialCount());
  }

  void stopWith(const Error &error) {
    if (!isCancelled.exchange(true))
      fault = error;
  }

  Job jobFor(const Subject &subject) const {
    const double best = subject.bestSeconds();
    if (options.timeLimit > 0)
      return {subject.task, {}, false, best, options.timeLimit, options.timeLimit};
    return {subject.task,  {},
            false,         best,
            kCompileLimit, best > 0 ? kRunLimit + kRunLimitInBestTimes * best : kUnknownRunLimit};
  }

  Status keep(Lane &lane, const std::string &schedule, const Finding &finding) {
    const double least = hasTime(finding.outcome) ? std::ranges::min(finding.samples) : 0;
    const Trial trial{lane.key, schedule, finding.outcome, least, finding.detail};
    if (const Status stored = records ? records->add(trial) : Status(); !stored) {
      stopWith(stored.error());
      return stored;
    }
    lane.add(trial);
    return {};
  }

  /// Only a fault of the machine ends the run. One of the kernel ends its own tuning.
  Result<bool> settle(Subject &subject, const Status &status) const {
    if (status || isCancelled)
      return true;
    if (status.error().kind == ErrorKind::Device)
      return Failure(status.error());
    subject.hasFailed = true;
    subject.note = status.error().message;
    return true;
  }

  Result<bool> runTrials(const Place &place, const std::vector<std::string> &schedules,
                         Lock &lock) {
    Lane &lane = *place.lane;
    Job job = jobFor(*place.subject);
    for (const std::string &schedule : schedules)
      job.candidates.push_back(lane.candidate(schedule));
    int64_t left = std::ssize(schedules);
    lane.pending += left;
    lock.unlock();
    const Status status = dispatcher.run(job, [&](size_t index, const Finding &finding) -> Status {
      const Lock inner(mutex);
      --lane.pending;
      --left;
      // Without the default there is nothing to compare with, and the next run should try again.
      if (schedules[index] == lane.standard && !hasTime(finding.outcome) &&
          finding.outcome != Outcome::Simulated)
        return fail(ErrorKind::Internal, "its default schedule had the outcome '{}': {}",
                    nameOf(finding.outcome), finding.detail);
      return keep(lane, schedules[index], finding);
    });
    lock.lock();
    lane.pending -= left;
    return settle(*place.subject, status);
  }

  Result<bool> timeDefault(size_t &next, Lock &lock) {
    if (next == places.size() || trialsLeft() <= 0)
      return false;
    const Place &place = places[next++];
    if (place.lane->trialOf(place.lane->standard) != nullptr)
      return true;
    return runTrials(place, {place.lane->standard}, lock);
  }

  /// Each kernel gets trials in proportion to its time, and a target that lags gets fewer.
  static double claimOf(const Place &place) {
    const Lane &lane = *place.lane;
    if (place.isExhausted || place.subject->hasFailed || lane.trials.empty() ||
        std::ssize(lane.trials) - 2 * lane.trialCount() > kMostRefusals)
      return 0;
    const double best = place.subject->bestSeconds();
    const double weight = best > 0 ? best * best / std::max(lane.bestSeconds(), best) : 1;
    return weight * static_cast<double>(place.subject->names.size()) /
           static_cast<double>(lane.trialCount() + lane.pending);
  }

  Result<bool> tryMore(Lock &lock) {
    if (places.empty())
      return false;
    if (stintLeft <= 0 || claimOf(*current) == 0) {
      current = &*std::ranges::max_element(places, {}, claimOf);
      stintLeft = kStint;
    }
    Place &place = *current;
    TW_CHECK(catchUp(*place.lane));
    const int64_t count = std::min<int64_t>(dispatcher.jobSize(), trialsLeft());
    if (count <= 0 || claimOf(place) == 0)
      return false;
    if (!place.retries.empty())
      return runTrials(place, std::exchange(place.retries, {}), lock);
    stintLeft -= count;
    std::vector<std::string> schedules;
    for (const Schedule &schedule : place.lane->search.propose(count))
      schedules.push_back(toJson(schedule));
    place.isExhausted = schedules.empty();
    return place.isExhausted ? true : runTrials(place, schedules, lock);
  }

  Reply race(Subject &subject, std::span<const Entrant> entrants, Lock &lock) {
    Job job = jobFor(subject);
    job.isRace = true;
    for (const Entrant &entrant : entrants)
      job.candidates.push_back(subject.lanes[entrant.lane].candidate(entrant.schedule));
    std::vector<Finding> findings(entrants.size(), {Outcome::Refused});
    lock.unlock();
    const Status status = dispatcher.run(job, [&](size_t index, const Finding &finding) {
      const Lock inner(mutex);
      findings[index] = finding;
      const auto &[lane, schedule] = entrants[index];
      return finding.outcome == Outcome::Wrong ? keep(subject.lanes[lane], schedule, finding)
                                               : Status();
    });
    lock.lock();
    return status.map([&] { return findings; });
  }

  Result<bool> chooseWinners(size_t &next, Lock &lock) {
    if (next == subjects.size())
      return false;
    Subject &subject = subjects[next++];
    for (Lane &lane : subject.lanes)
      TW_CHECK(catchUp(lane));
    const std::vector<Entrant> entrants = entrantsOf(subject);
    if (subject.hasFailed || entrants.empty())
      return true;
    auto winners = holdFinals(entrants, [&](auto some) { return race(subject, some, lock); });
    if (!winners)
      return settle(subject, Failure(winners.error()));
    for (auto &[index, winner] : *winners) {
      Lane &lane = subject.lanes[index];
      winner.key = lane.key;
      winner.label = subject.label;
      winner.trials = lane.trialCount();
      TW_CHECK(records->replace(winner));
      lane.winner = winner;
    }
    return true;
  }

  std::vector<Subject> subjects;
  TuneOptions options;
  std::atomic<bool> isCancelled = false;
  Dispatcher dispatcher;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  mutable std::mutex mutex; // for the subjects, and all below
  std::optional<Records> records;
  std::vector<Place> places;
  Place *current = nullptr;
  int64_t stintLeft = 0;
  int64_t resumed = 0;
  std::optional<Error> fault; // that has ended the run
};

} // namespace

Result<std::unique_ptr<Tuner>> Tuner::create(const graph::Program &program,
                                             const CompileOptions &compileOptions,
                                             TuneOptions options) {
  TW_TRY(std::vector<Subject> subjects, subjectsOf(program, compileOptions, options));
  auto session = std::make_unique<Session>(std::move(subjects), std::move(options));
  TW_CHECK(session->openRecords());
  return session;
}

} // namespace tw::tune
