// A few schedules to try on one kernel. A job holds all that it needs, so any machine can run it.
#pragma once

#include "schedule/Records.h"

#include <functional>
#include <string>
#include <vector>

namespace tw::tune {

/// The elements that one of a kernel's buffers has. With negative strides, they start below 0.
struct BufferRange {
  int64_t first = 0;
  int64_t count = 0;
  /// It is the caller's array, and so may be aligned no better than it has to be.
  bool isArgument = false;

  bool operator==(const BufferRange &) const = default;
};

/// One kernel, apart from its program, and where it is to run.
struct Task {
  std::string kernel;               // MLIR text, with no symbols
  std::vector<BufferRange> buffers; // one for each of its arguments
  bool allowTf32 = false;
  int threads = 1; // on a CPU
  std::string device;

  bool isSimulated() const { return device == "sim"; }
  bool operator==(const Task &) const = default;
};

struct Candidate {
  std::string target;
  std::string generator; // as in RecordKey. A machine that has another one declines the job.
  std::string schedule;  // JSON
};

struct Job {
  Task task;
  std::vector<Candidate> candidates;
  /// In a race the candidates take turns for many rounds. Otherwise each is timed briefly.
  bool isRace = false;
  /// Of the best so far, or 0. What is clearly slower is stopped early.
  double bestSeconds = 0;
  /// In seconds, for each candidate.
  double compileLimit = 0;
  double runLimit = 0;
};

struct Finding {
  Outcome outcome = Outcome::Timed;
  std::vector<double> samples; // seconds for a call; in a race, one for each round
  std::string detail;
};

/// Called for each candidate, by its index in the job, as soon as it is done.
using OnFinding = std::function<Status(size_t, const Finding &)>;

/// What a worker, or another machine, answers. An error of ErrorKind::Device says that the machine
/// does not suit the job. Any other says that the kernel cannot be tuned.
using Reply = Result<std::vector<Finding>>;

std::string encode(const Job &job);
std::string encode(const Reply &reply);
Result<Job> decodeJob(std::string_view bytes);
Reply decodeReply(std::string_view bytes);

} // namespace tw::tune
