// Runs jobs on this machine: it compiles the candidates side by side, then times each alone.
//
// All of a user's tuners on one machine take turns, a job at a time, so that none times a candidate
// while another compiles.
#pragma once

#include "tune/Worker.h"

#include <deque>

namespace tw::tune {

class Lab {
public:
  /// How many candidates it can compile at once.
  static int width();

  /// Errors are as in Reply. It is for one thread at a time.
  Status run(const Job &job, const OnFinding &onFinding, const std::atomic<bool> &isCancelled);

private:
  /// A module, or why there is none.
  using Compiled = tl::expected<std::string, Finding>;

  Result<std::vector<Compiled>> compileAll(const Job &job, const std::atomic<bool> &isCancelled);
  Status prepare(const Job &job, const std::atomic<bool> &isCancelled);
  Reply measure(const Job &job, Frames modules, const std::atomic<bool> &isCancelled);

  int threads = 0; // that the workers were started with
  std::deque<Worker> compilers;
  std::optional<Worker> runner;
};

/// For an executor's worker: runs an encoded job in a lab that lasts as long as the process, and
/// gives the encoded reply.
std::string runEncodedJob(std::string_view job);

} // namespace tw::tune
