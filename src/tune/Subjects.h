// What there is to tune in a program: its kernels, each once, however often it occurs.
#pragma once

#include "compiler/Compiler.h"
#include "tune/Job.h"
#include "tune/Search.h"

namespace tw::tune {

struct TuneOptions;

/// One kernel on one target.
struct Lane {
  RecordKey key;
  std::string standard; // the default schedule, as JSON
  Search search;
  std::vector<Trial> trials;
  int64_t pending = 0; // proposed, and not yet back
  std::optional<Winner> winner;

  Candidate candidate(std::string schedule) const {
    return {key.target, key.generator, std::move(schedule)};
  }
  /// What a back end refuses was never in its space, and does not count.
  int64_t trialCount() const;
  /// 0 until there is a time.
  double bestSeconds() const;
  const Trial *trialOf(const std::string &schedule) const;
  /// As Records::add does.
  void add(const Trial &trial);
};

struct Subject {
  std::vector<std::string> names;
  std::string label; // "matmul i=512 j=512 k=512"
  /// Where the kernels come from in the program.
  std::vector<SourceLocation> places;
  Task task;
  /// What the search spaces refer to.
  std::vector<std::shared_ptr<const void>> owned;
  /// None if the kernel is left alone, for the reason in `note`.
  std::vector<Lane> lanes;
  std::string note;
  bool hasFailed = false; // as `note` says

  double bestSeconds() const;
};

/// There is a lane for each of the options' targets that the device is for.
Result<std::vector<Subject>> subjectsOf(const graph::Program &program,
                                        const CompileOptions &compileOptions,
                                        const TuneOptions &options);

} // namespace tw::tune
