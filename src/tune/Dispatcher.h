// Gets jobs run: in this machine's Lab, or by an executor, whose workers may die or not suit them.
#pragma once

#include "tune/Lab.h"
#include "tune/Tuner.h"

#include <mutex>

namespace tw::tune {

class Dispatcher {
public:
  Dispatcher(Executor executor, const std::atomic<bool> &isCancelled)
      : executor(std::move(executor)), isCancelled(isCancelled) {}

  /// How many candidates a job should have.
  size_t jobSize() const;
  /// With an executor, any number of threads may call it. Errors are as in Reply.
  Status run(const Job &job, const OnFinding &onFinding);
  /// Why jobs had to be sent again, and how often.
  std::map<std::string, int64_t> setbacks() const;

private:
  Reply send(const Job &job);

  Executor executor;
  const std::atomic<bool> &isCancelled;
  Lab lab;

  mutable std::mutex mutex;
  std::map<std::string, int64_t> causes;
  std::atomic<int64_t> answered = 0;
  std::atomic<int> hopeful = 0; // jobs that are out, and have not yet run out of attempts
};

} // namespace tw::tune
