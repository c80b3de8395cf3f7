// A process that compiles and runs candidates, so that none of them can harm the tuner.
//
// It is the `tilewright` command again, with a socket as its standard input. A request is a verb, a
// job, and any modules. The answer is a Reply, and for "compile" a module.
//
//   compile    the job's one candidate
//   prepare    make sure that this machine suits the job, and set up a Stand for it
//   measure    check and time the modules, one for each candidate
#pragma once

#include "tune/Channel.h"
#include "tune/Job.h"

#include <sys/types.h>

#include <chrono>

namespace tw::tune {

inline constexpr std::string_view kWorkerCommand = "tune-worker";
/// A worker ends when it has had no request for this long, or when its tuner does.
inline constexpr std::chrono::seconds kWorkerPatience{60};

/// The worker's side.
[[noreturn]] void serveAsWorker();

/// The tuner's side. The process is started when it is first needed, and again after it has ended.
class Worker {
public:
  struct Answer {
    std::vector<Finding> findings;
    std::string module;
    /// In place of those, if the process crashed or had to be killed.
    std::optional<Finding> mishap;
  };

  explicit Worker(int threads) : threads(threads) {}
  Worker(const Worker &) = delete;
  ~Worker() { stop(); }

  Result<Answer> ask(const Frames &request, const Patience &patience);
  /// Gives the status with which it ended.
  int stop();

private:
  Status start();
  Finding describeEnd(Channel::End end, const Patience &patience);

  int threads;
  pid_t process = 0;
  Channel channel;
  Descriptor log; // its standard output and error
  std::chrono::steady_clock::time_point lastUse;
};

} // namespace tw::tune
