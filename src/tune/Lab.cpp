#include "tune/Lab.h"

#include "runtime/Device.h"
#include "support/Forks.h"

#include <fcntl.h>
#include <sys/file.h>

#include <future>
#include <mutex>
#include <thread>

namespace tw::tune {
namespace {

/// More at once would have the search choose too many candidates without knowing any results.
constexpr int kMostCompilers = 16;
/// For the reference and the default, however large the kernel is.
constexpr double kPreparationSeconds = 600;

/// A race calls a slow kernel this many times as often as a trial does, at most.
constexpr double kTrialsInARace = 4;

/// This user's turn at the machine. A killed process gives it up by itself.
class Turn {
public:
  explicit Turn(const std::atomic<bool> &isCancelled) {
    // Whoever waits holds the queue, so the one whose turn it is cannot take the next one too.
    const Lock queue("queue", isCancelled);
    machine.emplace("machine", isCancelled);
  }

private:
  class Lock {
  public:
    /// Without a folder for the file, tuners just do not take turns.
    Lock(std::string_view name, const std::atomic<bool> &isCancelled) {
      std::error_code ignored;
      const auto path = std::filesystem::temp_directory_path(ignored) /
                        fmt::format("tilewright-{}-{}.lock", getuid(), name);
      file = Descriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
      while (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !isCancelled)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    Lock(const Lock &) = delete;
    ~Lock() { flock(file, LOCK_UN); } // A forked child may have it open too.

  private:
    Descriptor file;
  };

  std::optional<Lock> machine;
};

Job withOnly(Job job, std::span<const size_t> indices) {
  const std::vector<Candidate> all = std::exchange(job.candidates, {});
  for (const size_t index : indices)
    job.candidates.push_back(all[index]);
  return job;
}

/// A forked child must use neither its parent's workers nor a lock that a job held.
std::pair<Lab, std::mutex> &labOfThisProcess() {
  const NoForks noForks;
  static std::mutex mutex;
  static auto &labs = *new std::map<pid_t, std::pair<Lab, std::mutex>>;
  const std::scoped_lock lock(mutex);
  return labs[getpid()];
}

} // namespace

int Lab::width() { return std::min(runtime::defaultThreadCount(), kMostCompilers); }

Status Lab::prepare(const Job &job, const std::atomic<bool> &isCancelled) {
  TW_TRY(const Worker::Answer answer,
         runner->ask({"prepare", encode(job)}, {kPreparationSeconds, &isCancelled}));
  if (answer.mishap)
    return fail(ErrorKind::Internal, "with its default schedule it {}: {}",
                nameOf(answer.mishap->outcome), answer.mishap->detail);
  return {};
}

Result<std::vector<Lab::Compiled>> Lab::compileAll(const Job &job,
                                                   const std::atomic<bool> &isCancelled) {
  std::vector<Result<Worker::Answer>> answers(job.candidates.size());
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> drivers;
  drivers.reserve(compilers.size());
  for (Worker &compiler : compilers) // deferred, where no thread can be started
    drivers.push_back(std::async(std::launch::async | std::launch::deferred, [&] {
      for (size_t index = next++; index < answers.size(); index = next++)
        answers[index] = compiler.ask({"compile", encode(withOnly(job, {&index, 1}))},
                                      {job.compileLimit, &isCancelled});
    }));
  if (const Status prepared = prepare(job, isCancelled); !prepared) {
    next = answers.size();
    return Failure(prepared.error());
  }
  for (std::future<void> &driver : drivers)
    driver.get();

  std::vector<Compiled> modules;
  for (Result<Worker::Answer> &answer : answers) {
    if (!answer && (isCancelled || answer.error().kind == ErrorKind::Device))
      return Failure(answer.error());
    if (!answer) {
      const bool isLimit = answer.error().kind == ErrorKind::Schedule ||
                           answer.error().kind == ErrorKind::Unsupported;
      modules.emplace_back(tl::unexpect, Finding{isLimit ? Outcome::Refused : Outcome::Crashed,
                                                 {},
                                                 "while compiling: " + answer.error().message});
    } else if (answer->mishap) {
      answer->mishap->detail.insert(0, "while compiling: ");
      modules.emplace_back(tl::unexpect, *answer->mishap);
    } else {
      modules.emplace_back(std::move(answer->module));
    }
  }
  return modules;
}

Reply Lab::measure(const Job &job, Frames modules, const std::atomic<bool> &isCancelled) {
  TW_CHECK(prepare(job, isCancelled)); // again, if the last candidate has ended the process
  const size_t count = modules.size();
  const double limit =
      job.runLimit * static_cast<double>(count) * (job.isRace ? kTrialsInARace : 1);
  modules.insert(modules.begin(), {"measure", encode(job)});
  TW_TRY(Worker::Answer answer, runner->ask(modules, {limit, &isCancelled}));
  if (answer.mishap)
    return std::vector(count, *answer.mishap);
  // What went astray may have spoiled the inputs, or the GPU's context.
  for (const Finding &finding : answer.findings)
    if (finding.outcome == Outcome::Wrong || finding.outcome == Outcome::Crashed)
      runner->stop();
  return std::move(answer.findings);
}

Status Lab::run(const Job &job, const OnFinding &onFinding, const std::atomic<bool> &isCancelled) {
  // This process's own limit holds too. If that is lower, the runner declines the job.
  if (const int allowed = std::min(job.task.threads, runtime::defaultThreadCount());
      std::exchange(threads, allowed) != allowed) {
    runner.emplace(threads);
    compilers.clear();
    while (std::ssize(compilers) < width())
      compilers.emplace_back(threads);
  }
  const Turn turn(isCancelled);
  TW_TRY(std::vector<Compiled> compiled, compileAll(job, isCancelled));

  std::vector<std::vector<size_t>> heats; // the candidates that are measured together
  for (size_t index = 0; index < compiled.size(); ++index) {
    if (!compiled[index])
      TW_CHECK(onFinding(index, compiled[index].error()));
    else if (job.isRace && !heats.empty())
      heats.back().push_back(index);
    else
      heats.push_back({index});
  }
  for (const std::vector<size_t> &heat : heats) {
    Frames modules;
    for (const size_t index : heat)
      modules.push_back(std::move(*compiled[index]));
    TW_TRY(const auto findings, measure(withOnly(job, heat), std::move(modules), isCancelled));
    for (size_t place = 0; place < heat.size(); ++place)
      TW_CHECK(onFinding(heat[place], findings[place]));
  }
  return {};
}

std::string runEncodedJob(std::string_view bytes) {
  const std::atomic<bool> never = false;
  return encode(decodeJob(bytes).and_then([&](const Job &job) -> Reply {
    std::vector<Finding> findings(job.candidates.size());
    const auto keep = [&](size_t index, const Finding &finding) {
      findings[index] = finding;
      return Status();
    };
    auto &[lab, mutex] = labOfThisProcess();
    const std::scoped_lock lock(mutex);
    TW_CHECK(lab.run(job, keep, never));
    return findings;
  }));
}

} // namespace tw::tune
