// Finds faster schedules for a program's kernels, and records them for later compiles. This header
// needs no MLIR.
//
//   TW_TRY(auto tuner, Tuner::create(program, compileOptions, {.trials = 200}));
//   TW_CHECK(tuner->run());
//   fmt::print("{}", toText(tuner->report()));
//
// Each kernel's default is timed first. Trials then go to the kernels that take the most time. At
// the end the fastest few race each other, and the first of them races the default.
#pragma once

#include "compiler/Compiler.h"
#include "support/ArrayView.h"
#include "tune/Report.h"

#include <functional>

namespace tw::tune {

/// Has some machine call runEncodedJob on a job, and gives what that returns. It is called from
/// several threads at once. After an error of ErrorKind::Device the job is sent again.
using Executor = std::function<Result<std::string>(const std::string &job)>;

struct TuneOptions {
  /// As for Executable::load.
  std::string device;
  /// A value for each symbol that the compile leaves open.
  std::map<std::string, int64_t> symbols;
  /// For all kernels together, with those that the records have already. 0 is no limit, but if
  /// `seconds` is 0 too, there are kDefaultTrials for each kernel.
  int64_t trials = 0;
  /// After this no trial is started.
  double seconds = 0;
  /// The seconds in which a candidate must compile, and run. With 0 they follow the best time.
  double timeLimit = 0;
  uint64_t seed = 0;
  /// Without one, all jobs run on this machine.
  Executor executor;
  int jobsAtOnce = 1;
};

inline constexpr int64_t kDefaultTrials = 100;

/// The values that the symbols have in a call with these arrays, whose elements are not read.
Result<std::map<std::string, int64_t>> symbolsFor(const Signature &signature,
                                                  std::span<const ArrayView> arguments);

class Tuner {
public:
  /// The program is not needed afterwards.
  static Result<std::unique_ptr<Tuner>>
  create(const graph::Program &program, const CompileOptions &compileOptions, TuneOptions options);
  virtual ~Tuner() = default;

  virtual Status run() = 0;

  // Other threads may call these while it runs.

  /// Has `run` fail soon. All trials that have ended are in the records.
  virtual void cancel() = 0;
  /// One line for a terminal.
  virtual std::string progress() const = 0;
  virtual Report report() const = 0;
};

} // namespace tw::tune
