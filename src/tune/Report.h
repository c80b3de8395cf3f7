// What a run of the tuner has found, as text, as JSON and as a picture.
#pragma once

#include "schedule/Records.h"

#include <map>
#include <span>

namespace tw::tune {

struct Subject;

struct KernelReport {
  std::vector<std::string> names; // of all kernels that are the same as this one
  std::string label;
  std::vector<std::string> nodes; // of an ONNX model, that they compute
  std::vector<RecordKey> keys;    // one for each target
  /// The fastest target, and what compiles now use there. Empty if the kernel was left alone.
  std::string target;
  std::string schedule;
  /// 0 where nothing was timed. They are equal unless a schedule has beaten the default.
  double defaultSeconds = 0;
  double bestSeconds = 0;
  /// Why it was left alone, or why its tuning failed.
  std::string note;
  bool hasFailed = false;
  /// Of all targets, and of earlier runs too. Those that a back end refused are left out.
  std::vector<Trial> trials;

  bool isImproved() const { return bestSeconds < defaultSeconds; }
};

struct Report {
  std::vector<KernelReport> kernels;
  int64_t resumed = 0; // trials that the records had at the start
  double seconds = 0;
  bool isSimulated = false;
  std::string database;
  /// Why an executor's jobs had to be sent again, and how often.
  std::map<std::string, int64_t> setbacks;

  int64_t trialCount() const;
};

KernelReport reportOf(const Subject &subject);
/// `trials` is the budget, or 0.
std::string progressOf(std::span<const Subject> subjects, int64_t trials, double seconds);

std::string toText(const Report &report);
std::string toJson(const Report &report);
/// For each of the kernels that take longest: every trial's time, and the best so far.
std::string toSvg(const Report &report);

} // namespace tw::tune
