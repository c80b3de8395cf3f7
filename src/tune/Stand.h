// Where candidates for one kernel are checked and timed, inside a worker process.
#pragma once

#include "reference/Expectation.h"
#include "tune/KernelGraph.h"

namespace tw::tune {

class Stand {
public:
  /// Makes the buffers, asks the reference, and runs the default for the target of `first`.
  static Result<std::unique_ptr<Stand>> open(LoneKernel &lone, const Candidate &first);

  /// There is a module for each of the job's candidates.
  std::vector<Finding> measure(const Job &job, std::span<const std::string> modules);

private:
  /// A candidate that has given the right answer, or else has no executable.
  struct Runner {
    std::unique_ptr<runtime::Executable> executable;
    Finding finding;
    double firstSeconds = 0;
  };

  Stand() = default;
  Status prepare(LoneKernel &lone, const Candidate &first);
  Result<std::unique_ptr<runtime::Executable>> load(std::string_view module) const;
  /// The seconds that its one call took. A wrong answer is an error of ErrorKind::Internal.
  Result<double> runAndCheck(const runtime::Executable &executable);
  ArrayView resultIn(std::vector<std::byte> &copy) const;
  Runner admit(std::string_view module);
  void addSample(Runner &runner, double duration);
  void timeBriefly(Runner &runner, double bestSeconds);
  void race(std::span<Runner> runners);

  runtime::Device *device = nullptr;
  std::vector<Buffer> buffers;
  std::span<std::byte> output; // the result's memory
  /// Copies of that: before any call, and after the default's.
  std::vector<std::byte> blank;
  std::vector<std::byte> peer;
  std::unique_ptr<KernelGraph> graph;
  std::optional<reference::Expectation> expectation;
  std::optional<runtime::Timer> timer;
};

} // namespace tw::tune
