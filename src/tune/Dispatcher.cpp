#include "tune/Dispatcher.h"

#include <thread>

namespace tw::tune {
namespace {

constexpr int kSmallestJob = 4;
constexpr int kAttempts = 12;
constexpr std::chrono::milliseconds kPause{20};

} // namespace

size_t Dispatcher::jobSize() const {
  return executor ? kSmallestJob : std::max(Lab::width(), kSmallestJob);
}

/// An executor cannot be told which worker to take, so a job that is declined is just sent again.
/// That ends when all jobs have been declined many times, and none has been run meanwhile.
Reply Dispatcher::send(const Job &job) {
  const std::string bytes = encode(job);
  while (true) {
    const int64_t answeredBefore = answered;
    Reply reply;
    ++hopeful;
    for (int attempt = 0; attempt < kAttempts && !isCancelled; ++attempt) {
      std::this_thread::sleep_for(attempt * kPause);
      reply = executor(bytes).and_then(decodeReply);
      if (reply || reply.error().kind != ErrorKind::Device) {
        ++answered;
        --hopeful;
        return reply;
      }
      const std::scoped_lock lock(mutex);
      ++causes[reply.error().message];
    }
    --hopeful;
    while (hopeful > 0 && answered == answeredBefore && !isCancelled)
      std::this_thread::sleep_for(kPause);
    if (isCancelled)
      return fail(ErrorKind::Input, "tuning was interrupted");
    if (answered == answeredBefore) {
      reply.error().message.insert(0, "no worker of the executor can run the trials: ");
      return reply;
    }
  }
}

Status Dispatcher::run(const Job &job, const OnFinding &onFinding) {
  if (!executor)
    return lab.run(job, onFinding, isCancelled);
  TW_TRY(const std::vector<Finding> findings, send(job));
  for (size_t index = 0; index < std::min(findings.size(), job.candidates.size()); ++index)
    TW_CHECK(onFinding(index, findings[index]));
  return {};
}

std::map<std::string, int64_t> Dispatcher::setbacks() const {
  const std::scoped_lock lock(mutex);
  return causes;
}

} // namespace tw::tune
